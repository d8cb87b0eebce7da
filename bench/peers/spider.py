"""Scrapy's side of the crawl benchmark: `python spider.py SEED OUTPUT SECONDS`.

It fetches and extracts, and builds no index. It goes to lxml directly and drops known links
itself, which is quicker than `LinkExtractor` and the scheduler's filter.
"""

import json
import sys
from urllib.parse import urljoin

import scrapy
from scrapy.crawler import CrawlerProcess

SEED, OUTPUT, SECONDS = sys.argv[1:]
SITE = urljoin(SEED, "/")


class Pages(scrapy.Spider):
    name = "pages"
    start_urls = (SEED,)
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
crawler = process.create_crawler(Pages)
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
