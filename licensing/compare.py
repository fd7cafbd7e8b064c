"""Whether two findings are different licences, and which is the tighter."""

import re

from licensestream.licensing.reading import COMMERCIAL
from licensestream.licensing.spdx.expressions import BadExpression, Term, evaluate, parse
from licensestream.licensing.texts.licences import usual_id
from licensestream.schema.changes import Direction
from licensestream.schema.verdicts import FETCH_PENDING, Finding

_LIMITS = frozenset({"copyleft", "strong_copyleft", "maintenance_fee", "revenue_limit", "non_commercial"})
_GNU = re.compile(r"([al]?gpl-[0-9.]+)(-only|-or-later)?")
_BARE_GNU = re.compile(r"GPL-[0-9.]++(?![-+])")
_VENDORS = {"ms": "microsoft", "otn": "oracle", "otnla": "oracle", "six": "sixlabors"}
_NAMED_TERMS = re.compile(r"LicenseRef-(?:scancode-)?([a-z0-9]+)[a-z0-9.-]*")


def _term(term: Term) -> str:
    name, later = term.id.lower(), term.or_later
    if gnu := _GNU.fullmatch(name):
        name, later = gnu[1], later or gnu[2] == "-or-later"
    return str(Term(name, later, term.exception and term.exception.lower()))


def _group(operator: str, parts: list[str]) -> str:
    distinct = sorted(set(parts))
    return distinct[0] if len(distinct) == 1 else f"({operator.join(distinct)})"


def _canonical(expression: str) -> str:
    """One spelling for expressions that differ in order, repeats, letter case or a deprecated GNU id."""
    try:
        return evaluate(parse(expression), _term, lambda parts: _group("&", parts), lambda parts: _group("|", parts))
    except BadExpression:
        return expression


def _choices(finding: Finding) -> set[frozenset[str]]:
    """The sets of licences that a user may pick from, or none where they are too many to list."""

    def every(parts: list[set[frozenset[str]]]) -> set[frozenset[str]]:
        choices: set[frozenset[str]] = {frozenset()}
        for part in parts:
            choices = {a | b for a in choices for b in part} if len(choices) * len(part) <= 64 else set()
        return choices

    if not finding.license or len(finding.license) > 1000:
        return set()
    try:
        tree = parse(finding.license)
    except BadExpression:
        return set()
    return evaluate(tree, lambda t: {frozenset({_term(t)})}, every, lambda p: set().union(*p) if all(p) else set())


def _keeps_every_choice(old: set[frozenset[str]], new: set[frozenset[str]]) -> bool:
    return bool(old) and all(any(offered <= choice for offered in new) for choice in old)


def _limits(finding: Finding) -> frozenset[str]:
    return _LIMITS.intersection(finding.flags)


def _is_free(finding: Finding) -> bool:
    return finding.classification == "open_source" or "free_not_osi" in finding.flags


def _vendor(finding: Finding) -> str | None:
    """Whose terms these are, where the classifier named them. A declared or overriding id is taken at its word."""
    named = _NAMED_TERMS.fullmatch(finding.license or "") if finding.signal in ("file", "url") else None
    return _VENDORS.get(named[1], named[1]) if named and not _is_free(finding) else None


def _as_declarable(finding: Finding, other: Finding) -> str:
    """Without what only one of the two could have said: a text, a link or a name rarely tells `-or-later` apart."""
    expression = (finding.license or "").removesuffix(f" OR {COMMERCIAL}")
    if finding.signal == other.signal == "expression" and not _BARE_GNU.search(f"{expression} {other.license}"):
        return expression
    return re.sub(r"(GPL-[0-9.]+)(?:-or-later|\+)", r"\1-only", expression)


def _same_licence(before: Finding, after: Finding) -> bool:
    if before.license != after.license and usual_id(before.license or "?") == usual_id(after.license or "?"):
        return True  # One text with two ids, as PSF-2.0 and Python-2.0.
    if before.classification != after.classification:
        return False
    if not before.license or not after.license:  # One is known by its class and flags alone.
        return _is_free(before) == _is_free(after) and (not _is_free(before) or _limits(before) == _limits(after))
    same_vendor = _vendor(before) is not None and _vendor(before) == _vendor(after)
    if not same_vendor and _canonical(_as_declarable(before, after)) != _canonical(_as_declarable(after, before)):
        return False
    # A fee or limit that a file states is news only beside another file: an expression has no way to state one.
    comparable = before.signal == after.signal == "file" or "maintenance_fee" in after.flags
    return not comparable or _limits(before) == _limits(after)


def direction(before: Finding, after: Finding) -> Direction | None:
    """How the terms changed from one version to the next, or None if this is no relicensing."""
    if before.classification == "unknown" or FETCH_PENDING in before.flags + after.flags:
        return None
    if after.classification == "unknown":
        return "tighter" if _is_free(before) else "different"
    if _same_licence(before, after):
        return None
    if _is_free(before) != _is_free(after):
        return "tighter" if _is_free(before) else "looser"
    if before.classification != after.classification and _limits(before) == _limits(after):
        return "tighter" if before.classification == "open_source" else "looser"
    if _is_free(before) or before.license == after.license or _vendor(before) == (_vendor(after) or ""):
        if _limits(before) < _limits(after):
            return "tighter"
        if _limits(before) > _limits(after):
            return "looser"
    old, new = _choices(before), _choices(after)
    kept, restored = _keeps_every_choice(old, new), _keeps_every_choice(new, old)
    if kept and restored:
        return None if _limits(before) == _limits(after) else "different"
    return "looser" if kept else "tighter" if restored else "different"
