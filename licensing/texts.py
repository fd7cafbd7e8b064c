"""Identifies a licence text. It is open source only if every sentence beside the licence is accounted for."""

import hashlib
import re
from dataclasses import dataclass, field
from itertools import islice

from licensestream.licensing import restrictions, wording
from licensestream.licensing.flags import flags_of
from licensestream.licensing.memo import Memo
from licensestream.licensing.mentions import Mentions
from licensestream.licensing.passages import Passage, Sentence, alterations, family, is_credit, passages
from licensestream.licensing.readable import Unreadable, markup_by_name, plain_text
from licensestream.licensing.reading import COMMERCIAL, OWN_TERMS, Reading
from licensestream.licensing.sentences import sentences
from licensestream.licensing.spdx import SpdxIndex
from licensestream.licensing.templates import Standard, find_standards
from licensestream.licensing.urls import UrlTable
from licensestream.licensing.wording import Role
from licensestream.schema.leaves import Document

MAX_SENTENCES = 3000
MAX_OTHER_CHARACTERS = 200_000
_MIN_APPENDED_TERMS = 15
_COMMONS_CLAUSE = "LicenseRef-scancode-commons-clause"
_UNLISTED = {
    "CommonsClause": _COMMONS_CLAUSE,
    "Anti996": "LicenseRef-scancode-996-icu-1.0",
    "Prosperity-3.0.0": "LicenseRef-scancode-prosperity-3.0",
    "GPL-2.0-or-3.0": "GPL-2.0-only",
}
_PATENT_GRANTS = ("GooglePatentClause", "GooglePatentsFile")
# Licences that bind the package's user even when they cover only a part of it.
_BINDING = re.compile(
    r"A?GPL|RPL|SSPL|BUSL|Elastic|PolyForm|FSL|JSON|Hippocratic|Parity|Aladdin|NCGL|CPOL|MS-LPL|.*-N[CD]\b|.*-No-[MN]"
    r"|LicenseRef-(?!scancode-public-domain)"
)
_OFFERS = (Role.PAID, Role.EXIT)


@dataclass
class _Account:
    """What a walk through the document found."""

    own: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    has_text: bool = False
    choice: bool = False
    offers: list[Sentence] = field(default_factory=list)
    open_items: list[str] = field(default_factory=list)
    """Sentences that nothing accounts for."""
    optional: list[str] = field(default_factory=list)
    """The sentences of an appended commercial licence or exception."""

    @property
    def is_strong_copyleft(self) -> bool:
        return any("strong_copyleft" in flags_of(name) for name in self.own[:4])

    def settle_offers(self) -> None:
        """Paid terms are harmless only as a real alternative. Otherwise they too become open items."""
        for offer in self.offers:
            if not (self.is_strong_copyleft or (self.choice and offer.role is Role.PAID)):
                self.open_items.append(offer.text)
        whole = len(self.optional) >= _MIN_APPENDED_TERMS or wording.says("exception", " ".join(self.optional[:2]))
        limited = restrictions.flags_of(restrictions.find_clauses(self.optional))
        if limited or not whole or not (self.choice or self.offers):
            self.open_items += self.optional


def _distinct(names: list[str]) -> list[str]:
    """The first of each family. The LGPL 3.0 is written as an addition to the GPL, whose text comes with it."""
    first = {family(name): name for name in reversed(names)}
    if "LGPL-3.0" in first:
        first.pop("GPL-3.0", None)
    return [name for name in dict.fromkeys(names) if name in first.values()]


