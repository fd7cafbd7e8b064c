"""What a registry need not be asked, because it has just answered or the catalog producer is keeping up with it."""

from collections.abc import Collection, Sequence

from licensestream.runtime.postgres import Database
from licensestream.schema.cursors import LIVE_CURSOR
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.timestamps import BEGINNING

_FRESH = "checked_at > now() - interval '5 minutes'"
_ASKED = "unnest(%s::text[], %s::text[]) WITH ORDINALITY asked (package, scope, number)"


def _version(wanted: Wanted) -> str:
    return wanted.ecosystem.fold_version(wanted.version) if wanted.version else ""


def _absent_keys(wanted: Collection[Wanted]) -> list[list[str]]:
    return [[one.key.stored for one in wanted], [_version(one) for one in wanted]]


def _listing_keys(wanted: Collection[Wanted], every: bool) -> list[list[str]]:
    scopes = ["all" if every else _version(one) or "latest" for one in wanted]
    return [[one.key.stored for one in wanted], scopes]


def absent(db: Database, wanted: Sequence[Wanted]) -> set[Wanted]:
    query = f"""
        SELECT number FROM {_ASKED} JOIN not_found n
        ON n.package = asked.package AND n.version IN (asked.scope, '') AND {_FRESH}
        WHERE n.version = asked.scope OR ecosystem_of(n.package) = 'nuget'  -- Maven may lack only the list.
    """
    return {wanted[number - 1] for (number,) in db.execute(query, _absent_keys(wanted))} if wanted else set()


def fetched(db: Database, wanted: Sequence[Wanted], every: bool = False) -> set[Wanted]:
    """With `every`, those whose versions were all fetched."""
    query = f"""
        SELECT number FROM {_ASKED} JOIN listings l
        ON l.package = asked.package AND l.scope IN (asked.scope, 'all') AND {_FRESH}
    """
    return {wanted[number - 1] for (number,) in db.execute(query, _listing_keys(wanted, every))} if wanted else set()


def remember(db: Database, lacking: Collection[Wanted], arrived: Collection[Wanted], every: bool) -> None:
    for table, keys in (("not_found", _absent_keys(lacking)), ("listings", _listing_keys(arrived, every))):
        # The order, and skipping what is locked, keep two writers from a deadlock.
        db.execute(
            f"""
            INSERT INTO {table} SELECT DISTINCT package, scope FROM {_ASKED} ORDER BY 1, 2
            ON CONFLICT ON CONSTRAINT {table}_pkey DO UPDATE SET checked_at = now()
            """,
            keys,
        )
        db.execute(
            f"DELETE FROM {table} WHERE ctid IN (SELECT ctid FROM {table} WHERE NOT {_FRESH} FOR UPDATE SKIP LOCKED)"
        )


def has_whole_catalog(db: Database) -> bool:
    """Whether the producer began at the catalog's first commit and has just reached its last, and nothing lags."""
    query = f"""
        SELECT FROM cursors WHERE name = %s AND record ->> 'start' = %s AND EXISTS (
            SELECT FROM runs WHERE stage = 'produce-nuget' AND status <> 'failed' AND done >= total AND {_FRESH}
        ) AND NOT EXISTS (SELECT FROM lags WHERE seconds > 60)
    """
    return db.execute(query, [LIVE_CURSOR, BEGINNING]).fetchone() is not None


def retries_documents(db: Database) -> bool:
    """Whether the producer has run lately. Nothing else asks again for a document that failed to arrive."""
    query = "SELECT FROM runs WHERE stage = 'produce-nuget' AND heartbeat_at > now() - interval '1 hour' LIMIT 1"
    return db.execute(query).fetchone() is not None
