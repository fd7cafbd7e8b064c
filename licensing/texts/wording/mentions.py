"""Licences that a sentence names or links to."""

import re
import unicodedata
from typing import NamedTuple

from licensestream.licensing.texts.licences import usual_id
from licensestream.licensing.texts.segments import Kind, Segment, Subject
from licensestream.licensing.texts.wording.patterns import LICENCE, LINK
from licensestream.licensing.texts.wording.prose import quote
from licensestream.licensing.texts.wording.sentences import MAX_SENTENCE, Sentence
from licensestream.licensing.texts.wording.titles import ADDRESS, by_grammar, by_list
from licensestream.licensing.urls.table import UrlTable

_EMAIL = re.compile(
    r"(?<![\w.+-])(?:mailto:)?[\w.+-]+(?:@| ?[\[(]at[\])] ?)[\w-]+(?:\.[\w-]+)*|\b\w+ (?i:at) \w+ (?i:dot) \w+",
    re.ASCII,
)
_TERMS_IN_ADDRESS = re.compile(
    r"(?P<binding>eula|terms(?!-of-use/?$)|restrict|addend|agreement)|commercial|pricing|\bbuy\b|purchase", re.I
)
_COMPARED = re.compile(r"(?:compatible (?:with|to)|unlike|similar to)(?: the)? $", re.IGNORECASE)
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def _link(address: str) -> str:
    """An address that may hold further terms, or their price, counts as a word about them."""
    if kind := _TERMS_IN_ADDRESS.search(address):
        return f"{LINK} {'agreement' if kind['binding'] else 'pricing'}"
    return LINK


def without_addresses(text: str) -> str:
    text = ADDRESS.sub(lambda address: f" {_link(address[0])} ", text)
    return _EMAIL.sub(f" {LINK} ", text)


class Said(NamedTuple):
    """A sentence, ready to be typed."""

    text: str
    starts_line: bool
    marked: str
    """With marks for licences' names and for addresses."""
    licences: tuple[str, ...]
    """One for each licence's mark."""

    @property
    def quote(self) -> str:
        return quote(self.text)

    def as_(
        self, kind: Kind, subject: Subject | None = None, part: str = "", ahead: bool = False, exclusive: bool = False
    ) -> Segment:
        return Segment(kind, self.quote, self.licences, subject, part, ahead, exclusive)


class Mentions:
    def __init__(self, urls: UrlTable) -> None:
        self._urls = urls

    def _candidates(self, sentence: str) -> list[tuple[int, int, str]]:
        """An empty name stands for an address that is no licence's."""
        found = [(*match.span(), "") for match in _EMAIL.finditer(sentence)]
        for match in ADDRESS.finditer(sentence):
            names = self._urls.licenses(match[0].replace("//licenses.nuget.org/", "//spdx.org/licenses/"))
            found.append((*match.span(), names[0] if len(names) == 1 else ""))
        return [*found, *by_grammar(sentence), *by_list(sentence)]

    def find(self, sentence: str) -> tuple[str, tuple[str, ...]]:
        """The sentence with marks for its licences and addresses, and the licence of each mark."""
        sentence = sentence.replace(LICENCE, "?").replace(LINK, "?")
        pieces: list[str] = []
        names: list[str] = []
        done = 0
        for start, end, name in sorted(self._candidates(sentence), key=lambda found: (found[0], -found[1])):
            if start < done:
                continue
            if not name:
                mark = _link(sentence[start:end])
            elif sentence.startswith("-compatible", end) or _COMPARED.search(sentence, max(0, start - 20), start):
                mark = "Name1"  # Nothing is granted under a licence that is only compared with.
            else:
                mark = LICENCE
                names.append(usual_id(name))
            pieces += [sentence[done:start], mark]
            done = end
        return "".join([*pieces, sentence[done:]]), tuple(names)

    def read(self, sentence: Sentence) -> Said:
        plain = unicodedata.normalize("NFKC", sentence.text[:MAX_SENTENCE])[:MAX_SENTENCE].translate(_QUOTES)
        return Said(*sentence, *self.find(plain))

    def current(self, name: str) -> str:
        return self._urls.current(name)
