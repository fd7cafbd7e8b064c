"""Reads a field that holds a licence's name in free text. Every word must be accounted for."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from licensestream.licensing.spdx.expressions import BadExpression
from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.licensing.statements import claims
from licensestream.licensing.statements.claims import Claim, family_of
from licensestream.licensing.texts.licences import PUBLIC_DOMAIN, is_copyleft, usual_id
from licensestream.licensing.texts.wording import titles

_CLOSED = "closed"
_L = r"licen[cs]e"
_LONGEST_NAME = 12
# Short forms that are safe only in a field, where they cannot be a product or a plain word.
_SHORT_FORMS = {
    "AGPL": rf"AGPL|(?:GNU )?Affero(?: GNU)?(?: General)?(?: Public {_L}| GPL)?",
    "LGPL": rf"LGPL|(?:GNU )?(?:(?:Library or )?Lesser|Library)(?: GNU)?(?: General)? (?:Public {_L}|GPL)|GNU Lesser",
    "GPL": rf"GPL|GNU Public {_L}",
    "Apache": rf"Apache(?: Software| Public| Open Source)?(?: Foundation)?|ASL|(?:AL|APL|ASF)(?=(?: {_L})?[ v-]*2)",
    "BSD-3-Clause": r"(?:Eclipse Distribution|EDL)(?:(?:\W|licen[cs]e|EDL|version|v)*1\.0)?"
    rf"|BSD\W*(?:{_L}\W*)?(?:new|revised|modified|3(?!\.)(?:\W*clauses?)?)",
    "BSD-2-Clause": rf"FreeBSD|BSD\W*(?:{_L}\W*)?(?:simplified|2(?!\.)(?:\W*clauses?)?)",
    "MIT": r"Expat|MIT(?:\W*(?:X11|X|Expat)\b)?",
    "ISC": "ISCL",
    "Python-2.0": r"PSFL?|Python Software Foundation",
    "Zlib": "zlib/libpng",
    "BSL-1.0": "Boost",
    "OFL": "SIL OFL",
    "EUPL": "European Union Public",
    "CC0-1.0": r"(?:Creative Commons )?CC0(?:\W*1\.0)?(?: Universal)?(?:\W*CC0 1\.0\W*)?(?: Public Domain Dedication)?",
    _CLOSED: r"(?:Other\W*)?Proprietary|Source[ -]available|Commercial|Closed(?:[ -]source)?",
}
_SHORT_FORM = [(re.compile(rf"(?:{form})(?![a-uw-z]|v[a-z])", re.I), name) for name, form in _SHORT_FORMS.items()]
# Ids of open licences that are also a firm, a plain word, or the initials of another licence.
_AMBIGUOUS = frozenset({"intel", "nokia", "fair", "nasa", "bsl", "apl", "spl", "open", "python", "unicode"})
_WORD = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+|>=|[+/|&,;!]")
_GLUED = re.compile(r"(?<=[a-z]{2})(?=v\.? ?\d)|(?<=\d)(?=or\b)", re.IGNORECASE)
_DATE = re.compile(r"\b(?:\d\d? )?(?:january|february|june|november) \d{4}\b", re.IGNORECASE)
_LATER = re.compile(
    r"\+(?!\s*\w)|\+(?=\s+(?:or|and|with)\b)|(?:or|and)[ -](?:\(?at your option\)?,? )?(?:any )?"
    r"(?:later|newer|higher|greater|above)(?: version)?",
    re.IGNORECASE,
)
_CLASSPATH = re.compile(r"(?:GNU )?class ?path(?:[ -]exception)?(?:[ -]2\.0)?|CPE\b|CE\b", re.IGNORECASE)
_EXCEPTION = re.compile(
    r"(?:(?:special|static|linking|runtime|library|universal|fl?oss|openssl|gcc)[ -])*exceptions?"
    r"(?:,? (?:version |v)?\d\.\d)?",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"the|an?|licen[cs](?:e[sd]?|ing)|version|ver|v|gnu|software|open|source|opensource|osi|approved|only|see|at|as|per"
    r"|this|project|package|library|code|is|released|distributed|under|terms|of|either|your|option|choice"
    r"|dual|spdx|identifier|text|type|international|unported|generic|universal"
)
_OPERATORS = {"or": "or", "|": "or", "/": "/", "and": "and", "&": "and", "+": "and", "with": "and", ",": ",", ";": ","}
_PLACEHOLDER = re.compile(
    r"\W*(?:unknown|none|null|undefined|n/?a|todo|tbd|noassertion|other|dfsg approved|freely distributable)?\W*", re.I
)


class Name(NamedTuple):
    claim: Claim | None
    """None if the field names nothing, as "UNKNOWN" and "Dual License" do."""
    exact: bool = False
    """Whether it was an SPDX expression as it stood."""


def _key(words: list[str]) -> tuple[str, ...]:
    return titles.key_of([word for word in words if word[0].isalnum()])


@cache
def _exceptions() -> dict[tuple[str, ...], str]:
    ids = bundled_list().exceptions
    return {_key(titles.TOKEN.findall(spelt)): id for id in ids for spelt in (re.sub(r"-1\.0$", "", id), id)}


def _longest(words: list[re.Match[str]], table: dict[tuple[str, ...], str]) -> tuple[int, str] | None:
    """The end and id of the longest name in the table that the words start with."""
    for count in range(len(words), 0, -1):
        key = _key([word[0] for word in words[:count]])
        if key in table and words[count - 1][0][0].isalnum() and not (len(key) == 1 and key[0] in _AMBIGUOUS):
            return words[count - 1].end(), table[key]
    return None


class _Parser:
    def __init__(self, spdx: SpdxIndex, text: str) -> None:
        self._spdx, self._text = spdx, text
        self._spans = list(titles.by_grammar(text))
        self.names: list[str] = []
        self.exceptions: dict[int, str] = {}
        self.operators: set[str] = set()
        self._operator: str | None = None

    def _name_at(self, words: list[re.Match[str]]) -> tuple[int, str] | None:
        start = words[0].start()
        found = [(end, name) for at, end, name in self._spans if at == start]
        found += [(match.end(), name) for form, name in _SHORT_FORM if (match := form.match(self._text, start))]
        if _key([words[0][0]]) and (listed := _longest(words, titles.listed())):
            found.append(listed)
        if not found:
            return None
        end, name = max(found, key=lambda one: one[0])
        # "GPLv3" does not say whether later versions may be used, and nor does SPDX's old id.
        return end, name if "only" in self._text[start:end].lower() else name.removesuffix("-only")

    def _add(self, name: str) -> bool:
        """A name may repeat the one before it, as in "Eclipse Public License (EPL) 1.0"."""
        last = self.names[-1] if self.names else None
        if last and self._operator in (None, ",") and (last.startswith(name) or name.startswith(f"{last}-")):
            self.names[-1] = max(last, name, key=len)
        else:
            self.operators.update([self._operator or "and"] if last else [])
            self.names.append(name)
        self._operator = None
        return True

    def _version(self, number: str) -> bool:
        """Completes the name before it, or gives another version of it, as in "GPL 2 or 3"."""
        family = family_of(self.names[-1]) if self.names else ""
        spellings = (f"{family}-{number}{zeros}".lower() for zeros in ("", ".0", ".0.0"))
        entry = next(filter(None, map(self._spdx.licenses.get, spellings)), None)
        return entry is not None and self._add(entry.id)

    def _exception_at(self, words: list[re.Match[str]]) -> int | None:
        if not self.names or self._operator == "or":
            return None
        start, copyleft = words[0].start(), is_copyleft(self.names[-1])
        unnamed = _EXCEPTION.match(self._text, start) if copyleft else None  # Beside copyleft, one only adds rights.
        found = _longest(words, _exceptions()) if _key([words[0][0]]) else None
        if copyleft and (match := _CLASSPATH.match(self._text, start)):
            found = match.end(), "Classpath-exception-2.0"
        if found:
            self.exceptions[len(self.names) - 1] = found[1]
        if found or unnamed:
            self._operator = None
        return found[0] if found else unnamed.end() if unnamed else None

    def _step(self, words: list[re.Match[str]]) -> int | None:
        """Where what the first word starts ends, or None if it means nothing here."""
        first = words[0]
        word = first[0].lower()
        if self.names and (later := _LATER.match(self._text, first.start())):
            if f"{self.names[-1]}-or-later".lower() in self._spdx.licenses:
                self.names[-1] += "-or-later"
            return later.end()
        if word in _OPERATORS:
            self._operator = self._operator if word == "," and self._operator else _OPERATORS[word]
            return first.end()
        if end := self._exception_at(words):
            return end
        if named := self._name_at(words):
            self._add(named[1])
            return named[0]
        return first.end() if (self._version(word) if word[0].isdigit() else _FILLER.fullmatch(word)) else None

    def parse(self) -> bool:
        words, done = list(_WORD.finditer(self._text)), 0
        for place, word in enumerate(words):
            if word.end() <= done:
                continue
            if word.start() < done or (end := self._step(words[place : place + _LONGEST_NAME])) is None:
                return False
            done = end
        return True


def _claim(spdx: SpdxIndex, name: str, exception: str | None) -> Claim:
    if name == _CLOSED:
        return claims.CLOSED
    claim = claims.of_name(spdx, usual_id(name) or name)
    if exception and claim.terms.license:
        return claim._replace(terms=claim.terms._replace(license=f"{claim.terms.license} WITH {exception}"))
    return claim


def read_name(spdx: SpdxIndex, field: str) -> Name | None:
    """None if any word is neither part of a licence's name nor one that joins names."""
    text = " ".join(unicodedata.normalize("NFKC", field).replace("\ufeff", "").split())
    if _PLACEHOLDER.fullmatch(text):
        return Name(None)
    try:
        if text.lower() not in _AMBIGUOUS:
            return Name(claims.of_expression(spdx, text), exact=True)
    except BadExpression:
        pass
    text = re.sub(r"\bw/", "with ", _GLUED.sub(" ", _DATE.sub("", text.replace("_", " "))), flags=re.IGNORECASE)
    text = re.sub(r">= ?(\d(?:\.\d)?)", r" \1+", text)
    parser = _Parser(spdx, re.sub(r"(?i)\bli[cs]en[cs]e", "license", " ".join(text.split())))
    if not parser.parse():
        return None
    named = [_claim(spdx, name, parser.exceptions.get(place)) for place, name in enumerate(parser.names)]
    if "CC0-1.0" in parser.names:
        named = [claim for claim in named if claim.terms.license != PUBLIC_DOMAIN]
    if not named:
        return Name(None)
    operators = parser.operators
    slashed = operators == {"/"} and not any(claim.is_restricted for claim in named)
    if "dual" in text.lower() or slashed or ("or" in operators and "and" not in operators):
        return Name(claims.either(named))
    return Name(claims.listed_together(named))
