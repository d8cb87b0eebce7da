"""Each token's line and section, in a table that gives them without a search.

It is derived when a segment is loaded. A row covers 32 tokens of one page's text, with a bit
for each.
"""

from typing import NamedTuple

import numpy as np

from slave.index.columns.ragged import Ragged
from slave.index.jit import Array, count_ones, kernel

ROW_SHIFT = 5
ROW_TOKENS = 1 << ROW_SHIFT
# A section's first position, the position after its heading, and where its name is.
OUTLINE_COLUMNS = 3

# Columns of a row, which are uint32.
(
    LINE_STARTS,  # The end of the text is marked too.
    SECTION_STARTS,
    HEADINGS,
    BEFORE,  # How many lines have started in the page's earlier rows, and above that, sections.
) = range(4)
COLUMNS = 4
COUNT_BITS = 16  # Either count wraps around.
# Columns of a page's head, which are int32.
FIRST_ROW, LAST_ROW, TEXT_START = range(3)
HEAD_COLUMNS = 4


class Layout(NamedTuple):
    heads: Array
    rows: Array


def layout_of(lines: Ragged, outlines: Ragged) -> Layout:
    starts = lines.data.view(np.uint32)
    out = Layout(
        np.zeros((len(lines.offsets) - 1, HEAD_COLUMNS), np.int32),
        np.zeros((len(starts), COLUMNS), np.uint32),
    )
    out.rows[:, LINE_STARTS] = starts
    sections = outlines.data.view(np.int32).reshape(-1, OUTLINE_COLUMNS)
    _fill(lines.offsets // 4, sections, outlines.offsets // (4 * OUTLINE_COLUMNS), out)
    return out


@kernel
def _fill(row_edges: Array, sections: Array, section_edges: Array, out: Layout) -> None:
    for page in range(len(out.heads)):
        rows, head = out.rows[row_edges[page] : row_edges[page + 1]], out.heads[page]
        # The title is the first section's heading, and a position is left out after it.
        text_start = max(sections[section_edges[page], 1], 0) + 1
        head[FIRST_ROW], head[LAST_ROW] = row_edges[page], row_edges[page + 1] - 1
        head[TEXT_START] = text_start
        for section in range(section_edges[page] + 1, section_edges[page + 1]):
            first = sections[section, 0] - text_start
            if 0 <= first < ROW_TOKENS * len(rows):
                rows[first >> ROW_SHIFT, SECTION_STARTS] |= 1 << first % ROW_TOKENS
                end = min(sections[section, 1] - text_start, ROW_TOKENS * len(rows))
                for token in range(first, end):
                    rows[token >> ROW_SHIFT, HEADINGS] |= 1 << token % ROW_TOKENS
        lines = started = 0
        for row in range(len(rows)):
            rows[row, BEFORE] = started << COUNT_BITS | lines % (1 << COUNT_BITS)
            lines += count_ones(rows[row, LINE_STARTS])
            started += count_ones(rows[row, SECTION_STARTS])
