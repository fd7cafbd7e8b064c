"""The `tracked` table. The sink adds its rows, and the tracker notes when it asked and what it heard."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.releases import Tracked
from licensestream.schema.timestamps import to_datetime

_LEASE_SECONDS = 60
"""A package whose tracker died while asking is due again after this long."""

_TAKE = f"""
UPDATE tracked SET checked_at = now(), retry_at = now() + interval '{_LEASE_SECONDS} seconds' WHERE package IN (
    SELECT package FROM tracked
    WHERE ecosystem = %s AND (checked_at < now() - make_interval(secs => %s) OR retry_at <= now())
    ORDER BY checked_at LIMIT %s FOR UPDATE SKIP LOCKED
) RETURNING package, public, versions, validator, tries
"""
_NOTE = """
UPDATE tracked SET validator = %s, tries = %s, retry_at = now() + make_interval(secs => %s), error = %s
WHERE package = %s
"""


class Due(NamedTuple):
    package: PackageKey
    public: bool
    history: list[str] | None
    """`Tracked.versions`."""
    validator: str | None
    tries: int
    """In a row, that left something undone."""


class Heard(NamedTuple):
    package: PackageKey
    validator: str | None = None
    tries: int = 0
    retry_seconds: float | None = None
    """Set if it is to be asked again before its turn."""
    error: str | None = None


class Standing(NamedTuple):
    ecosystem: str
    packages: int
    failing: int
    waited_seconds: float
    """Since the one that has waited longest was asked."""
    error: str | None
    """That of one which is failing."""


def add(db: Database, records: Iterable[Tracked]) -> None:
    rows = [
        (one.package.stored, one.ecosystem, at, one.public, None if one.versions is None else list(one.versions), at)
        for one in records
        for at in [to_datetime(one.since)]
    ]
    db.cursor().executemany("INSERT INTO tracked VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING", rows)


def among(db: Database, packages: Iterable[PackageKey]) -> set[PackageKey]:
    if not (asked := [package.stored for package in packages]):
        return set()
    found = db.execute("SELECT package FROM tracked WHERE package = ANY(%s)", [asked])
    return {PackageKey.of_stored(package) for (package,) in found}


def take(db: Database, ecosystem: str, unchecked_seconds: float, most: int) -> list[Due]:
    """Those that have waited longest. Two trackers never take the same."""
    taken = db.execute(_TAKE, [ecosystem, unchecked_seconds, most])
    return [Due(PackageKey.of_stored(package), *rest) for package, *rest in taken]


def count(db: Database, ecosystem: str) -> int:
    [(found,)] = db.execute("SELECT count(*) FROM tracked WHERE ecosystem = %s", [ecosystem])
    return int(found)


def note(db: Database, answers: Sequence[Heard]) -> None:
    db.cursor().executemany(_NOTE, [(*rest, package.stored) for package, *rest in answers])


def standings(db: Database) -> list[Standing]:
    rows = db.execute(
        "SELECT ecosystem, count(*), count(error), greatest(0, extract(epoch FROM now() - min(checked_at)))::float8, "
        "min(error) FROM tracked GROUP BY 1 ORDER BY 1"
    )
    return [Standing(*row) for row in rows]
