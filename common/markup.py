"""A repair that HTML needs before any parser reads it, for the index or for the stored copy."""

import re

_SELF_CLOSED = re.compile(
    r"<(?!/|span)((?i:a|script|style|title|iframe|textarea))(?:\s[^<>]*+(?<=[\s\"']/)|/)>", re.A
)


def close_xhtml_tags(markup: str) -> str:
    """XHTML may close these in place, where an HTML parser would let them swallow what follows."""
    return _SELF_CLOSED.sub(r"\g<0></\1>", markup) if "/>" in markup else markup
