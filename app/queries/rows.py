"""Verdicts as the catalog's tables hold them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import NUGET, PackageKey
from licensestream.schema.identity.nuget import nuget_purl, version_key, version_order
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.verdicts import Verdict

_FIELDS = (
    "name", "version", "classification", "license", "signal", "reasoning", "flags", "unknown_reason", "evidence",
    "listed", "deleted",
)  # fmt: skip
WIDTH = len(_FIELDS)


def columns(table: str = "v") -> str:
    """The columns of `versions` that `verdict` reads."""
    return ", ".join(f"{table}.{field}" for field in _FIELDS)


def verdict(row: Sequence[Any]) -> Verdict:
    """From a row that begins with `columns`."""
    return Verdict.model_validate(dict(zip(_FIELDS, row, strict=False), purl=nuget_purl(row[0], row[1])))


def find_rows(db: Database, wanted: Iterable[Wanted], select: str) -> dict[Wanted, tuple[Any, ...]]:
    """The `select` columns of `versions v`, for those NuGet versions that are indexed."""
    asked = list(wanted)
    if not asked:
        return {}
    # LIMIT keeps the planner to one index probe for each purl, whatever its statistics say.
    rows = db.execute(
        f"""
        SELECT w.number, found.*
        FROM unnest(%b::text[], %b::bytea[]) WITH ORDINALITY w (package, version_order, number),
        LATERAL (
            SELECT {select} FROM versions v
            WHERE v.package = w.package AND v.version_order = coalesce(
                w.version_order, (SELECT p.version_order FROM packages p WHERE p.package = w.package))
            LIMIT 1
        ) found
        """,
        [[one.key.name for one in asked], [version_order(one.version) if one.version else None for one in asked]],
    ).fetchall()
    return {asked[row[0] - 1]: row[1:] for row in rows}


def find(db: Database, wanted: Iterable[Wanted]) -> dict[Wanted, Verdict]:
    return {one: verdict(row) for one, row in find_rows(db, wanted, columns()).items()}


def versions_of(db: Database, packages: Iterable[PackageKey]) -> list[Verdict]:
    """Those of each NuGet package, lowest first."""
    rows = db.execute(
        f"""
        SELECT held.* FROM unnest(%s::text[]) asked (package),
        LATERAL (SELECT {columns()} FROM versions v WHERE v.package = asked.package ORDER BY version_order) held
        """,
        [[package.name for package in packages]],
    )
    return [verdict(row) for row in rows.fetchall()]


def listed_states(db: Database, packages: Iterable[PackageKey]) -> dict[str, bool]:
    """By `version_key`: the indexed versions of these packages, and whether each is listed."""
    query = "SELECT package, version, listed FROM versions WHERE package = ANY(%s)"
    found = db.execute(query, [[package.name for package in packages]])
    return {version_key(package, version): listed for package, version, listed in found}


def unindexed(db: Database, packages: Sequence[PackageKey]) -> list[PackageKey]:
    found = db.execute("SELECT package FROM packages WHERE package = ANY(%s)", [[one.name for one in packages]])
    known = {NUGET.key(package) for (package,) in found}
    return [package for package in packages if package not in known]


@contextmanager
def event_places(
    db: Database, packages: Sequence[PackageKey], reasons: Sequence[str]
) -> Iterator[tuple[int, Iterable[tuple[int, int]]]]:
    """How many versions are of these packages and unknown for these reasons, and their events' sorted places.

    An empty list narrows nothing.
    """
    chosen = """FROM versions WHERE NOT deleted AND (%(names)s::text[] = '{}' OR package = ANY(%(names)s))
                AND (%(reasons)s::text[] = '{}' OR unknown_reason = ANY(%(reasons)s))"""
    values = {"names": [package.name for package in packages], "reasons": list(reasons)}
    [(count,)] = db.execute(f"SELECT count(*) {chosen}", values)
    with db.cursor("places", withhold=True) as places:
        yield count, places.execute(f"SELECT source_partition, source_offset {chosen} ORDER BY 1, 2", values)
