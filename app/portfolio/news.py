"""Finds the alerts that are due. Each is held against those already announced, so finding one twice is harmless."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from licensestream.portfolio.standings import Judged
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Change
from licensestream.schema.projects import Affected, Alert, Notable
from licensestream.schema.timestamps import now

MAX_ENTRIES = 50
NOTICE = timedelta(days=14)

# A project that is first recorded long after a relicensing is told of it by `check`, not by an alert.
_USERS = """
FROM used d JOIN uses u ON u.used = d.id JOIN projects p ON p.id = u.project
WHERE d.package = r.package AND NOT d.private AND coalesce(d.version_order < r.after_order, true)
"""
_RELICENSINGS = f"""
SELECT r.record, told.record FROM relicensings r LEFT JOIN LATERAL (
    SELECT * FROM alerts a WHERE a.id = r.id ORDER BY revision DESC LIMIT 1
) told ON true
WHERE r.live AND r.package IN (SELECT package FROM used) AND CASE WHEN told.id IS NOT NULL
    THEN r.revision > told.revision AND (NOT r.withdrawn OR told.kind <> 'withdrawal')
    ELSE NOT r.withdrawn AND EXISTS (
        SELECT {_USERS} AND (p.recorded_at <= r.found_at OR r.found_at > now() - interval '7 days')
    ) END
ORDER BY r.found_at LIMIT 100
"""
_AFFECTED = f"""
SELECT p.name, p.owner, p.commit, d.version FROM (VALUES (%s::text, %s::bytea)) r (package, after_order),
LATERAL (SELECT d.*, u.project {_USERS}) d JOIN projects p ON p.id = d.project ORDER BY p.name, d.version_order
"""
_LAST = "SELECT DISTINCT ON (id) id, revision, kind FROM alerts WHERE id = ANY(%s) ORDER BY id, revision DESC"


def _gist(change: Change | None) -> object:
    if change is None:
        return None
    sides = ((side.classification, side.license) for side in (change.before, change.after))
    return change.kind, change.before.version, *sides


def _affected(db: Database, change: Change) -> tuple[Affected, ...]:
    versions: dict[tuple[str, str, str], dict[str | None, None]] = defaultdict(dict)
    for name, owner, commit, version in db.execute(
        _AFFECTED, [change.after.wanted.key.stored, change.after.wanted.order]
    ):
        versions[name, owner, commit][version] = None
    return tuple(
        Affected(project=name, owner=owner, commit=commit, versions=tuple(held))
        for (name, owner, commit), held in versions.items()
    )


def of_relicensings(db: Database) -> Iterator[Alert]:
    for record, earlier in db.execute(_RELICENSINGS).fetchall():
        change, told = Change.model_validate(record), earlier and Alert.model_validate(earlier)
        is_withdrawal = change.kind == "withdrawal"
        projects = told.projects if is_withdrawal else _affected(db, change)
        yield Alert(
            id=change.id,
            revision=change.revision,
            kind="withdrawal" if is_withdrawal else "relicensing",
            at=now(),
            quiet=not projects or bool(told and _gist(told.change) == _gist(change)),
            is_update=bool(told) and told.kind == "relicensing",
            projects=projects,
            change=change,
        )


def _about(one: Judged, entries: Sequence[Notable], **fields: object) -> Alert:
    listed = {"projects": (one.project,), "entries": entries[:MAX_ENTRIES], "total": len(entries)}
    return Alert.model_validate(fields | listed | {"at": now()})


def of_projects(db: Database, judged: Sequence[Judged], day: date) -> Iterator[Alert]:
    """A project's first outcome is no news to whoever recorded it, and nor is a recovery."""
    ending: dict[str, tuple[Judged, list[Notable]]] = {}
    for one in judged:
        for entry in one.entries:
            if entry.outcome == "excepted" and entry.expires and entry.expires - day <= NOTICE:
                ending.setdefault(f"exception:{one.project.project}:{entry.expires}", (one, []))[1].append(entry)
    outcomes = {f"outcome:{one.project.project}": one for one in judged}
    last = {key: rest for key, *rest in db.execute(_LAST, [[*outcomes, *ending]])}
    for key, one in outcomes.items():
        revision, was = last.get(key, (0, None))
        if (kind := "failing" if one.failures else "passing") != was:
            yield _about(one, one.failures, id=key, revision=revision + 1, kind=kind, quiet=was != "passing")
    for key, (one, entries) in ending.items():
        if key not in last:
            yield _about(one, entries, id=key, revision=1, kind="exception_ending", expires=entries[0].expires)
