"""Finds the key with which a file loosens a locked base. `Policy.floor` stops what only a verdict can show."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache

from licensestream.licensing.policy.decisions import OnUnknown, Policy
from licensestream.licensing.policy.layers import Layer, Rules
from licensestream.licensing.policy.packages import split
from licensestream.licensing.policy.tiers import TIERS, Level, Licence, Selection, Tiers, canonical, spdx
from licensestream.licensing.policy.waivers import Permit, Waiver
from licensestream.licensing.spdx.expressions import Term
from licensestream.licensing.spdx.flags import FLAGS
from licensestream.schema.identity.nuget import fold

_NONE = Selection()


class Budget:
    """The comparisons that one chain may cost, since a stranger can upload one."""

    def __init__(self) -> None:
        self._left = 1_000_000

    def spend(self, comparisons: int) -> None:
        self._left -= comparisons
        if self._left < 0:
            raise ValueError("its allow and warn lists are too long to compare with the locked base. Shorten them.")


def _loosens(key: str, cause: str, cure: str = "Remove it, or have the base changed.") -> ValueError:
    return ValueError(f"{key} loosens a locked base, which {cause}. {cure}")


def _licence(term: Term) -> Licence:
    if term.is_reference or term.id.lower() not in spdx().licenses:
        return Licence(str(term), term, "proprietary", frozenset(), frozenset())
    known = spdx().judge(term.id)
    term = replace(term, id=spdx().licenses[term.id.lower()].id)
    return Licence(str(term), term, known.classification, frozenset(known.flags), frozenset())


@cache
def _listed() -> list[Licence]:
    entries = sorted(spdx().licenses.values(), key=lambda entry: entry.deprecated)
    return [_licence(Term(entry.id)) for entry in entries]


@lru_cache(maxsize=1024)
def _covered(entry: Selection) -> list[Licence]:
    return [
        one
        for one in _listed()
        if one.classification in entry.classes or one.flags & entry.flags or entry.has_pattern_for(one.term)
    ]


def _samples(entry: Selection, base: Tiers) -> Iterator[Licence]:
    """Licences that the entry may cover: listed ones, the forms that the base names, and vendors' with each flag."""
    named = sorted(base.warn.licenses | base.deny.licenses, key=str)
    if entry.licenses:
        [term] = entry.licenses
        found = [_licence(one) for one in (term, *named) if one.id == term.id]
        found += _covered(Selection(patterns=(f"{term.id}*",)))
    else:
        vendors = [one.replace("*", "any") for one in (*entry.patterns, *base.warn.patterns, *base.deny.patterns)]
        vendors = ["LicenseRef-any", *(one for one in vendors if one.lower().startswith("licenseref-"))]
        found = [*_covered(entry), *map(_licence, (*named, *map(Term, vendors)))]
    yield from found
    for one in found:
        if one.term and canonical(one.term).is_reference:
            yield from (one._replace(name=f"{one.name} with {flag}", flags=frozenset({flag})) for flag in FLAGS)


def _entries(tier: Selection) -> Iterator[tuple[str, Selection]]:
    yield from (("licenses", Selection(licenses=frozenset({one}))) for one in sorted(tier.licenses, key=str))
    yield from (("licenses", Selection(patterns=(one,))) for one in tier.patterns)
    yield from (("flags", Selection(flags=frozenset({one}))) for one in sorted(tier.flags))
    yield from (("classes", Selection(classes=frozenset({one}))) for one in sorted(tier.classes))


def _check_word(key: str, word: OnUnknown | None, base: OnUnknown, where: str = "") -> None:
    if word and TIERS.index(word) < TIERS.index(base):
        raise _loosens(f'{key} = "{word}"', f'has "{base}"{where}')


def check_rules(rules: Rules, floor: Policy, budget: Budget, apart: Rules | None = None, where: str = "") -> None:
    """`apart` is the `[development]` table that some of the rules come from."""
    _check_word("development." * bool(apart and apart.unknown) + "unknown", rules.unknown, floor.unknown, where)
    base = floor.tiers
    named = sum(len(tier.licenses) for tier in (*base, rules.tiers.deny))
    patterns = sum(len(tier.patterns) for tier in (*base, rules.tiers.deny))
    for name in ("allow", "warn"):
        prefix = "development." * bool(apart and name in apart.given)
        for kind, entry in _entries(getattr(rules.tiers, name) - getattr(base, name)):
            budget.spend(len(_listed()) + named + patterns)
            tried = base.under(Tiers(_NONE, _NONE, rules.tiers.deny)._replace(**{name: entry}))
            for licence in _samples(entry, base):
                budget.spend(5 + patterns)
                if (level := base.rate(licence).level) > tried.rate(licence).level:
                    cause = f"{'fails' if level == Level.DENY else 'warns of'} {licence.name}{where}"
                    raise _loosens(
                        f"{prefix}{name}.{kind}", cause, "Remove what covers that, or have the base changed."
                    )


def _is_within(pattern: str, wider: str) -> bool:
    """Only where it is plain: the same pattern, or one that begins as `Acme.*` does."""
    (ecosystem, name), (limit, wide) = split(pattern), split(wider)
    is_prefix = re.fullmatch(r"[^*?[]*\*", wide) and fold(name).startswith(fold(wide[:-1]))
    return limit in (None, ecosystem) and bool(is_prefix or fold(name) == fold(wide))


def _check_waiver(key: str, waiver: Waiver, permit: Permit) -> None:
    if not permit.exceptions:
        raise _loosens(key, "permits no exceptions", "Have it added to the base.")
    if not permit.wildcards and re.search(r"[*?[]", re.sub(r"\[[*?[]\]", "", split(waiver.package)[1])):
        raise _loosens(f"package of {key}", "permits no wildcards", "Name each package.")
    for field in (*permit.require, *["approver"] * bool(permit.approvers)):
        if getattr(waiver, field) in (None, "*"):
            raise _loosens(key, f"requires the key {field}", "Add it.")
    if permit.approvers and fold(waiver.approver or "") not in map(fold, permit.approvers):
        raise _loosens(f"approver of {key}", f"permits only {', '.join(permit.approvers)[:300]}", "Ask one of them.")


def permitted(layer: Layer, locked: list[Policy]) -> tuple[Waiver, ...]:
    """Checks all but the rules on licences, and returns the file's exceptions, each with its longest term."""
    permits = [(base, base.lock) for base in locked if base.lock]
    for base, permit in permits:
        _check_word("unread", layer.unread, base.unread)
        _check_word("unrestored", layer.unrestored, base.unrestored)
        # A private name is not given the public verdict, which may be the one that fails.
        for key in ("ignore", "private"):
            for pattern in getattr(layer, key):
                if not any(_is_within(pattern, wider) for wider in (*getattr(base, key), *getattr(permit, key))):
                    raise _loosens(f"{pattern!r} in {key}", f"has it neither in {key} nor in permit.{key}")
        for number, waiver in enumerate(layer.exceptions, 1):
            _check_waiver(f"exception {number}", waiver, permit)
    days = min((permit.max_days for _, permit in permits if permit.max_days), default=None)
    return tuple(replace(waiver, max_days=days) for waiver in layer.exceptions) if days else layer.exceptions
