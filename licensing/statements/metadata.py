"""What a statement's fields say together, before any file is read."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from licensestream.licensing import findings
from licensestream.licensing.findings import short, unknown
from licensestream.licensing.spdx.expressions import BadExpression
from licensestream.licensing.spdx.index import SpdxIndex
from licensestream.licensing.statements import claims
from licensestream.licensing.statements.claims import Claim
from licensestream.licensing.statements.files import MAX_NAME, split_pointer, suggests_limits
from licensestream.licensing.statements.names import Name, read_name
from licensestream.licensing.texts.wording.titles import ADDRESS, by_grammar, by_list
from licensestream.schema.leaves import Document
from licensestream.schema.statements import Statement
from licensestream.schema.verdicts import Finding

FIELD = "The license field"
"""The location of a text that stands in the metadata."""
MAX_ENTRIES = 200

_CLOSED_WORDS = re.compile(
    r"(?<!non-)(?<!for )(?<!not )\b(?:proprietary|commercial|non-?commercial|confidential|closed.source|eula|end.user"
    r"|private|internal|restricted|enterprise|subscription|evaluation|trial|freeware|shareware|source.available"
    r"|terms (?:and|&) conditions|terms of (?:use|service)|no.charge|not open.source)\b|^all rights reserved",
    re.IGNORECASE,
)
_NON_COMMERCIAL = re.compile(r"non-?commercial", re.IGNORECASE)
_TERMS_IN_URL = re.compile(r"//[^/]*/.*(?:eula|commercial|proprietary)[^/]*/?$", re.IGNORECASE)
_LIKENESS = re.compile(r"[ -](?:style|like|ish|derived|based)\b|\b(?:custom|modified)\b", re.IGNORECASE)
_COPYRIGHT = re.compile(r"\W*(?:copyright|©|\(c\))", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+")
_TITLE_WORDS = frozenset({"the", "license", "licence", "software", "project"})


class Option(NamedTuple):
    """What one field, or one entry of a list, says."""

    said: str
    """As the reasoning quotes it."""
    claim: Claim | None = None
    link: Finding | None = None
    """What its URL, or the text behind it, decided."""
    plain: bool = True
    """False if its name and URL differ."""


@dataclass(eq=False)
class Metadata:
    """One object serves every statement that says the same, so its identity is a key."""

    claim: Claim | None = None
    said: str = ""
    """Starts a sentence, such as `Declares "BSD"`."""
    link: Finding | None = None
    """Set where a URL alone gave the claim."""
    weak: bool = False
    """Whether the claim comes from classifiers alone, which a licence file outranks."""
    settled: bool = True
    """Whether there is no call to read the archive."""
    bars: list[Finding] = field(default_factory=list)
    """Why it cannot be open source, whatever its files say."""
    gaps: list[Finding] = field(default_factory=list)
    """Why it cannot be open source unless a file says so."""
    pointers: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    """The values that the text reader must read."""
    urls: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """Those of `urls` whose text could decide."""

    @cached_property
    def texts(self) -> list[Document]:
        return [Document.of("declared_file", FIELD, text.encode(errors="replace")) for text in self.prose]


def _quoted(value: str) -> str:
    return f'"{short(" ".join(value[:MAX_NAME].split()), 100)}"'


def _mentions_licence(name: str) -> bool:
    return any(by_grammar(name)) or any(by_list(name))


def _is_own_title(name: str, package: str) -> bool:
    """Whether it is only the package's own name, as "Bouncy Castle Licence" is in `org.bouncycastle`."""
    words = [word for word in _LETTERS.findall(name.lower()) if word not in _TITLE_WORDS]
    own = _LETTERS.findall(package.lower())
    return bool(words) and ("".join(words) in own or set(words) <= set(own))


def _closed(words: str) -> Claim:
    flags = frozenset({"non_commercial"} if _NON_COMMERCIAL.search(words) else ())
    return claims.CLOSED._replace(terms=claims.CLOSED.terms._replace(flags=flags))


