"""Identifies a licence text. It is open source only if every sentence beside the licence is accounted for."""

import hashlib
import re
from dataclasses import dataclass, field

from licensestream.licensing import restrictions, wording
from licensestream.licensing.flags import flags_of
from licensestream.licensing.memo import Memo
from licensestream.licensing.mentions import LICENCE, LINK, Mentions
from licensestream.licensing.readable import Unreadable, plain_text
from licensestream.licensing.reading import COMMERCIAL, OWN_TERMS, Reading
from licensestream.licensing.sentences import sentences
from licensestream.licensing.spdx import SpdxIndex
from licensestream.licensing.templates import Standard, find_standards, is_excerpt
from licensestream.licensing.urls import UrlTable
from licensestream.licensing.wording import Role
from licensestream.schema.leaves import Document

MAX_SENTENCES = 3000
_MAX_SENTENCE = 3000
_MIN_APPENDED_TERMS = 15
_UNLISTED = {
    "CommonsClause": "LicenseRef-scancode-commons-clause",
    "Anti996": "LicenseRef-scancode-996-icu-1.0",
    "Prosperity-3.0.0": "LicenseRef-scancode-prosperity-3.0",
    "GPL-2.0-or-3.0": "GPL-2.0-only",
}
_PATENT_GRANTS = ("GooglePatentClause", "GooglePatentsFile")
# Licences that bind the package's user even when they cover only a part of it.
_BINDING = re.compile(
    r"A?GPL|RPL|SSPL|BUSL|Elastic|PolyForm|FSL|JSON|Hippocratic|Parity|Aladdin|CPOL|MS-LPL|.*-N[CD]\b|.*-No-[MN]"
    r"|LicenseRef-(?!scancode-public-domain)"
)
_VERSIONED = re.compile(r"-(only|or-later)$")
_COMMONS_CLAUSE = re.compile(r"\bcommons clause\b", re.IGNORECASE)


@dataclass
class _Sentence:
    text: str
    marked: str
    names: list[str]
    role: Role | None
    starts_line: bool


@dataclass
class _Account:
    """What a walk through the document found."""

    own: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    has_text: bool = False
    choice: bool = False
    offers: list[_Sentence] = field(default_factory=list)
    open_items: list[str] = field(default_factory=list)
    """Sentences that nothing accounts for."""
    optional: list[str] = field(default_factory=list)
    """The sentences of an appended commercial licence or exception."""


def _family(name: str) -> str:
    return _VERSIONED.sub("", name)


def _distinct(names: list[str]) -> list[str]:
    """The first of each family. The LGPL 3.0 is written as an addition to the GPL, whose text comes with it."""
    first = {_family(name): name for name in reversed(names)}
    if "LGPL-3.0" in first:
        first.pop("GPL-3.0", None)
    return [name for name in dict.fromkeys(names) if name in first.values()]


def _is_credit(items: list[_Sentence | Standard], place: int) -> bool:
    """Whether a line of bare names heads a licence or a notice, continues a list of owners, or labels a link."""
    item = items[place]
    assert isinstance(item, _Sentence)
    if not item.starts_line:
        return False
    before = items[place - 1] if place else None
    if item.names or LINK in item.marked or "@" in item.text:
        return True
    listed = isinstance(before, _Sentence) and (before.role is Role.COPYRIGHT or before.text.endswith(":"))
    if listed and item.text.istitle() and len(item.text.split()) <= 3:
        return True
    return item.text.isascii() and any(
        isinstance(after, Standard) or after.names or after.role in (Role.COPYRIGHT, Role.PART) or LINK in after.marked
        for after in items[place + 1 : place + 4]
    )


