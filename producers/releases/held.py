"""What the index holds of some packages, so that only the rest is fetched."""

from collections.abc import Iterable
from typing import NamedTuple

from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.timestamps import from_ticks
from licensestream.schema.verdicts import FETCH_PENDING

_HELD = f"""
SELECT package, version_order, version, listed, deleted, live, '{FETCH_PENDING}' = ANY(flags), created, verdict_commit
FROM versions WHERE package = ANY(%s) AND documents >= 0
"""


class Held(NamedTuple):
    version: str
    listed: bool
    deleted: bool
    live: bool
    pending: bool
    """Whether its verdict waits for a document."""
    uploaded: str
    fetched_at: str


Holding = dict[bytes, Held]
"""One package's versions, by sort key."""


def holdings(db: Database, packages: Iterable[PackageKey]) -> dict[PackageKey, Holding]:
    """Postgres may trail the topic. What is then fetched twice gives the same row."""
    found: dict[PackageKey, Holding] = {package: {} for package in packages}
    for package, order, *state, created, fetched in db.execute(_HELD, [[one.stored for one in found]]):
        found[PackageKey.of_stored(package)][order] = Held._make([*state, from_ticks(created), from_ticks(fetched)])
    return found
