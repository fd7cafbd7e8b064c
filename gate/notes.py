"""What a report says beside its entries. Notes of one kind make one line, from however many files."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta

from licensestream.gate.manifests.manifest import Manifest, Note
from licensestream.gate.report import IdleException, counted
from licensestream.licensing.policy.decisions import Decision, Policy

_EXPIRY_NOTICE = timedelta(days=14)


def _some(names: Iterable[str], most: int) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if distinct[most:] else "")


def lacks_transitive(manifest: Manifest) -> str:
    cures = {
        "dotnet-list": "list with --include-transitive",
        "paket.dependencies": "run `paket install`",
        "program": "restore it with RestorePackagesWithLockFile, and check that lock file",
        "script": "refer to its packages from a project too",
        "package.json": "keep a lock file beside it, as `npm install` writes",
        "pyproject.toml": "keep a lock file beside it, as `uv lock` or `poetry lock` writes",
        "setup.py": "keep a file from `pip-compile` beside it",
        "setup.cfg": "keep a file from `pip-compile` beside it",
        "Pipfile": "run `pipenv lock`",
        "pom.xml": "run `mvn compile dependency:tree -DoutputFile=dependency-tree.txt` and check the folder",
        "build.gradle": "turn on dependency locking, and run `gradle dependencies --write-locks`",
    }
    if manifest.format == "requirements":
        return "Nothing shows that it lists transitive packages. To be sure of them, compile it with `pip-compile`."
    if manifest.format == "gradle.lockfile":
        return "It locks no runtime classpath, so it may lack packages that ship. Lock every configuration."
    cure = cures.get(manifest.format, "run `dotnet restore` and check the folder")
    return f"It lists no transitive packages. To cover them, {cure}."


def _leads_on(manifest: Manifest) -> bool:
    """Whether it is usual for it to have no entries of its own."""
    if manifest.declared:
        return not manifest.lock or bool(manifest.leads_to or manifest.declared.asks or manifest.notes)
    return bool(manifest.project or manifest.owner or manifest.format.startswith("paket."))


def _of_file(manifest: Manifest) -> Iterator[Note]:
    yield from manifest.notes
    if not manifest.transitive:
        yield Note(lacks_transitive(manifest))
    elif not manifest.nodes and not _leads_on(manifest):
        yield Note("It lists no packages.")


def file_notes(manifests: Iterable[Manifest]) -> list[str]:
    kinds: dict[str, tuple[list[str], list[str]]] = {}
    for manifest in manifests:
        for text, names in _of_file(manifest):
            paths, all_names = kinds.setdefault(text, ([], []))
            paths.append(manifest.path)
            all_names.extend(names)
    return [
        f"{_some(paths, 3)}: {text}" + (f": {_some(names, 5)}." if names else "")
        for text, (paths, names) in kinds.items()
    ]


def ending_notes(policy: Policy, decisions: Sequence[Decision], day: date) -> list[str]:
    used = {decision.waiver for decision in decisions}
    ending: dict[date, list[str]] = {}
    for waiver in policy.exceptions:
        if waiver in used and day <= waiver.expires <= day + _EXPIRY_NOTICE:
            ending.setdefault(waiver.expires, []).append(waiver.package)
    return [f"The exception for {_some(names, 10)} ends on {last}." for last, names in sorted(ending.items())]


def idle_exceptions(
    policy: Policy, decisions: Sequence[Decision], day: date, *, is_partial: bool
) -> list[IdleException]:
    """A check of only a part cannot tell that an exception is not needed elsewhere."""
    used = {decision.waiver for decision in decisions}
    return [
        IdleException(
            package=waiver.package,
            versions=waiver.versions,
            expires=waiver.expires,
            cause=f"it ended on {waiver.expires}" if waiver.expires < day else "nothing here needs it",
        )
        for waiver in policy.exceptions
        if waiver.expires < day or (waiver not in used and not is_partial and not waiver.inherited)
    ]


def idle_notes(idle: Sequence[IdleException]) -> list[str]:
    by_cause: dict[str, list[str]] = {}
    for one in idle:
        by_cause.setdefault(one.cause, []).append(one.package + (f" {one.versions}" if one.versions != "*" else ""))
    return [f"An exception no longer applies, since {cause}: {_some(names, 20)}." for cause, names in by_cause.items()]


def pending_notes(count: int) -> list[str]:
    if not count:
        return []
    whose = f"A licence document of {counted(count, 'package')} has not been fetched yet"
    return [f"{whose}. Until it is, a package fares no better than one whose licence is unknown. Check again later."]
