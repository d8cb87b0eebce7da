"""A file of seeds, one a line."""

import re
from io import BufferedReader, FileIO
from pathlib import Path

from common.errors import InvalidError
from crawler.archives.lines import SAMPLE_BYTES, read_lines
from crawler.problems import Problems

_COMMENT = re.compile(r"(?:^|\s)#.*")
_COLUMN_NAME = re.compile(r"(?:url|seed|site|link|address)s?|网址", re.I)


def read_seed_list(path: Path) -> list[str]:
    """Return the seeds, each once. Blank lines, `#` comments and a column's name are skipped."""
    problems = Problems()
    try:
        with BufferedReader(FileIO(path), SAMPLE_BYTES) as file:
            lines = [_COMMENT.sub("", line) for _, line in read_lines(file, problems)]
    except OSError as error:
        cause = error.strerror or error
        raise InvalidError(f"{path} could not be read: {cause}. Check the file.") from error
    if problems:
        raise InvalidError(f"{path}: {problems[0]}")
    # A spreadsheet quotes a cell that has a comma, and ends rows with its empty columns.
    seeds = [seed for line in lines if (seed := line.rstrip(",; \t").strip('"').strip())]
    if seeds and _COLUMN_NAME.fullmatch(seeds[0]) and not Path(seeds[0]).is_dir():
        del seeds[0]
    if not seeds:
        raise InvalidError(f"{path} lists no seeds. Write one URL or folder a line.")
    return list(dict.fromkeys(seeds))
