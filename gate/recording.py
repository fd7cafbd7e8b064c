"""Makes a project's record from its check."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from licensestream.gate.answers import PRIVATE
from licensestream.gate.direct.answers import RoutedAnswers
from licensestream.gate.manifests.dependencies import is_outside
from licensestream.gate.report import CheckedPackage, Report
from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.packages import names
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.projects import Contents, Gap, Use
from licensestream.schema.record import explain
from licensestream.schema.verdicts import Finding


def commit_of(path: Path) -> str | None:
    """None outside a repository, or without git."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(path if path.is_dir() else path.parent), "rev-parse", "HEAD"]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    return None


def _use(entry: CheckedPackage, answers: RoutedAnswers) -> Use:
    is_public, own = answers.origin(entry.purl)
    finding = own and Finding.model_validate(dict(own))
    private = not is_public or PRIVATE in entry.flags
    return Use(purl=entry.purl, scope=entry.scope, direct=entry.direct, private=private, finding=finding)


def _gaps(report: Report, policy: Policy) -> Iterator[Gap]:
    unrestored = {one.path for one in report.files if not one.transitive and policy.unrestored == "deny"}
    for one in report.unresolved:
        ecosystem = ecosystem_of(one.ecosystem) if one.ecosystem else None
        is_foreign = any(is_outside(found.use.node.dependency) for found in one.found)
        yield Gap(
            kind="unresolved" if not one.is_file else "unrestored" if one.name in unrestored else "file",
            name=one.name,
            requested=one.requested,
            ecosystem=one.ecosystem,
            scope=one.scope,
            private=is_foreign or any(names(pattern, ecosystem, one.name) for pattern in policy.private),
        )
    yield from (Gap(kind="unread", name=one.path) for one in report.unread)


def contents_of(
    report: Report, policy: Policy, answers: RoutedAnswers, owner: str | None, commit: str | None
) -> Contents:
    try:
        uses, gaps = tuple(_use(entry, answers) for entry in report.packages), tuple(_gaps(report, policy))
        return Contents(owner=owner, commit=commit, policy=policy.texts, packages=uses, gaps=gaps)
    except ValidationError as error:
        raise Refused(f"The project cannot be recorded: {explain(error)}.") from None