class TextReader:
    def __init__(self, spdx: SpdxIndex, urls: UrlTable) -> None:
        self._spdx = spdx
        self._urls = urls
        self._mentions = Mentions(spdx, urls)
        self._readings: Memo[object, Reading] = Memo(megabytes=16)

    def read(self, document: Document) -> Reading:
        key = document.sha256, document.location.rpartition(".")[2][:100]  # The extension can choose the format.
        return self._readings.get(key) or self._readings.keep(key, self._read(document), 200)

    def _read(self, document: Document) -> Reading:
        try:
            text = plain_text(document)
        except Unreadable as error:
            return Reading(str(error))
        body = wording.without_owners(text)
        key = hashlib.sha256(body.encode()).digest()
        reading = self._readings.get(key) or self._readings.keep(key, self._judge(body), 200)
        if reading.license is None and body.split() == ["Copyright"] and "rights reserved" in text.lower():
            reading = Reading("reserves all rights and grants none", OWN_TERMS)
        return reading._replace(vendors=restrictions.vendors(text)) if reading.license == OWN_TERMS else reading

    def _judge(self, text: str) -> Reading:
        if named := restrictions.named_terms(text):
            title = restrictions.quote(next(line for line, _ in sentences(text) if len(line) > 3))
            return Reading("holds the vendor's own terms", *named, quote=title)
        standards = find_standards(text)
        items = self._items(text, standards)
        account = self._account(items[:MAX_SENTENCES])
        account.open_items += [clause for standard in standards for clause in _altered(text, standard)]
        if any(isinstance(item, _Sentence) and _COMMONS_CLAUSE.search(item.text) for item in items[:MAX_SENTENCES]):
            account.own.append(_UNLISTED["CommonsClause"])
        reading = self._conclude(account)
        if reading.license and self._is_approved(reading.license):
            if len(items) > MAX_SENTENCES:
                return Reading(f"is past the limit of {MAX_SENTENCES:,} sentences beside its licences")
            if cut := next((standard for standard in standards if standard.omitted), None):
                return Reading(f'has the {cut.id} text, but without the word "{cut.omitted[0]}"')
        return reading

    def _is_approved(self, expression: str) -> bool:
        try:
            return self._spdx.judge(expression).classification == "open_source"
        except ValueError:
            return False

    def _items(self, text: str, standards: list[Standard]) -> list[_Sentence | Standard]:
        items: list[_Sentence | Standard] = []
        sources = {"Apache-2.0", "MIT", *(_family(standard.id) for standard in standards[:8])}
        done = 0
        for standard in (*standards, None):
            for sentence, starts_line in sentences(text[done : standard.start if standard else None]):
                sentence = sentence[:_MAX_SENTENCE]
                marked, names = self._mentions.find(sentence)
                if standard and marked.endswith("under the"):  # The licence's title ends the sentence.
                    marked += f" {LICENCE}"
                role = wording.role_of(marked) if len(sentence) < _MAX_SENTENCE else None
                if role is None and is_excerpt(sentence, sources) and not restrictions.find_clauses([sentence]):
                    role, names = Role.PLAIN, []
                items.append(_Sentence(sentence, marked, names, role, starts_line))
                if len(items) > MAX_SENTENCES:
                    return items
            if standard:
                items.append(standard)
                done = standard.end
        return items

    def _account(self, items: list[_Sentence | Standard]) -> _Account:
        account = _Account()
        titles: list[str] = []
        in_parts = in_optional = False
        for place, item in enumerate(items):
            if isinstance(item, Standard):
                if item.id not in _PATENT_GRANTS:
                    name = _UNLISTED.get(item.id) or self._urls.current(item.id)
                    (account.parts if in_parts else account.own).append(name)
                    account.has_text |= not in_parts
                continue
            if account.own and wording.says("optional_terms", item.marked):
                in_optional |= "strong_copyleft" in flags_of(account.own[0])
            role = None if item.role is Role.NAME and not _is_credit(items, place) else item.role
            if role is None:
                (account.optional if in_optional else account.open_items).append(item.text)
            elif role in (Role.PAID, Role.EXIT):
                account.offers.append(item)
            if in_optional:
                continue
            grants = role in (Role.CHOICE, Role.PAID, Role.EXIT) or wording.says("grant", item.marked)
            foreign = wording.says("foreign", item.marked) and not wording.says("own_grant", item.marked)
            if account.own and not (account.choice and role is not Role.PART):
                in_parts |= role is Role.PART or (role is Role.NAME and account.has_text)
            else:
                in_parts |= foreign
            if in_parts and not account.own and item.names and wording.says("own_grant", item.marked):
                in_parts = False
            account.choice |= not in_parts and role is not None and wording.says("choice", item.marked)
            (account.parts if in_parts else account.own if grants else titles).extend(item.names)
        if not account.own and wording.is_bare_notice(item.marked for item in items if isinstance(item, _Sentence)):
            account.own = titles
        else:
            account.parts += [name for name in titles if not self._is_approved(name)]
        return account

    def _conclude(self, account: _Account) -> Reading:
        own = _distinct(account.own)
        strong = any("strong_copyleft" in flags_of(name) for name in own)
        paid = bool(account.offers)
        for offer in account.offers:
            if not (strong if offer.role is Role.EXIT else account.choice or strong):
                account.open_items.append(offer.text)
        # Appended terms are optional only if they are whole terms, and set no limit on who may take the free ones.
        limits = restrictions.flags_of(restrictions.find_clauses(account.optional))
        if len(account.optional) < _MIN_APPENDED_TERMS and not wording.says("exception", " ".join(account.optional[:2])):
            account.open_items += account.optional
        elif limits or not (account.choice or paid):
            account.open_items += account.optional

        expression = (" OR " if account.choice else " AND ").join(own)
        binding = [name for name in _distinct(account.parts) if _BINDING.match(name)]
        binding = [name for name in binding if _family(name) not in map(_family, own)]
        clauses = restrictions.find_clauses(account.open_items)
        flags = restrictions.flags_of(clauses)
        if _UNLISTED["CommonsClause"] in own:
            return Reading("adds the Commons Clause, which forbids selling", " AND ".join(own), flags)
        if own and not any(map(self._is_approved, own)) and (account.has_text or not account.open_items):
            if not clauses or _BINDING.match(own[0]):
                return Reading(f"{'has the text of' if account.has_text else 'names'} {expression}", expression, flags)
        if clauses and own and _BINDING.match(own[0]) and not self._is_approved(own[0]):
            return Reading(f"names {own[0]}", own[0], flags, clauses[0].quote)
        found = f"{'has the text of' if account.has_text else 'names'} {expression}"
        if clauses and not (own and [clause.kind for clause in clauses] == ["agreement"] and account.choice):
            summary = f"{found}, but limits it" if own else "holds the vendor's own terms"
            return Reading(summary, OWN_TERMS, flags, clauses[0].quote)
        if not own:
            return Reading("has only the licences of other people's parts" if account.parts else _UNKNOWN)
        if account.open_items:
            clause = restrictions.quote(account.open_items[0])
            return Reading(f"{found}, beside words that may limit it", quote=clause)
        if paid:
            expression = " OR ".join([expression, COMMERCIAL])
            found += ", and offers paid terms instead"
        if binding:
            expression = " AND ".join([f"({expression})" if " OR " in expression else expression, *binding])
            found += f", with parts under {', '.join(binding)}"
        return Reading(found, expression)


_UNKNOWN = "is no licence text that we recognise"


def _altered(text: str, standard: Standard) -> list[str]:
    """The insertions in a standard text that may be conditions, each with a few words around it."""
    clauses = []
    for start, end, in_slot in standard.insertions:
        if not wording.is_harmless_insertion(text[start:end], in_slot):
            before = re.split(r"(?<=[.:])\s|\n\n", text[max(0, start - 200) : start])[-1].split()[-4:]
            after = re.split(r"(?<=[.:])\s|\n\n", text[end : end + 200])[0]
            lead = re.search(r"\s+".join(map(re.escape, before)) + r"\s*$", text[max(0, start - 200) : start])
            tail = re.match(r"\S*(?:\s+\S+){0,3}", after)
            assert lead is not None and tail is not None
            clauses.append(" ".join((lead[0] + text[start:end] + tail[0]).split())[:_MAX_SENTENCE])
    return clauses
