"""Which verdicts a change of rules can affect."""

from dataclasses import dataclass
from typing import Literal

from licensestream.licensing.classifier import REVISION, changed_lookups
from licensestream.runtime.kafka.rules import RulesLog
from licensestream.schema.rules import Override, SpdxList
from licensestream.schema.verdicts import Generation


@dataclass(frozen=True)
class Scope:
    """docs/architecture.md explains the kinds."""

    kind: Literal["packages", "matches", "differing", "all"]
    packages: tuple[str, ...] = ()
    """As they are stored."""
    keys: tuple[int, ...] = ()
    """Of the lookups that have another answer now."""
    terms: tuple[str, ...] = ()
    """Those of the licence database that have another verdict now."""


def scope_since(log: RulesLog, generation: Generation, spdx: SpdxList | None) -> Scope:
    """What may have another verdict now than under `generation`, or under any in between. `spdx` was its list."""
    rules = log.since(generation.rules_offset) if generation.revision == REVISION else None
    if rules is not None and not any(isinstance(rule, SpdxList) for rule in rules):
        spdx = log.rules.spdx
    if rules is None or spdx is None:
        return Scope("differing")
    packages = {key.stored for rule in rules if isinstance(rule, Override) and (key := rule.package_key)}
    keys = changed_lookups(spdx, rules)
    return Scope("matches" if keys else "packages", tuple(sorted(packages)), tuple(sorted(keys)))
