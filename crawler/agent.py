"""The name under which the crawler goes."""

TOKEN = "shoal"  # What robots.txt, meta robots and X-Robots-Tag call it.
USER_AGENT = "Mozilla/5.0 (compatible; Shoal/0.1)"
