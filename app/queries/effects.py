"""What an override of a package would do to the versions in the index."""

from dataclasses import replace
from typing import NamedTuple

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.compare import direction
from licensestream.licensing.spdx.index import bundled_list
from licensestream.queries import rows
from licensestream.queries.changes import ChangeFilter, Relicensing, all_changes
from licensestream.runtime.postgres import Database
from licensestream.schema.rules import Override, Rules
from licensestream.schema.verdicts import Finding, Verdict


class Effect(NamedTuple):
    indexed: int
    changed: int
    """Versions that get another licence or class. Neither count has deleted ones."""
    hidden: list[Relicensing]
    """Those whose two versions would no longer differ, in version order."""


def effect_of(db: Database, rules: Rules, rule: Override) -> Effect:
    """Call it before the rule is published. A narrower override keeps its versions."""
    package, ecosystem = rule.package or "", rule.package_ecosystem
    classifier = Classifier(replace(rules, spdx=rules.spdx or bundled_list()).after([(rules.offset + 1, rule)]))

    def after(verdict: Verdict) -> Finding:
        return classifier.override_for(package, verdict.version, ecosystem) or verdict

    def terms(finding: Finding) -> object:
        return finding.classification, finding.license

    versions = [verdict for verdict in rows.versions_of(db, [ecosystem.key(package)]) if not verdict.deleted]
    standing = all_changes(db, ChangeFilter(ecosystem.purl(package)))
    hidden = [change for change in standing if direction(after(change.before), after(change.after)) is None]
    return Effect(
        len(versions),
        sum(terms(after(verdict)) != terms(verdict) for verdict in versions),
        sorted(hidden, key=lambda change: change.after.wanted.order),
    )
