"""The matcher's words of a text. Its own tokeniser goes a character at a time, at twice the cost of the rest."""

import re
from functools import cache

from licenseclassifier._engine.scan import Scanner, builtin_scanner

Word = tuple[int, int, int]
"""Its number in the engine's dictionary, or -1, and its span."""

_PLAIN_WORD = re.compile(r"[a-z0-9]+")
# All that the engine does not treat as a plain word or a gap. It skips tags, which may span three lines.
_SPECIAL = re.compile(r"[^\x00-\x7f\u2013\u2014\u2018\u2019\u201c\u201d]|<[^<>]*>|\{#|&#?\w+;|\]\(|\([cCs]\)")
_SPELT_ALIKE = ("are", "them", "they", "these", "this", "those", "copies", "https")


class _Splitter:
    def __init__(self, scanner: Scanner) -> None:
        self.slowly = scanner.dict.split
        self._copyright = scanner.dict.lookup("copyright")
        self._numbers = {word: number for number, word in enumerate(scanner.dict.list)}
        self._numbers |= {word: self.slowly(word)[0][0] for word in _SPELT_ALIKE}

    def _plain(self, text: str, start: int, end: int) -> list[Word]:
        number = self._numbers.get
        found = _PLAIN_WORD.finditer(text[start:end].lower())
        return [(number(word[0], -1), start + word.start(), start + word.end()) for word in found]

    def __call__(self, text: str) -> list[Word]:
        words: list[Word] = []
        done = 0
        for start, end in _special_lines(text):
            words += self._plain(text, done, start)
            words += [(number, start + low, start + high) for number, low, high in self.slowly(text[start:end])]
            done = end
        words += self._plain(text, done, len(text))
        twice = self._copyright
        return [word for at, word in enumerate(words) if word[0] != twice or not at or words[at - 1][0] != twice]


def _special_lines(text: str) -> list[tuple[int, int]]:
    """The runs of whole lines that hold something special."""
    runs: list[tuple[int, int]] = []
    for found in _SPECIAL.finditer(text):
        start, done = runs[-1] if runs else (0, 0)
        if found.end() > done:
            end = text.find("\n", found.end()) % (len(text) + 1)
            if runs and found.start() <= done:
                runs[-1] = start, end
            else:
                runs.append((max(done, text.rfind("\n", done, found.start()) + 1), end))
    return runs


@cache
def scanner() -> Scanner:
    """The library's scanner, which gives the same words sooner."""
    engine = builtin_scanner()
    engine.dict.split = _Splitter(engine)  # type: ignore[method-assign]
    return engine
