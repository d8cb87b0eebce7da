"""Files that hold many pages or seeds: import, export and seed lists. All of it streams."""

from crawler.archives.exports import write_export
from crawler.archives.imports import ImportReader
from crawler.archives.seed_lists import read_seed_list

__all__ = ["ImportReader", "read_seed_list", "write_export"]
