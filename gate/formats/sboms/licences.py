"""Licence expressions that an SPDX 2.3 validator takes, and the texts of the references in them."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from licensestream.gate.formats.sboms.parts import Part
from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.report import CheckedPackage
from licensestream.licensing.policy.decisions import spdx
from licensestream.licensing.spdx.expressions import BadExpression, Term, evaluate, parse

NO_ASSERTION = "NOASSERTION"
_UNLICENSED = "The package declares UNLICENSED: it grants no licence to use it."


@cache
def _is_exception() -> dict[str, bool]:
    """For each id that SPDX's own validator knows, in lower case. Its list is older than ours."""
    from license_expression import get_license_index  # type: ignore[import-untyped]

    return {
        name.lower(): bool(entry.get("is_exception"))
        for entry in get_license_index()
        if entry.get("spdx_license_key") and not entry.get("is_deprecated")
        for name in (entry["spdx_license_key"], *entry.get("other_spdx_license_keys", ()))
    }


@lru_cache(maxsize=4096)
def _is_listed(term: Term) -> bool:
    name = str(Term(term.id, term.or_later)).lower()
    return term.id.lower() in spdx().licenses and _is_exception().get(name) is False


def _joined(operator: str, parts: list[str]) -> str:
    return f"({f' {operator} '.join(parts)})"


class References:
    """`taken` has the references that the document defines already."""

    def __init__(self, taken: Iterable[dict[str, Any]] = ()) -> None:
        self._texts = {str(one.get("licenseId")).lower(): one.get("extractedText") for one in taken}
        self._ids: dict[tuple[str, str], str] = {}
        self.added: list[dict[str, str]] = []

    def expression(self, text: str | None, part: Part) -> str:
        try:
            tree = parse(text or "")
        except BadExpression:
            return NO_ASSERTION
        whole = evaluate(
            tree, lambda term: self._term(term, part), lambda all: _joined("AND", all), lambda any: _joined("OR", any)
        )
        return whole if isinstance(tree, Term) else whole[1:-1]

    def concluded(self, part: Part) -> str:
        """Terms that have a class and no id are still known by their text."""
        entry = part.entry
        is_judged = isinstance(entry, CheckedPackage) and entry.classification != "unknown"
        if is_judged and not part.concluded and part.credit.terms:
            return self._reference(f"{entry.name}-terms", part.credit.terms)
        return self.expression(part.concluded, part)

    def _term(self, term: Term, part: Part) -> str:
        rider = f" WITH {term.exception}" if term.exception else ""
        if term.exception and not _is_exception().get(term.exception.lower()):
            return self._standing_for(term, part)
        plain = Term(term.id, term.or_later)
        if _is_listed(plain):
            return spdx().licenses[term.id.lower()].id + "+" * term.or_later + rider
        return self._standing_for(plain, part) + rider

    def _standing_for(self, term: Term, part: Part) -> str:
        if term.id.upper() == "UNLICENSED":
            return self._reference(str(term), _UNLICENSED)
        if not term.is_reference:
            return self._reference(
                str(term), f"This stands for `{term}` of the SPDX licence list, which not every validator takes."
            )
        if (terms := part.credit.terms) and terms.strip():
            return self._reference(str(term), terms)
        evidence = part.entry.evidence if isinstance(part.entry, CheckedPackage) else None
        where = f" It is at {printable(evidence.location)}." if evidence else ""
        if evidence and evidence.origin != "url":
            where = f" It is in the package's file {printable(evidence.location)}."
        return self._reference(str(term), f"The text of {term} was not read for this document.{where}")

    def _reference(self, name: str, text: str) -> str:
        """A second text under one name gets an id of its own."""
        stem = re.sub(r"(?i)^LicenseRef-", "", name).replace("+", "-or-later")
        usual = f"LicenseRef-{re.sub(r'[^A-Za-z0-9.-]+', '-', stem)}"
        if (key := (usual.lower(), text)) not in self._ids:
            own = usual
            while self._texts.get(own.lower(), text) != text or _is_exception().get(own.lower()):
                own = f"{usual}-{hashlib.sha256((own + text).encode(errors='replace')).hexdigest()[:8]}"
            if own.lower() not in self._texts:
                self._texts[own.lower()] = text
                self.added.append({"licenseId": own, "name": name, "extractedText": text})
            self._ids[key] = own
        return self._ids[key]
