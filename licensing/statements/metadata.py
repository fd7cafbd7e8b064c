"""What a statement's fields say together, before any file is read."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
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
from licensestream.licensing.urls.code_hosts import raw_url
from licensestream.schema.leaves import Document
from licensestream.schema.releases import Statement
from licensestream.schema.verdicts import Finding, UnknownReason

FIELD = "The license field"
"""The location of a text that stands in the metadata."""
MAX_ENTRIES = 200

_MIN_SENTENCE = 8
"""So many words are read as a text."""
_CLOSED_WORDS = re.compile(
    r"\bnon-?commercial|(?<!non-)(?<!for )(?<!not )\b(?:proprietary|commercial|confidential|closed.source|eula|end.user"
    r"|private|internal|restricted|enterprise|subscription|evaluation|trial|freeware|shareware|source.available"
    r"|terms (?:and|&) conditions|terms of (?:use|service)|no.charge|not open.source)\b|^all rights reserved",
    re.IGNORECASE,
)
_NON_COMMERCIAL = re.compile(r"non-?commercial", re.IGNORECASE)
_TERMS_IN_URL = re.compile(r"eula|commercial|proprietary", re.IGNORECASE)
_LIKENESS = re.compile(r"[ -](?:style|like|ish|derived|based)\b", re.IGNORECASE)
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


def _suggests_terms(url: str) -> bool:
    """By its path. A code host's has the repository's name in it, so there only the file's counts."""
    path = url.partition("//")[2].partition("/")[2].rstrip("/")
    return bool(_TERMS_IN_URL.search(path.rpartition("/")[2] if raw_url(url) != url else path))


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
        self._uses = Counter(entry.url for entry in statement.licenses)
        self.found = Metadata()

    def _name(self, value: str, words: str, is_expression: bool) -> Name | None:
        if is_expression:
            with suppress(BadExpression):
                return Name(claims.of_expression(self._spdx, value), exact=True)
        if len(value) > MAX_NAME:
            return None
        if name := read_name(self._spdx, words):
            return name
        closed = None if _COPYRIGHT.match(words) else _CLOSED_WORDS.search(words.strip())
        return Name(_closed(words)) if closed and not _mentions_licence(words[: closed.start()]) else None

    def _follow(self, urls: list[str]) -> Finding:
        self.found.links += urls
        return findings.strictest([self._followed.get(url) or findings.unrecognised_url(url) for url in urls])

    def _named(self, claim: Claim, said: str, urls: list[str]) -> Option:
        """A name together with its URLs. One that several entries share says nothing of any."""
        urls = [url for url in urls if self._uses[url] < 2 or _suggests_terms(url)]
        links = [link for url in urls if (link := self._named_by(url))]
        if not claim.is_restricted and (terms := [u for u in urls if _suggests_terms(u) and not self._named_by(u)]):
            links.append(self._follow(terms))
        if not links:
            return Option(said, claim)
        link = findings.strictest(links)
        if link.classification == "unknown":
            reasoning = f"Declares {said}, but links to what may be other terms. {link.reasoning}"
            self.found.bars.append(link.model_copy(update={"reasoning": reasoning}))
            return Option(said, claim)
        linked = claims.of_finding(self._spdx, link)
        if not claim.terms.license and linked.families == claim.families and linked.terms.license and linked.is_open:
            return Option(said, linked, link)
        if "copyleft" in linked.terms.flags and linked.families <= claim.families:
            return Option(said, claim)  # SPDX gives some stewards' pages to a variant that OSI has not seen.
        if not (linked.is_open or linked.terms.flags == {"free_not_osi"}) and not claims.ids_of(
            linked
        ) <= claims.ids_of(claim):
            keeps = claim.is_restricted and claim.terms.license
            return Option(said, claim) if keeps else Option(said, linked, link, plain=not claim.is_open)
        if claims.adds_copyleft(linked, claim):
            return Option(f"{said} with a link to {linked.label}", claims.every([claim, linked]), plain=False)
        return Option(said, claim, plain=linked.families <= claim.families)

    def _unnamed(self, value: str, words: str, urls: list[str], reason: UnknownReason) -> Option | None:
        """Words that are no name of a licence. Their own page may say what they mean, but a stock URL cannot."""
        found, said = self.found, _quoted(value)
        known = next(filter(None, map(self._named_by, urls)), None)
        link = known or (self._follow(urls) if urls else None)
        is_title = _is_own_title(words, self._statement.name) or read_name(self._spdx, _LIKENESS.sub(" ", words))
        is_prose = _COPYRIGHT.match(words) or len(words.split()) >= _MIN_SENTENCE
        if not is_title:
            found.prose.append(value)
        explained = is_title or is_prose or (not known and not _mentions_licence(words))
        if link and (link.classification == "proprietary" or (link.classification == "open_source" and explained)):
            return Option(said, claims.of_finding(self._spdx, link), link, plain=False)
        if link and link.unknown_reason == "fetch_failed":
            found.bars.append(link)
        elif not (is_title or is_prose):
            found.bars.append(unknown(reason, f"Declares {said}, which is no licence that we recognise."))
        elif is_title or not (_COPYRIGHT.match(words) or _mentions_licence(words)):
            found.gaps.append(unknown(reason, f"Declares {said}, which does not say what the terms are."))
        return None

    def option(self, value: str | None, url: str | None = None, is_expression: bool = False) -> Option | None:
        """None for a value that gives no licence. Why not is noted in `found`."""
        found, value = self.found, (value or "").strip()
        pointer, words = split_pointer(value)
        found.pointers += filter(None, [pointer])
        is_text = len(value) > MAX_NAME
        inline = [] if is_text else ADDRESS.findall(words)
        words = words[:MAX_NAME] if is_text else ADDRESS.sub(" ", words)
        urls = list(dict.fromkeys([*inline, *([url] if url and url.strip() else [])]))
        found.urls += urls
        name = self._name(value, words, is_expression)
        if name is None:
            return self._unnamed(value, words, urls, "bad_expression" if is_expression else "unrecognised_text")
        if name.claim:
            return self._named(name.claim, short(name.claim.terms.license) if name.exact else _quoted(value), urls)
        if not urls:
            return None
        link = findings.strictest([self._named_by(one) or self._follow([one]) for one in urls])
        if link.classification != "unknown":
            return Option(_quoted(value or urls[0]), claims.of_finding(self._spdx, link), link)
        (found.bars if inline else found.gaps).append(link)  # In place of a name, it is the declaration itself.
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
            found.settled = False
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
            said, found.claim, found.link, _ = choices[0]
            found.said = f"Declares {said}"
            if statement.inherited_from:
                found.said = f"The POM of {short(statement.inherited_from)}, which applies to it, declares {said}"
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
        found.pointers += [path for path in statement.files if "/" not in path and suggests_limits(path)]
        found.links = list(dict.fromkeys(found.links))
        found.settled &= (
            bool(found.claim and _says_enough(found.claim))
            and all(choice.plain for choice in choices)
            and not (found.weak or found.bars or found.gaps or found.pointers or found.prose)
        )
        return found


def _says_enough(claim: Claim) -> bool:
    """Every "BSD" grants the same, but a copyleft's version matters, and closed or paid terms are worth reading."""
    if "commercial_alternative" in claim.terms.flags:
        return False
    return bool(claim.terms.license) or (claim.is_open and (not claim.terms.flags or len(claim.families) > 1))


def _choice(options: list[Option]) -> Option:
    if len(options) == 1:
        return options[0]
    offered = [option.claim for option in options if option.claim]
    plain = all(option.plain for option in options) and not any(
        claim.is_restricted and "copyleft" not in claim.terms.flags for claim in offered
    )
    return Option(short(" or ".join(option.said for option in options), 250), claims.either(offered), plain=plain)
