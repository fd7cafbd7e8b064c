"""Which verdict stands where a version has more than one."""

from collections.abc import Sequence

from licensestream.gate.answers import NOT_INDEXED
from licensestream.schema.verdicts import FETCH_PENDING, Verdict


def strictness(verdict: Verdict) -> tuple[bool, int, int]:
    """A source that did not answer comes first, since it may hold anything."""
    rank = ("open_source", "unknown", "proprietary").index(verdict.classification)
    return NOT_INDEXED in verdict.flags, rank, len(verdict.flags)


def joined(strictest: Verdict, every: Sequence[Verdict]) -> Verdict:
    """A policy can tell two licences of one class apart, so it must allow both."""
    alike = [strictest, *(one for one in every if one.classification == strictest.classification and one.license)]
    flags = {flag for one in alike for flag in one.flags} | {
        FETCH_PENDING for one in every if FETCH_PENDING in one.flags
    }
    update: dict[str, object] = {} if flags == set(strictest.flags) else {"flags": tuple(sorted(flags))}
    licences = list(dict.fromkeys(one.license for one in alike if one.license))
    if others := [one for one in licences if one != strictest.license]:
        update["license"] = " AND ".join(f"({one})" if " OR " in one else one for one in licences)
        update["reasoning"] = f"{strictest.reasoning} Another of its sources has it under {', '.join(others)}."
    return strictest.model_copy(update=update) if update else strictest


def contradicts(restored: Verdict, indexed: Verdict) -> bool:
    """Whether a restored package is not what the index describes. Only what they declare can show that."""
    if indexed.signal == "override" or restored.unknown_reason in ("fetch_failed", "bad_expression"):
        return False
    if indexed.signal == "expression" and restored.signal != "expression":
        return True
    declares = restored.signal == "expression" or bool(
        restored.evidence and restored.evidence.origin == "declared_file"
    )
    terms = (restored.classification, restored.license)
    return declares and restored.classification != "unknown" and terms != (indexed.classification, indexed.license)
