"""The batch pipeline that we compare with: whole leaves into Postgres, then a pass that classifies them."""

import asyncio
import time
from typing import Any, NamedTuple

import httpx
from psycopg.types.json import Jsonb

from benchmarks.server import Served
from licensestream.licensing.classifier import Classifier, Declaration
from licensestream.runtime.postgres import Database

_TABLES = """
CREATE TABLE raw_leaves (id text, version text, committed_at timestamptz, leaf jsonb, PRIMARY KEY (id, version));
CREATE TABLE watermark AS SELECT '-infinity'::timestamptz AS committed_at;
CREATE TABLE classified (
    id text, version text, classification text, license text, reasoning text, PRIMARY KEY (id, version)
);
"""
_UPSERT = """
INSERT INTO raw_leaves AS r
SELECT DISTINCT ON (1, 2) lower(leaf ->> 'id'), lower(leaf ->> 'version'),
       (leaf ->> 'catalog:commitTimeStamp')::timestamptz, leaf
FROM unnest(%b::jsonb[]) leaf ORDER BY 1, 2, 3 DESC
ON CONFLICT (id, version) DO UPDATE SET committed_at = excluded.committed_at, leaf = excluded.leaf
WHERE excluded.committed_at >= r.committed_at
"""
_DECLARED = (
    "SELECT id, version, leaf ->> 'licenseExpression', leaf ->> 'licenseFile', leaf ->> 'licenseUrl' FROM raw_leaves"
)
_BATCH = 500


class Baseline(NamedTuple):
    per_second: float
    bytes_per_event: float


async def _load(db: Database, served: Served, events: int) -> None:
    async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
        slots = asyncio.Semaphore(50)

        async def get(url: str) -> Any:
            async with slots:
                return (await client.get(url)).raise_for_status().json()

        for page in (await get(f"{served.base}/v3/catalog/index.json"))["items"]:
            items = (await get(page["@id"]))["items"][:events]
            for first in range(0, len(items), _BATCH):
                batch = items[first : first + _BATCH]
                leaves = await asyncio.gather(*(get(item["@id"]) for item in batch))
                with db.transaction():
                    db.execute(_UPSERT, [[Jsonb(leaf) for leaf in leaves]])
                    db.execute("UPDATE watermark SET committed_at = %s", [batch[-1]["commitTimeStamp"]])
            if not (events := events - len(items)):
                return


def _classify(db: Database) -> None:
    classifier, rows = Classifier.bundled(), db.execute(_DECLARED).fetchall()
    with db.cursor().copy("COPY classified FROM STDIN") as copy:
        for name, version, expression, file, url in rows:
            declared = Declaration(
                id=name, version=version, licenseExpression=expression, licenseFile=file, licenseUrl=url
            )
            finding = classifier.classify(declared)
            copy.write_row((name, version, finding.classification, finding.license, finding.reasoning))


def run(db: Database, served: Served, events: int) -> Baseline:
    """It reads no licence file, which spares it work that we do."""
    db.execute(_TABLES)
    began = time.perf_counter()
    asyncio.run(_load(db, served, events))
    _classify(db)
    seconds = time.perf_counter() - began
    [(size,)] = db.execute("SELECT pg_total_relation_size('raw_leaves') + pg_total_relation_size('classified')")
    db.execute("DROP TABLE raw_leaves, watermark, classified")
    return Baseline(events / seconds, size / events)
