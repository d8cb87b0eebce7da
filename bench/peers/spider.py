"""Scrapy's side of the crawl benchmark: `python spider.py usual|tuned SEED OUTPUT SECONDS`.

Both spiders fetch and extract, and build no index.
"""

import json
import re
import sys
from urllib.parse import urljoin

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.linkextractors import LinkExtractor

STYLE, SEED, OUTPUT, SECONDS = sys.argv[1:]
SITE = urljoin(SEED, "/")


class Usual(scrapy.Spider):
    """Written with Scrapy's own tools."""

    name = "pages"
    start_urls = (SEED,)
    extractor = LinkExtractor(allow=f"^{re.escape(SITE)}[^#?]*[.]html(#|$)")

    def parse(self, response):
        links = self.extractor.extract_links(response)
        yield from response.follow_all(links)
        yield {
            "url": response.url,
            "title": response.xpath("string(//title)").get(),
            "text": response.xpath("string(//body)").get(),
            "links": [(link.url, link.text) for link in links],
        }


class Tuned(Usual):
    """Goes to lxml directly, and drops known links before they become requests."""

    seen = {SEED}

    def parse(self, response):
        root, links, joined = response.selector.root, [], {}
        for anchor in root.iterfind(".//a[@href]"):
            href = anchor.get("href").partition("#")[0]
            if href not in joined:
                try:
                    joined[href] = urljoin(response.url, href)
                except ValueError:
                    continue
            url = joined[href]
            links.append((url, anchor.text_content()))
            if url.startswith(SITE) and url.endswith(".html") and url not in self.seen:
                self.seen.add(url)
                yield scrapy.Request(url, dont_filter=True)
        title = root.findtext(".//title")
        yield {"url": response.url, "title": title, "text": root.text_content(), "links": links}


process = CrawlerProcess(
    {
        "LOG_LEVEL": "ERROR",
        "ROBOTSTXT_OBEY": True,
        "CONCURRENT_REQUESTS": 32,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
        "DOWNLOAD_DELAY": 0,
        "COOKIES_ENABLED": False,
        "HTTPPROXY_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "CLOSESPIDER_TIMEOUT": float(SECONDS),
        "FEEDS": {OUTPUT: {"format": "jsonlines"}},
    }
)
crawler = process.create_crawler({"usual": Usual, "tuned": Tuned}[STYLE])
process.crawl(crawler)
process.start()
stats = crawler.stats.get_stats()
figures = {
    "version": scrapy.__version__,
    "pages": stats["item_scraped_count"],
    "seconds": stats["elapsed_time_seconds"],
    "finished": stats["finish_reason"] == "finished",
}
print(json.dumps(figures))