class TextReader:
    def __init__(self, spdx: SpdxIndex, urls: UrlTable) -> None:
        self._spdx = spdx
        self._urls = urls
        self._mentions = Mentions(spdx, urls)
        self._readings: Memo[object, Reading] = Memo(megabytes=8)

    def read(self, document: Document) -> Reading:
        key = document.sha256, markup_by_name(document)
        if (reading := self._readings.get(key)) is None:
            reading = self._read(document)  # All but its vendors is shared, and counted with the text's body.
            self._readings.keep(key, reading, len(repr(reading.vendors)), fixed_bytes=400)
        return reading

    def _read(self, document: Document) -> Reading:
        try:
            text = plain_text(document)
        except Unreadable as error:
            return Reading(str(error))
        body = wording.without_owners(text)
        key = hashlib.sha256(body.encode()).digest()
        reading = self._readings.get(key) or self._readings.keep(key, self._judge(body), 200)
        if re.fullmatch(r"\s*Copyright\s*(?i:all rights reserved\W*)?", body) and "rights reserved" in text.lower():
            reading = Reading("reserves all rights and grants none", OWN_TERMS)
        return reading._replace(vendors=restrictions.vendors(text)) if reading.license == OWN_TERMS else reading

    def _judge(self, text: str) -> Reading:
        if named := restrictions.named_terms(text):
            title = next((line for line, _ in sentences(text) if len(line) > 3), "")
            clauses = restrictions.find_clauses(line for line, _ in islice(sentences(text), 200))
            limit = next((clause.quote for clause in clauses if clause.kind in named[1]), restrictions.quote(title))
            return Reading("holds the vendor's own terms", *named, quote=limit)
        standards = find_standards(text)
        items: list[Passage] = []
        room = MAX_OTHER_CHARACTERS
        for item in passages(text, standards, self._mentions):
            items.append(item)
            room -= len(item.text) if isinstance(item, Sentence) else 0
            if room < 0 or len(items) > MAX_SENTENCES:
                break
        account = self._account(items)
        account.open_items += [clause for standard in standards for clause in alterations(text, standard)]
        account.settle_offers()
        reading = self._conclude(account)
        if reading.license and not self._is_approved(reading.license):
            return reading
        if room < 0 or len(items) > MAX_SENTENCES:
            limit = f"{MAX_SENTENCES:,} sentences or {MAX_OTHER_CHARACTERS:,} characters"
            return Reading(f"is past the limit of {limit} beside standard licences")
        cut = next((standard for standard in standards if standard.omitted), None)
        if cut and reading.license:
            return Reading(f'has the text of {cut.id}, but without the word "{cut.omitted[0]}"')
        return reading

    def _is_approved(self, expression: str) -> bool:
        try:
            return self._spdx.judge(expression).classification == "open_source"
        except ValueError:
            return False

    def _account(self, items: list[Passage]) -> _Account:
        """Sorts licences into the package's own and those of its parts, which run to the end once they start."""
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
            if "commons clause" in item.text.lower():
                titles.append(_COMMONS_CLAUSE)
            in_optional |= wording.says("optional_terms", item.marked) and account.is_strong_copyleft
            role, before = item.role, items[place - 1] if place else None
            if role is Role.NAME and not is_credit(item, before, items[place + 1 : place + 4]):
                role = None
            if role is None:
                (account.optional if in_optional else account.open_items).append(item.text)
            elif role in _OFFERS:
                account.offers.append(item)
            if in_optional:
                continue
            if not account.own and item.names and wording.says("own_grant", item.marked):
                in_parts = False
            elif account.own and (role is Role.PART or not account.choice):
                in_parts |= role is Role.PART or (role is Role.NAME and account.has_text)
            else:
                in_parts |= wording.says("foreign", item.marked)
            account.choice |= not in_parts and role is not None and wording.says("choice", item.marked)
            grants = role is Role.CHOICE or role in _OFFERS or wording.says("grant", item.marked)
            (account.parts if in_parts else account.own if grants else titles).extend(item.names)
        said = [item for item in items if isinstance(item, Sentence)]
        if account.own:
            account.parts += [name for name in titles if not self._is_approved(name)]
        # Beside other names, as in "Acme MIT License", a bare name may be the title of somebody's variant.
        elif wording.is_bare_notice(s.marked for s in said) and not any(s.names and s.role is Role.NAME for s in said):
            account.own = titles
        return account

    def _conclude(self, account: _Account) -> Reading:
        own = _distinct(account.own)
        expression = (" OR " if account.choice else " AND ").join(own)
        found = f"{'has the text of' if account.has_text else 'names'} {expression}"
        clauses = restrictions.find_clauses(account.open_items)
        flags = restrictions.flags_of(clauses)
        if _COMMONS_CLAUSE in own + account.parts:
            both = " AND ".join([*(name for name in own if name != _COMMONS_CLAUSE), _COMMONS_CLAUSE])
            clause = clauses[0].quote if clauses else None
            return Reading("adds the Commons Clause, which forbids selling", both, flags, clause)
        if own and not any(map(self._is_approved, own)):
            if _BINDING.match(own[0]) and (account.has_text or clauses):
                return Reading(found, expression, flags)
            if account.has_text and not account.open_items:
                return Reading(found, expression)
        if clauses and not (account.choice and own and [clause.kind for clause in clauses] == ["agreement"]):
            summary = f"{found}, but limits it" if own else "holds the vendor's own terms"
            return Reading(summary, OWN_TERMS, flags, clauses[0].quote)
        if not own:
            return Reading("has only other people's licences" if account.parts else "is no licence that we recognise")
        if account.open_items:
            return Reading(f"{found}, beside words that may limit it", quote=restrictions.quote(account.open_items[0]))
        if account.offers:
            expression += f" OR {COMMERCIAL}"
            found += ", and offers paid terms instead"
        families = set(map(family, own))
        if binding := [n for n in _distinct(account.parts) if _BINDING.match(n) and family(n) not in families]:
            expression = " AND ".join([f"({expression})" if " OR " in expression else expression, *binding])
            found += f", with parts under {', '.join(binding)}"
        return Reading(found, expression)
