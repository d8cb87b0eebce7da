"""Fetching, reading folders and archives, and extraction.

The master decides what is fetched and when; this package finds out what each URL holds. Start
at `node` for sites, `folder` and `archives` for files, and `extract` for the formats.
"""
