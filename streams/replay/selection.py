"""Finds, in Postgres, the events behind the stored verdicts that a replay bears on."""

from collections.abc import Iterator
from contextlib import suppress
from uuid import uuid4

import psycopg

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.imports import judge_term
from licensestream.runtime.postgres import Database
from licensestream.schema.topics import Topic
from licensestream.streams.replay.scope import Scope

_PAGE = 50_000
_IN_LANE = {Topic.LEAVES: "(package < 'A' OR package >= '[')", Topic.RELEASES: "package >= 'A' AND package < '['"}
_NAMED = "SELECT * FROM versions WHERE package = ANY(%(packages)s)"
_VERSIONS = {
    "packages": _NAMED,
    "matches": f"""{_NAMED} UNION ALL SELECT * FROM versions
        WHERE basis = ANY(ARRAY(SELECT basis FROM bases WHERE keys && %(keys)s::integer[] UNION ALL SELECT 0))""",
    "differing": "SELECT * FROM versions",
}


class Selection:
    """One partition's part of a scope, as it stood when this was made. Postgres sorts it once, and holds it."""

    def __init__(self, db: Database, scope: Scope, source: Topic, partition: int, start: int) -> None:
        self.db = db
        self._page: dict[int, int] = {}
        self._cursor = db.cursor(f"selection_{uuid4().hex}", binary=True, scrollable=False, withhold=True)
        with db.transaction():
            db.execute("SET LOCAL jit = off; SET LOCAL cursor_tuple_fraction = 1")
            if scope.kind != "differing":  # Statistics lag behind a backfill.
                db.execute("SET LOCAL enable_seqscan = off")
            self._cursor.execute(
                f"SELECT source_offset, digest FROM ({_VERSIONS[scope.kind]}) v WHERE {_IN_LANE[source]} "
                "AND source_partition = %(partition)s AND source_offset >= %(start)s ORDER BY 1",
                {"packages": list(scope.packages), "keys": list(scope.keys), "partition": partition, "start": start},
            )

    def close(self) -> None:
        with suppress(psycopg.OperationalError):
            self._cursor.close()

    def pages(self, start: int) -> Iterator[dict[int, int]]:
        """The digest of the stored verdict for each offset, in order. A later call must not start earlier."""
        while self._page or self._turn():
            if page := {offset: digest for offset, digest in self._page.items() if offset >= start}:
                yield page
            self._page = {}

    def _turn(self) -> bool:
        self._page = dict(self._cursor.fetchmany(_PAGE))
        return bool(self._page)


def any_without_basis(db: Database) -> bool:
    return db.execute("SELECT EXISTS (SELECT FROM versions WHERE basis = 0)").fetchone() == (True,)


def differing_terms(db: Database, classifier: Classifier) -> tuple[str, ...]:
    """The terms of the licence database whose stored verdict is not today's."""

    def differs(term: str, *stored: object) -> bool:
        verdict = judge_term(term, classifier)
        return stored != (verdict.classification, verdict.license, list(verdict.flags))

    rows = db.execute("SELECT term, classification, license, flags FROM license_db_terms ORDER BY term")
    return tuple(row[0] for row in rows if differs(*row))
