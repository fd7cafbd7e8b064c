"""Scores how likely words are to limit a right.

Two linear models do it, one for sentences and one for short labels. training/fit.py fits them to example lines, over
word embeddings, so that a word that no example holds counts like its neighbours. It leaves a table of whole numbers,
so a score needs no library and is the same on every machine.
"""

import gzip
import json
import re
from functools import cache
from importlib.resources import files
from itertools import pairwise
from math import sqrt
from typing import Any, Literal, TypedDict

from licensestream.licensing.texts.wording.patterns import LICENCE, LINK

Name = Literal["sentence", "label"]
SCALE = 20
"""A weight's units in one unit of log-odds."""

_WORD = re.compile(rf"[{LICENCE}{LINK}]|[^\W_]+(?:[./_@]\w+)*(?:'\w+)?")
_IDENTIFIER = re.compile(r"[./_@]|[a-z][A-Z]|[^\W\d]\d")
_MARKS = {LICENCE: "<licence>", LINK: "<link>"}
_IDEOGRAPHS = "\u2e80"


class Model(TypedDict):
    bias: int
    weights: dict[str, int]


@cache
def _table() -> dict[str, Any]:
    return dict(json.loads(gzip.decompress((files("licensestream.licensing") / "data/models.json.gz").read_bytes())))


@cache
def _models() -> dict[Name, Model]:
    return {"sentence": _table()["sentence"], "label": _table()["label"]}


@cache
def _foreign() -> frozenset[str]:
    return frozenset(_table()["foreign"].split())


def fitted_to() -> str:
    """The digest of the examples."""
    return str(_table()["examples"])


def _plain(word: str) -> str:
    if word[0].isdigit():
        return "<year>" if re.fullmatch(r"(19|20)\d\d", word) else "<number>"
    return _MARKS.get(word) or ("<name>" if _IDENTIFIER.search(word) else word.lower())


def words(text: str) -> list[str]:
    return [_plain(word) for word in _WORD.findall(text)]


def features(name: Name, said: list[str]) -> list[str]:
    """Words and their pairs. A label may be in any language, so its pieces of words count too."""
    found = [*said, *(f"{first} {second}" for first, second in pairwise(["^", *said, "$"]))]
    for word in said if name == "label" else ():
        if not word.startswith("<"):
            size, padded = (1, word) if word[0] >= _IDEOGRAPHS else (4, f"^{word}$")
            found += [f"#{padded[at : at + size]}" for at in range(len(padded) - size + 1)]
    return list(dict.fromkeys(found))


def score(name: Name, said: list[str]) -> float:
    """The log-odds that the words limit a right."""
    model = _models()[name]
    total = sum(model["weights"].get(feature, 0) for feature in features(name, said))
    return (model["bias"] + total / sqrt(len(said) or 1)) / SCALE


def is_english(word: str) -> bool:
    return word in _models()["sentence"]["weights"]


def is_foreign(word: str) -> bool:
    """Whether it is a common word of another language in Latin letters, and so more than a made-up name."""
    return word in _foreign()