class _Reading:
    """Of one statement."""

    def __init__(
        self,
        spdx: SpdxIndex,
        named_by: Callable[[str], Finding | None],
        statement: Statement,
        followed: Mapping[str, Finding],
    ) -> None:
        self._spdx, self._named_by, self._statement, self._followed = spdx, named_by, statement, followed
        self.found = Metadata()

    def _name(self, value: str, words: str, is_expression: bool) -> Name | None:
        if is_expression:
            try:
                return Name(claims.of_expression(self._spdx, value), exact=True)
            except BadExpression:
                pass
        if len(value) > MAX_NAME:
            self.found.prose.append(value)
            return Name(None)
        if name := read_name(self._spdx, words):
            return name
        if _CLOSED_WORDS.search(words.strip()) and (not _mentions_licence(words) or _CLOSED_WORDS.search(words[:25])):
            return Name(_closed(words))
        self.found.prose.append(value)
        return None

    def _follow(self, url: str) -> Finding:
        self.found.links.append(url)
        return self._followed.get(url) or findings.unrecognised_url(url)

    def _beside(self, claim: Claim, said: str, link: Finding | None) -> Option:
        """A name together with the licence that its URL names."""
        if link is None:
            return Option(said, claim)
        linked = claims.of_finding(self._spdx, link)
        if not claim.terms.license and linked.terms.license and linked.families == claim.families:
            return Option(said, linked, link)
        if linked.is_restricted and not linked.families & claim.families:
            return Option(said, linked, link) if claim.is_open or not claim.terms.license else Option(said, claim)
        if claims.adds_copyleft(linked, claim):
            return Option(f"{said} with a link to {linked.label}", claims.every([claim, linked]), plain=False)
        return Option(said, claim, plain=linked.families <= claim.families)

    def option(self, value: str | None, url: str | None = None, is_expression: bool = False) -> Option | None:
        """None for a value that says nothing."""
        found, value = self.found, (value or "").strip()
        pointer, words = split_pointer(value)
        found.pointers += filter(None, [pointer])
        inline = ADDRESS.findall(words) if len(value) <= MAX_NAME else []
        urls = list(dict.fromkeys(filter(None, [*inline, url and url.strip() and url])))
        found.urls += urls
        name = self._name(value, ADDRESS.sub(" ", words) if inline else words, is_expression)
        said = _quoted(value or url or "")
        known = next(filter(None, map(self._named_by, urls)), None)
        if name and name.claim:
            said = short(name.claim.terms.license) if name.exact else said
            terms = next((url for url in urls if _TERMS_IN_URL.search(url) and not self._named_by(url)), None)
            if terms and not name.claim.is_restricted and (known := self._follow(terms)).classification == "unknown":
                reasoning = f"Declares {said}, but links to what may be other terms. {known.reasoning}"
                found.gaps.append(known.model_copy(update={"reasoning": reasoning}))
                known = None
            return self._beside(name.claim, said, known)
        link = known or (findings.strictest([self._follow(url) for url in urls]) if urls else None)
        only_title = name or _is_own_title(words, self._statement.name) or _COPYRIGHT.match(words)
        alike = not only_title and read_name(self._spdx, _LIKENESS.sub(" ", words))
        defers = only_title or alike or (link and not known and link.license and not _mentions_licence(words))
        if link and link.classification != "unknown" and (defers or link.classification == "proprietary"):
            return Option(said, claims.of_finding(self._spdx, link), link, plain=bool(name))
        if not defers:
            reason = f"Declares {said}, which is no licence that we recognise."
            found.bars.append(unknown("bad_expression" if is_expression else "unrecognised_text", reason))
            found.bars += [link] if link and link.unknown_reason == "fetch_failed" else []
        elif link:
            found.gaps.append(link)
        elif not name and not _COPYRIGHT.match(words):
            found.gaps.append(unknown("unrecognised_text", f"Declares {said}, which does not say what the terms are."))
        return None

    def classifier(self, classifier: str) -> Option | None:
        parts = [part.strip() for part in classifier[:MAX_NAME].split("::")]
        name = read_name(self._spdx, parts[-1])
        if name is None and "osi approved" in map(str.lower, parts):
            name = read_name(self._spdx, parts[-1].partition("(")[0]) or read_name(
                self._spdx, parts[-1].partition("(")[2]
            )
            if name is None:
                reason = f"Has the classifier {_quoted(parts[-1])}, which is no licence that we recognise."
                self.found.gaps.append(unknown("unrecognised_text", reason))
                return None
        claim = name.claim if name else _closed(parts[-1])
        return claim and Option(_quoted(parts[-1]), claim)

    def cross_check(self, other: Option, kind: str) -> None:
        """A second field may narrow the claim, add copyleft to it or contradict it, but never loosens it."""
        found, claim = self.found, self.found.claim
        if claim is None or other.claim is None or claim.is_restricted:
            return
        if other.claim.families and other.claim.families <= claim.families:
            if not claim.terms.license and other.claim.terms.license and other.claim.families == claim.families:
                found.claim, found.said = other.claim, f"{found.said} and {kind} {other.said}"
            return
        found.settled = False
        if other.claim.is_restricted and "commercial_alternative" not in claim.terms.flags:
            reason = f"{found.said}, but also {kind} {other.said}. Ask the publisher which holds."
            found.bars.append(unknown("unrecognised_text", reason))
        elif claims.adds_copyleft(other.claim, claim):
            found.claim, found.link = claims.every([claim, other.claim]), None
            found.said += f" and {kind} {other.said}"


