"""The stored copy of a page, with the query marked.

Two guards keep crawled markup inert, and either would do alone: `render` lets only plain
text markup through, and the page's content security policy allows no script and no request.
"""
