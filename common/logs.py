"""One line an event, on standard error."""

import faulthandler
import logging
import re
import time

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_REPEAT_SECONDS = 30
_REMEMBERED = 200


class _Tidy(logging.Filter):
    """Keeps crawled text from steering a terminal, and a retry loop from flooding the log."""

    def __init__(self) -> None:
        super().__init__()
        self._recent: dict[str, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        text = _CONTROL.sub(" ", record.getMessage())
        record.msg, record.args = text, None
        if record.levelno < logging.WARNING:
            return True
        now = time.monotonic()
        shown_at, repeats = self._recent.pop(text, (-_REPEAT_SECONDS, 0))
        show = now - shown_at >= _REPEAT_SECONDS
        self._recent[text] = (now, 0) if show else (shown_at, repeats + 1)
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        if show and repeats:
            record.msg = f"{text} ({repeats} more times)"
        return show


def start(role: str, level: int = logging.INFO) -> None:
    faulthandler.enable()  # A crash in compiled code would otherwise leave no trace.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"%(asctime)s {role}: %(message)s", "%F %T"))
    handler.addFilter(_Tidy())
    logging.basicConfig(level=level, handlers=[handler], force=True)
