"""The score of docs/searching.md, worked out for one page at a time with lists and loops."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import groupby

import numpy as np

from common.messages import search as op
from common.text import keys
from common.text.scan import BROKEN, JOINED, NEW_LINE, PAIRED, tokens
from common.text.words import index_keys
from slave.index.query.bonus import MAX_POSITIONS, NEARBY_TOKENS

MOST = {"body": 255, "title": 3, "heading": 7, "term": 7}


def keys_in(text):
    """Yield each key of a text, with its token's number and that of the token it starts at."""
    last = None
    for at, (start, end, tie) in enumerate(tokens(text)):
        own = index_keys(text[start:end])[1]
        yield from ((key, at, at) for key in own)
        if tie in (PAIRED, JOINED):
            yield keys.pair_key(last, own[0], keys.STEM if tie == PAIRED else keys.JOIN), at, at - 1
        last = own[0]


def wholes_in(text, defined=False):
    spans = tokens(text)
    stems = [index_keys(text[start:end])[1][0] for start, end, _ in spans]
    first = next(
        (at for at, span in enumerate(spans) if not text[span.start].isdigit()), len(spans)
    )
    end = next((at for at in range(first + 1, len(spans)) if spans[at].tie >= BROKEN), len(spans))
    runs = [
        stems,
        stems[first:end],
        *([stems[end - 1 : end]] if defined and end < len(spans) else []),
    ]
    return {keys.as_kind(sum(run), keys.WHOLE) for run in runs if run}


class PlainPage:
    def __init__(self, url, fields, anchors, rank):
        self.rank = rank
        self.linked = 1000 * fields.linked_chars // (len(fields.text) or 1) / 1000
        self.counts, self.positions, self.links = defaultdict(Counter), defaultdict(list), Counter()
        self._read_title(fields.title)
        self._read_text(fields)
        path = url.split("/", 3)[3].rpartition(".")[0]
        for key, _, _ in keys_in(path):
            if key & keys.KIND_BITS <= keys.PART:
                self.counts[keys.as_kind(key, keys.ADDRESS)]["body"] += 1
        for text, pages in anchors.items():
            for key in [*(key for key, _, _ in keys_in(text)), *wholes_in(text)]:
                if key & keys.KIND_BITS in (keys.STEM, keys.PART, keys.WHOLE):
                    self.links[key] += round(4 * (1 + math.log(pages)))

    def _read_title(self, title):
        self.text_start = len(tokens(title)) + 1
        for key, _, position in keys_in(title):
            self.counts[key]["title"] += 1
            self.positions[key].append(position)
            if key & keys.KIND_BITS <= keys.PART:
                self.counts[keys.as_kind(key, keys.TITLE)]["title"] += 1
        for key in wholes_in(title):
            self.counts[key]["title"] += 1

    def _read_text(self, fields):
        spans = tokens("x\n" + fields.text)[1:]
        self.length = len(spans)
        self.line_of = np.cumsum([span.tie == NEW_LINE for span in spans]).tolist()
        starts = [section.start for section in fields.sections]
        self.section_of = [bisect_right(starts, span.start - 2) for span in spans]
        self.field_of = []
        for span, number in zip(spans, self.section_of, strict=True):
            named = number and span.start - 2 < fields.sections[number - 1].end
            kind = named and ("heading" if fields.sections[number - 1].level else "term")
            self.field_of.append(kind or "body")
        for key, at, first in keys_in(fields.text):
            self.counts[key][self.field_of[at]] += 1
            self.positions[key].append(self.text_start + first)
            opens = (
                spans[at].tie == NEW_LINE and at + 1 < len(spans) and spans[at + 1].tie == BROKEN
            )
            if opens and key & keys.KIND_BITS == keys.STEM:
                self.counts[keys.opener_key(key)]["body"] += 1
        for section in fields.sections:
            for key in wholes_in(fields.text[section.start : section.end], not section.level):
                self.counts[key]["heading" if section.level else "term"] += 1

    def score(self, steps, shape):
        """Return the shares of keywords, anchors and PageRank."""
        keywords = anchors = pagerank = 0
        for code, _, key, weight in steps:
            if code == op.SCORE_TEXT and key in self.counts:
                counts = {field: min(self.counts[key][field], most) for field, most in MOST.items()}
                count = counts.pop("body") / (
                    1 - shape["b"] * (1 - self.length / shape["mean_length"])
                )
                count += sum(shape[field] * number for field, number in counts.items())
                keywords += weight * count / (count + shape["k1"])
            elif code == op.SCORE_LINKS:
                count = min(self.links[key], MOST["body"])
                anchors += weight * count / (count + shape["link_k"])
            elif code == op.SCORE_RANK:
                pagerank += weight * self.rank / (self.rank + 1)
        return keywords / op.UNIT, anchors / op.UNIT, pagerank / op.UNIT

    def bonus(self, steps, shape):
        earned = sum(
            weight for code, _, key, weight in steps if code == op.HAS and key in self.counts
        )
        lines, sections = Counter(), Counter({0: 0})
        total = present = last_weight = best_line = 0
        words = [step[1:] for step in steps if step[0] == op.NEAR]
        last = []
        for gap, key, weight in words:
            positions = self.positions.get(key, [])[:MAX_POSITIONS]
            total += weight
            present += weight if positions else 0
            close = _closeness(last, positions, gap, shape["nearby"]) if gap else 0
            earned += shape["adjacent"] * min(weight, last_weight) * close / (close + 1)
            last, last_weight = positions, weight
            # The title is a line, and the heading of the text's opening. Its tokens are below 0.
            found = [at - self.text_start for at in positions]
            if found:
                early = shape["early_tokens"] / (shape["early_tokens"] + max(found[0], 0))
                earned += shape["early"] * weight * early
            for line in {self._line(at)[0] for at in found}:
                lines[line] += weight
            for line, length in map(self._line, found):
                brevity = 1 / (1 + max(length - len(words), 0) / shape["line_tokens"])
                best_line = max(best_line, lines[line] ** 2 * brevity)
            for section, run in groupby(found, lambda at: at >= 0 and self.section_of[at]):
                own = list(run)
                named = own[0] < 0 or self.field_of[own[0]] != "body"
                seen = len(own) + shape["section_heading"] * named
                sections[section] += weight * seen / (seen + shape["section_k"])
        earned += shape["line"] * best_line / (total or 1) + shape["section"] * max(
            sections.values()
        )
        earned += shape["coverage"] * present * (present / (total or 1)) ** 2
        return earned * (1 - shape["contents"] * self.linked) / op.UNIT

    def _line(self, at):
        """Return a token's line, and its length within 32 tokens either way."""
        if at < 0:
            return "title", self.text_start - 1
        return self.line_of[at], self.line_of[max(at - 32, 0) : at + 33].count(self.line_of[at])


def _closeness(firsts, seconds, gap, nearby):
    close, firsts, seconds = 0, list(firsts), list(seconds)
    while firsts and seconds:
        off = seconds[0] - gap - firsts[0]
        if abs(off) <= NEARBY_TOKENS and seconds[0] != firsts[0]:
            close += nearby / abs(off) if off else 1
        firsts, seconds = firsts[off >= 0 :], seconds[off <= 0 :]
    return close
