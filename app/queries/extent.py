"""How much of a registry, and of one package, the index is known to hold."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from licensestream.queries import rows
from licensestream.queries.changes import Relicensing
from licensestream.runtime.postgres import Database
from licensestream.schema.cursors import LIVE_CURSOR
from licensestream.schema.identity.ecosystems import NUGET, PackageKey, ecosystem_of
from licensestream.schema.timestamps import BEGINNING, to_datetime

_FRESH = timedelta(minutes=5)
_DAWN = to_datetime(BEGINNING)

# A producer that has nothing left to read vouches for the time since the catalog's last commit too.
_SPANS = """
SELECT record ->> 'start', record ->> 'position', CASE WHEN name = %s THEN (
    SELECT max(checked_at) FROM runs
    WHERE stage = 'produce-nuget' AND status <> 'failed' AND done >= total AND watermark = record ->> 'position'
) END, EXISTS (SELECT FROM lags WHERE seconds > 60)
FROM cursors WHERE record ->> 'kind' = 'catalog' ORDER BY 1
"""
_EVIDENCE = """
SELECT package, h.fetched_at, t.versions,
       CASE WHEN t.error IS NULL AND t.retry_at IS NULL THEN t.checked_at ELSE t.since END,
       CASE WHEN t.versions IS NOT NULL THEN ARRAY(SELECT version FROM versions v WHERE v.package = t.package) END
FROM unnest(%s::text[]) asked (package) LEFT JOIN histories h USING (package) LEFT JOIN tracked t USING (package)
"""


def _minute(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _is_fresh(moment: datetime | None) -> bool:
    return moment is not None and datetime.now(UTC) - moment < _FRESH


@dataclass(frozen=True)
class Coverage:
    """The stretches of NuGet's catalog that were read, earliest first."""

    spans: Sequence[tuple[datetime, datetime]]
    lagging: bool
    """Whether some of what was read has yet to reach Postgres."""

    def carried(self, whole_at: datetime | None) -> datetime | None:
        """Until when a package is whole, if it was so at `whole_at` or the catalog was read from its start."""
        for start, end in () if self.lagging else self.spans:
            if start <= (whole_at or _DAWN) < end:
                whole_at = end
        return whole_at

    @property
    def is_whole(self) -> bool:
        return _is_fresh(self.carried(None))

    def caveat(self, ecosystems: rows.Ecosystems) -> str:
        """Why figures on these ecosystems are not their registries'. Empty if they are."""
        said = []
        if NUGET.name in ecosystems and not self.is_whole:
            read = " and ".join(
                f"from {'its start' if start == _DAWN else _minute(start)} to {_minute(end)}"
                for start, end in self.spans
            )
            held = f"what its catalog listed {read}, and what was looked up" if read else "only what was looked up"
            late = " Some of that is still on its way in." if read and self.lagging else ""
            said.append(f"Of NuGet, the index holds {held}.{late}")
        if others := [ecosystem_of(name).registry for name in ecosystems if name != NUGET.name]:
            names = " and ".join(filter(None, (", ".join(others[:-1]), others[-1])))
            said.append(f"Of {names}, it holds what was looked up or followed.")
        return " ".join(said if len(said) > 1 else [one.replace(", it holds", ", the index holds") for one in said])


def coverage(db: Database) -> Coverage:
    spans: list[tuple[datetime, datetime]] = []
    found = db.execute(_SPANS, [LIVE_CURSOR]).fetchall()
    for first, position, idle_at, _ in found:
        start, end = to_datetime(first), max(to_datetime(position), idle_at or _DAWN)
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        elif start < end:
            spans.append((start, end))
    return Coverage(spans, lagging=any(row[-1] for row in found))


@dataclass(frozen=True)
class Extent:
    """Of one package."""

    as_of: datetime | None = None
    """The index has every version that existed then, but for the `missing`. None if nothing is known."""
    missing: Collection[bytes] = ()
    """The sort keys of versions that the registry listed, and the index lacks."""

    @property
    def was_whole(self) -> bool:
        return self.as_of is not None and not self.missing

    @property
    def is_whole(self) -> bool:
        return self.was_whole and _is_fresh(self.as_of)

    def are_neighbours(self, before: bytes, after: bytes, uploaded: datetime | None) -> bool:
        """Whether no version that the index lacks lay between the two, when the later one was `uploaded`."""
        covered = _is_fresh(self.as_of) or bool(self.as_of and uploaded and uploaded <= self.as_of)
        return covered and not any(before < one < after for one in self.missing)


def extents(db: Database, packages: Iterable[PackageKey]) -> dict[PackageKey, Extent]:
    catalog, found = coverage(db), {}
    evidence = db.execute(_EVIDENCE, [list({one.stored for one in packages})]).fetchall()
    for stored, fetched_at, listed, checked_at, held in evidence:
        package = PackageKey.of_stored(stored)
        ecosystem = ecosystem_of(package.ecosystem)
        if ecosystem.has_catalog:
            found[package] = Extent(catalog.carried(fetched_at))
        elif listed is None:
            found[package] = Extent(fetched_at)
        else:
            missing = set(map(ecosystem.sort_key, set(listed) - set(held))) - set(map(ecosystem.sort_key, held))
            found[package] = Extent(max(checked_at, fetched_at or checked_at), missing)
    return found


def inexact(db: Database, changes: Sequence[Relicensing]) -> set[str]:
    """The ids of those that may have happened in an earlier version, which the index lacks."""
    known = extents(db, (one.after.wanted.key for one in changes))
    return {
        one.id
        for one in changes
        for before, after in [(one.before.wanted, one.after.wanted)]
        if not known[after.key].are_neighbours(before.order, after.order, one.published_at)
    }
