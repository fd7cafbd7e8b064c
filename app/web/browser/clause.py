"""Finds the clause that a verdict quotes in the licence text."""

import re
import unicodedata
from itertools import islice

_OPENS = re.compile(r"(?:\A|[.!?]\W*\s|\n\s*\n)\W*(?:\w{1,2}[.)]\W+)?\Z")
_CLOSES = re.compile(r"[^\w\n]*(?:\Z|\n)")
_AROUND = 40
_MOST_PLACES = 200


def _standing(text: str, place: re.Match[str]) -> tuple[bool, ...]:
    """The same words may also be a part of another sentence, which says something else."""
    before, after = text[max(0, place.start() - _AROUND) : place.start()], text[place.end() : place.end() + _AROUND]
    opens, closes = bool(_OPENS.search(before)), place[0][-1] in ".!?" or bool(_CLOSES.match(after))
    return opens and closes, opens, before.rstrip(" \t").endswith("\n"), closes, not before[-1:].isalnum()


def highlighted(text: str, quote: str | None) -> tuple[str, str, str]:
    """The text before the clause, the clause, and the rest.

    A quote may be cut, and has lost its line breaks, with the comment signs and borders around them.
    """
    text, quote = unicodedata.normalize("NFC", text), (quote or "").strip("…")
    for words, gap in ((quote.split(), r"\s+"), (re.findall(r"\w+", quote), r"\W{1,200}")):
        pattern = gap.join(map(re.escape, words))
        if words and (places := list(islice(re.finditer(pattern, text), _MOST_PLACES))):
            best = max(places, key=lambda place: _standing(text, place))
            return text[: best.start()], best[0], text[best.end() :]
    return text, "", ""