class MetadataReader:
    def __init__(self, spdx: SpdxIndex, named_by: Callable[[str], Finding | None]) -> None:
        self._spdx, self._named_by = spdx, named_by

    def read(self, statement: Statement, followed: Mapping[str, Finding] | None = None) -> Metadata:
        """`followed` has what the text behind each URL says. Settled metadata does not depend on the package's name."""
        reading = _Reading(self._spdx, self._named_by, statement, followed or {})
        found = reading.found
        if max(len(statement.licenses), len(statement.classifiers)) > MAX_ENTRIES:
            found.bars.append(unknown("bad_expression", f"Lists licences past the limit of {MAX_ENTRIES}."))
            return found
        if statement.unread:
            reason = f"Its licence could not be read in full: {short(statement.unread, 200).rstrip('.')}."
            found.bars.append(unknown("fetch_failed", reason))
        fields = [
            [reading.option(statement.expression, is_expression=True)],
            [reading.option(entry.name, entry.url) for entry in statement.licenses],
            [reading.option(statement.text)],
        ]
        choices = [_choice(options) for one in fields if (options := [option for option in one if option])]
        classifiers = [option for text in statement.classifiers if (option := reading.classifier(text))]
        if choices:
            parent = f"Inherits from {short(statement.inherited_from)}" if statement.inherited_from else "Declares"
            said, found.claim, found.link, _ = choices[0]
            found.said = f"{parent}{' the licence' * bool(statement.inherited_from)} {said}"
        elif classifiers:
            leading = [o for o in classifiers if o.claim and not o.claim.is_restricted] or classifiers
            found.claim, found.weak = claims.listed_together([o.claim for o in leading if o.claim]), True
            found.said = (
                f"Has the classifier{'s' * (len(leading) > 1)} {short(', '.join(o.said for o in leading), 200)}"
            )
        for other in choices[1:]:
            reading.cross_check(other, "the licence")
        for other in classifiers:
            reading.cross_check(other, "the classifier")
        found.links = list(dict.fromkeys(found.links))
        found.settled &= (
            bool(found.claim and found.claim.terms.license)
            and all(choice.plain for choice in choices)
            and not (found.weak or found.bars or found.gaps or found.pointers or found.prose)
            and not any(map(suggests_limits, statement.files))
        )
        return found


def _choice(options: list[Option]) -> Option:
    if len(options) == 1:
        return options[0]
    offered = [option.claim for option in options if option.claim]
    plain = all(option.plain for option in options) and not any(claim.is_restricted for claim in offered)
    return Option(short(" or ".join(option.said for option in options), 250), claims.either(offered), plain=plain)
