"""Cuts text into sentences, titles and list items."""

import re
from collections.abc import Iterator

_DECORATION = " \t\xa0#*/;|=_~+-•·"
_ITEM = re.compile(r"\s*(?:[-*•]\s|\(?\w{1,2}[.)]\s|#|copyright\W*(?:\(c\)|©|\d|$)|©)", re.IGNORECASE)
_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b(?:Co|St|Dr|Jr|Mr)\.)(?<!\b(?i:inc|ltd|etc)\.)(?<!\b(?i:corp)\.) (?!Inc\b)"
    r"|(?<=[\u3002\uff01])"
)
_UNFINISHED = re.compile(r"(?:,|\b(?:the|an?|of|for|to|under|and|or|by|in|with|is|are|at|from|not|see))$", re.I)
_WRAPPED = 60


def _lines(text: str) -> Iterator[str]:
    """With the lines that an editor wrapped joined again."""
    held: list[str] = []
    for raw in text.splitlines():
        line = " ".join(raw.lstrip(_DECORATION + ">").rstrip(_DECORATION).split())
        last = held[-1] if held else ""
        runs_on = line[:1].islower() or len(last) >= _WRAPPED or _UNFINISHED.search(last)
        if held and not (line and runs_on and last != "Copyright" and not _ITEM.match(raw)):
            yield " ".join(held)
            held = []
        if line:
            held.append(line)
    if held:
        yield " ".join(held)


def sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each with its white space collapsed, and whether it starts a line."""
    for line in _lines(text):
        for place, sentence in enumerate(filter(None, _END.split(line))):
            yield sentence, place == 0
