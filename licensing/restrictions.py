"""Recognises restrictive terms. What it misses is unknown, never open source: wording.py sees to that."""

import re
import tomllib
from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

from licensestream.licensing.wording import without_stock_phrases

_DATA = tomllib.loads((files("licensestream.licensing") / "data/restrictions.toml").read_text("utf-8"))
_CLAUSES = {kind: re.compile("|".join(lines)) for kind, lines in _DATA["clauses"].items()}
_PERMISSIVE = re.compile("|".join(_DATA["permissive"]))
_NAMED = [(re.compile(row["title"]), row["license"], frozenset(row.get("flags", ()))) for row in _DATA["named"]]
_FLAGGED = ("revenue_limit", "non_commercial", "maintenance_fee")
_NAME = r"[A-Z][\w&-]{1,30}"
_OWNERS = re.compile(
    rf"(?:©|\([cC]\) ?(?=\d)|(?i:copyright) ?(?=[\d(]))(?:[ \d,-]|\([cC]\)|present|by\b){{0,40}}(?:The )?({_NAME})"
    rf"|\b(?:The )?({_NAME})(?: {_NAME}){{0,2}},? (?i:inc|llc|ltd|gmbh|corp|corporation|pty|sp\. z|srl)\b"
)
_NO_VENDOR = re.compile(r"the|this|all|and|any|end|licen[cs]e|software|copyright|notice|terms|agreement|eula|for|a?n")
_HEAD = 400
_MAX_QUOTE = 240


class Clause(NamedTuple):
    kind: str
    """A key of `clauses` in data/restrictions.toml."""
    quote: str


def quote(sentence: str, around: int = 0) -> str:
    """As much of a sentence as a verdict has room for."""
    start = 0 if around < _MAX_QUOTE // 2 or len(sentence) <= _MAX_QUOTE else sentence.rfind(" ", 0, around - 80) + 1
    start = start if around - start < _MAX_QUOTE else around
    part = sentence[start : start + _MAX_QUOTE]
    return part.rsplit(" ", 1)[0] if len(sentence) > start + _MAX_QUOTE and " " in part[-40:] else part


def find_clauses(sentences: Iterable[str]) -> list[Clause]:
    """The first clause of each kind, the most telling kind first."""
    found: dict[str, Clause] = {}
    for sentence in sentences:
        text = _PERMISSIVE.sub(" ", without_stock_phrases(sentence).lower())
        for kind, pattern in _CLAUSES.items():
            if kind not in found and (match := pattern.search(text)):
                found[kind] = Clause(kind, quote(sentence, max(0, sentence.lower().find(match[0]))))
    return [found[kind] for kind in _CLAUSES if kind in found]


def flags_of(clauses: Iterable[Clause]) -> frozenset[str]:
    return frozenset(clause.kind for clause in clauses if clause.kind in _FLAGGED)


def named_terms(text: str) -> tuple[str, frozenset[str]] | None:
    """The id and flags of a common EULA, known by its title."""
    head = " ".join(re.sub(r"[*#_=]", " ", text[: 4 * _HEAD]).lower().split())[:_HEAD]
    return next(((name, flags) for title, name, flags in _NAMED if title.search(head)), None)


def vendors(text: str) -> tuple[str, ...]:
    """The first word of each owner and company that the text's opening names."""
    names = (re.sub("[^a-z0-9]", "", (owner or company).lower()) for owner, company in _OWNERS.findall(text[:3000]))
    return tuple(dict.fromkeys(name for name in names if name and not _NO_VENDOR.fullmatch(name)))
