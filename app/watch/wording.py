"""Words an alert as plain lines. Long lists are cut, and say so."""

import shlex
from collections.abc import Sequence

from licensestream.gate.manifests.dependencies import printable
from licensestream.schema.changes import Change
from licensestream.schema.projects import Affected, Alert, Notable
from licensestream.schema.verdicts import Verdict

MOST_LISTED = 25
_MOST_VERSIONS = 10


def terms(verdict: Verdict) -> str:
    kind = verdict.classification.replace("_", " ")
    return f"{printable(verdict.license, 200)} ({kind})" if verdict.license else f"{kind} terms"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def _versions(versions: Sequence[str | None]) -> str:
    shown = ", ".join(printable(one or "an unpinned version", 60) for one in versions[:_MOST_VERSIONS])
    return f"{shown} and {len(versions) - _MOST_VERSIONS} more" if versions[_MOST_VERSIONS:] else shown


def _project(one: Affected) -> str:
    return f"{one.project} (owner: {one.owner})" if one.owner else one.project


def _entry(one: Notable) -> str:
    package = printable(f"{one.name} {one.version}", 200)
    return f"- {package}{f' ({printable(one.license, 100)})' if one.license else ''}: {printable(one.why, 300)}"


def _headline(change: Change, is_update: bool) -> str:
    release = printable(f"{change.after.wanted.label} {change.after.version}", 400)
    if change.kind == "withdrawal":
        counted_as = "an unconfirmed relicensing" if change.unconfirmed else "a relicensing"
        return f"Withdrawn: {release} no longer counts as {counted_as}."
    claim = "may be relicensed (unconfirmed)" if change.unconfirmed else f"is relicensed ({change.direction})"
    return f"{'Update: ' * is_update}{release} {claim}: from {terms(change.before)} to {terms(change.after)}."


def _remark(change: Change) -> str:
    if change.kind == "withdrawal":
        return "A version in between, new evidence or new rules changed the comparison."
    under = "known to be under" if change.unconfirmed or change.across_unknown else "under"
    return f"The last version {under} the old terms is {change.before.version}."


def lines_of_change(change: Change, versions: Sequence[str | None], is_update: bool) -> list[str]:
    """For the user of some manifests, who has these `versions`."""
    lines = [_headline(change, is_update), _remark(change)]
    if change.kind != "withdrawal":
        lines[1:] = [f"You use {_versions(versions)}. {lines[1]}", change.after.reasoning]
    return [printable(line, 1000) for line in lines]


def _of_relicensing(alert: Alert, change: Change, most: int) -> list[str]:
    stands, rest = change.kind != "withdrawal", len(alert.projects) - most
    command = f"licensestream who-uses {shlex.quote(change.after.purl.rpartition('@')[0])}"
    verb = "uses an older version" if stands else "was named", "use an older version" if stands else "were named"
    return [
        _headline(change, alert.is_update),
        _remark(change),
        *[change.after.reasoning] * stands,
        _count(len(alert.projects), f"project {verb[0]}:", f"projects {verb[1]}:"),
        *(f"- {_project(one)}: {_versions(one.versions)}" for one in alert.projects[:most]),
        *[f"And {rest:,} more. To see them: {command}"] * (rest > 0),
    ]


def _of_project(alert: Alert, most: int) -> list[str]:
    [project], shown = alert.projects, alert.entries[:most]
    name, rest = _project(project), alert.total - len(shown)
    if alert.kind == "exception_ending":
        packages = _count(alert.total, "package", "packages")
        headline = f"{name}: {alert.expires} is the last day of the exception for {packages}."
    elif alert.kind == "failing":
        headline = f"{name} now fails its policy: {_count(alert.total, 'entry is', 'entries are')} not allowed."
    else:
        headline = f"{name} passes its policy."
    return [
        headline,
        *map(_entry, shown),
        *[f"And {rest:,} more. The project's page lists them."] * (rest > 0),
        *[f"As recorded at commit {project.commit}."] * bool(project.commit),
    ]


def lines_of(alert: Alert, most: int = MOST_LISTED) -> list[str]:
    """The first is a headline. At most `most` projects or packages are listed."""
    lines = _of_relicensing(alert, alert.change, most) if alert.change else _of_project(alert, most)
    return [printable(line, 1000) for line in lines]
