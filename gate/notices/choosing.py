"""Which of a package's licences the product takes, and what they ask of it."""

import re
from collections.abc import Collection
from typing import NamedTuple

from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.spdx.expressions import BadExpression, Term, evaluate, parse, terms
from licensestream.licensing.spdx.flags import flags_of
from licensestream.schema.verdicts import Verdict

_SHARE_ALIKE_ONLY = re.compile(r"OFL-|CC-BY-|ODbL-")  # They bind changes, but ask for no source.


class Choice(NamedTuple):
    license: str | None
    terms: tuple[Term, ...] = ()


def _asks_for_source(term: Term) -> bool:
    return "copyleft" in flags_of(term.id) and not _SHARE_ALIKE_ONLY.match(term.id)


def choose(verdict: Verdict, policy: Policy) -> Choice:
    """Among the choices that the policy allows, the one that asks least, and then the first. Else the whole."""
    try:
        tree = parse(verdict.license or "")
    except BadExpression:
        return Choice(verdict.license)
    every = tuple(dict.fromkeys(terms(tree)))
    if len(every) == 1:
        return Choice(verdict.license, every)
    allowed = policy.allows(verdict, list(every))

    def burden(way: list[Term]) -> tuple[int, ...]:
        flags = [flags_of(term.id) for term in way]
        refused = sum(term not in allowed for term in way)
        return refused, *(sum(flag in one for one in flags) for flag in ("strong_copyleft", "copyleft"))

    def best(ways: list[list[Term]]) -> list[Term]:
        return min(ways, key=burden)

    chosen = evaluate(tree, lambda term: [term], lambda parts: [term for part in parts for term in part], best)
    way = tuple(dict.fromkeys(chosen))
    if way == every or not allowed.issuperset(way):
        return Choice(verdict.license, every)
    return Choice(" AND ".join(map(str, way)), way)


def must_offer_source(choice: Choice, flags: Collection[str]) -> bool:
    """`flags` speak for a licence that has no id."""
    return any(map(_asks_for_source, choice.terms)) if choice.terms else "copyleft" in flags
