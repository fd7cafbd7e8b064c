"""Cuts text into sentences, titles and list items."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_SENTENCE = 1500
"""A longer one is never a remark, and only its start is searched."""

_DECORATION = " \t\xa0#*/;|=_~+-•·`"
_LINK = re.compile(r"\[([^\[\]]{0,200})\]\(([^\s()]{1,500})\)")
_MARKUP = re.compile(r"\*\*|`|</?(?:textarea|pre|br|p|b|i|div)\s*/?>|<!--|-->|\"\"\"|[™®]")
_LABEL = re.compile(r"^(?:\(?(?:\d{1,2}|[abd-z]|[ivx]{1,4})\)|(?:\d{1,2}\.)+|[A-Ha-h]\.)(?: |$)")
_ITEM = re.compile(
    r"[\s>]*(?:[-*•|]\s|\(?\w{1,2}[.)]\s|copyright\W*(?:\(c\)|©|\d|$)|(?-i:Copyright)|©|(?-i:[A-Z])[\w -]{1,24}: )",
    re.I,
)
_COMMENT = re.compile(r"[\s>]*(?:\*|#|//|;|--)(?:\s|$)")
_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b(?:St|Dr|Jr|Mr|No|vs)\.)(?<!\b(?:Sta|etc|ver)\.) (?![a-z(]|Inc\b|Ltd\b|\d)"
    r"|(?<=[a-z]{4}[.!?]) (?!Inc\b|Ltd\b)|(?<=[.!?][)\"]) (?=[A-Z])|(?<=[\u3002\uff01])"
)
_UNFINISHED = re.compile(r"(?:,|\b(?:the|an?|of|for|to|under|and|or|by|in|with|is|are|at|from|not|see))$", re.I)
_WRAPPED = 56


class Sentence(NamedTuple):
    text: str
    """Without markup, and with its white space collapsed."""
    starts_line: bool


def is_unfinished(text: str) -> bool:
    return bool(_UNFINISHED.search(text[-8:]))


def _lines(text: str) -> Iterator[str]:
    """With the lines that an editor wrapped joined again."""
    held: list[str] = []
    lines = _MARKUP.sub("", _LINK.sub(r"\1 (\2)", text)).splitlines()
    comment = sum(1 for raw in lines if _COMMENT.match(raw)) > 0.7 * len(lines)
    for raw in lines:
        line = " ".join(raw.lstrip(_DECORATION + ">").rstrip(_DECORATION.replace("/", "")).split())
        last = held[-1] if held else ""
        runs_on = line[:1].islower() or len(last) >= _WRAPPED or is_unfinished(last)
        item = _ITEM.match(line) or (not comment and (_ITEM.match(raw) or raw.startswith("#")))
        if held and not (line and runs_on and last != "Copyright" and not item):
            yield " ".join(held)
            held = []
        if line:
            held.append(line)
    if held:
        yield " ".join(held)


def sentences(text: str) -> Iterator[Sentence]:
    for line in _lines(text):
        for place, sentence in enumerate(_END.split(_LABEL.sub("", line))):
            if any(map(str.isalpha, sentence)):
                yield Sentence(sentence, place == 0)
