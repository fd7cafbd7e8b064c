"""Verdicts as the tables hold them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import INDEXED, NUGET, PackageKey, ecosystem_of
from licensestream.schema.identity.nuget import version_key
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.verdicts import Verdict

_FIELDS = (
    "name", "version", "classification", "license", "signal", "reasoning", "flags", "unknown_reason", "evidence",
    "listed", "deleted", "package",
)  # fmt: skip
WIDTH = len(_FIELDS)

Choice = Literal["nuget", "npm", "pypi", "maven", "all"]
Ecosystems = Collection[str]
CATALOG: Ecosystems = (NUGET.name,)
EVERY: Ecosystems = tuple(one.name for one in INDEXED)

_CHOSEN = """FROM versions WHERE NOT deleted AND (%(names)s::text[] = '{}' OR package = ANY(%(names)s))
             AND (%(reasons)s::text[] = '{}' OR unknown_reason = ANY(%(reasons)s))"""


def ecosystems(choice: str | None) -> Ecosystems:
    """What `--ecosystem` names. Without it, a listing is NuGet's."""
    return EVERY if choice == "all" else (choice,) if choice else CATALOG


def columns(table: str = "v") -> str:
    """The columns of `versions` that `verdict` reads."""
    return ", ".join(f"{table}.{field}" for field in _FIELDS)


def verdict(row: Sequence[Any]) -> Verdict:
    """From a row that begins with `columns`."""
    fields = dict(zip(_FIELDS, row, strict=False))
    ecosystem = ecosystem_of(PackageKey.of_stored(fields["package"]).ecosystem)
    return Verdict.model_validate(fields | {"purl": ecosystem.purl(row[0], row[1]), "ecosystem": ecosystem.name})


def _orders(db: Database, asked: Sequence[Wanted]) -> list[bytes | None]:
    """None leaves the latest to `packages`, which has the highest version, as NuGet has it."""
    held: dict[str, list[tuple[str, bool]]] = {}
    if open_ended := [one.key.stored for one in asked if not one.version and not one.ecosystem.has_catalog]:
        query = "SELECT package, version, listed FROM versions WHERE package = ANY(%s) AND NOT deleted"
        for package, version, listed in db.execute(query, [open_ended]):
            held.setdefault(package, []).append((version, listed))
    versions = (one.version or one.ecosystem.latest(held.get(one.key.stored, ())) for one in asked)
    return [one.ecosystem.sort_key(version) if version else None for one, version in zip(asked, versions, strict=True)]


def find_rows(db: Database, wanted: Iterable[Wanted], select: str) -> dict[Wanted, tuple[Any, ...]]:
    """The `select` columns of `versions v`, for those versions that are indexed."""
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
        [[one.key.stored for one in asked], _orders(db, asked)],
    ).fetchall()
    return {asked[row[0] - 1]: row[1:] for row in rows}


def find(db: Database, wanted: Iterable[Wanted]) -> dict[Wanted, Verdict]:
    return {one: verdict(row) for one, row in find_rows(db, wanted, columns()).items()}


def versions_of(db: Database, packages: Iterable[PackageKey]) -> list[Verdict]:
    """Those of each package, lowest first."""
    rows = db.execute(
        f"""
        SELECT held.* FROM unnest(%s::text[]) asked (package),
        LATERAL (SELECT {columns()} FROM versions v WHERE v.package = asked.package ORDER BY version_order) held
        """,
        [[package.stored for package in packages]],
    )
    return [verdict(row) for row in rows.fetchall()]


def listed_states(db: Database, packages: Iterable[PackageKey]) -> dict[str, bool]:
    """By `version_key`: the indexed versions of these NuGet packages, and whether each is listed."""
    query = "SELECT package, version, listed FROM versions WHERE package = ANY(%s)"
    found = db.execute(query, [[package.name for package in packages]])
    return {version_key(package, version): listed for package, version, listed in found}


def unindexed(db: Database, packages: Sequence[PackageKey]) -> list[PackageKey]:
    found = db.execute("SELECT package FROM packages WHERE package = ANY(%s)", [[one.stored for one in packages]])
    known = {PackageKey.of_stored(package) for (package,) in found}
    return [package for package in packages if package not in known]


def _choice(packages: Sequence[PackageKey], reasons: Sequence[str]) -> dict[str, list[str]]:
    """An empty list narrows nothing."""
    return {"names": [package.stored for package in packages], "reasons": list(reasons)}


def chosen_releases(db: Database, packages: Sequence[PackageKey], reasons: Sequence[str]) -> list[Wanted]:
    """The versions of npm, PyPI and Maven that are of these packages and unknown for these reasons."""
    query = f"SELECT ecosystem_of(package), name, version {_CHOSEN} AND package >= 'A' AND package < '[' ORDER BY 1, 2"
    return [Wanted(ecosystem_of(kind), *rest) for kind, *rest in db.execute(query, _choice(packages, reasons))]


@contextmanager
def event_places(
    db: Database, packages: Sequence[PackageKey], reasons: Sequence[str]
) -> Iterator[tuple[int, Iterable[tuple[int, int]]]]:
    """How many NuGet versions are of these packages and unknown for these reasons, and their events' sorted places."""
    chosen, values = f"{_CHOSEN} AND ecosystem_of(package) = 'nuget'", _choice(packages, reasons)
    [(count,)] = db.execute(f"SELECT count(*) {chosen}", values)
    with db.cursor("places", withhold=True) as places:
        yield count, places.execute(f"SELECT source_partition, source_offset {chosen} ORDER BY 1, 2", values)
