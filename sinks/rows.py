"""A verdict record as a row, and the rule by which two rows of one version become one.

sinks/tables/verdicts.py has the same rule in SQL, for a row that is already stored.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic_core import to_json

from licensestream.schema.identity.ecosystems import NUGET, PackageKey, ecosystem_of
from licensestream.schema.timestamps import to_ticks
from licensestream.schema.verdicts import ReleaseVerdictRecord, Verdict, VerdictRecord
from licensestream.sinks.text import storable


class Row(NamedTuple):
    """Three groups of columns, each of which begins with what ranks it."""

    package: str
    version_order: bytes

    state_commit: int
    deleted: bool
    listed: bool

    first_commit: int
    live: bool

    created: int
    documents: int
    read_rank: int
    """Minus the ticks of the event's `read_at`, so that the earliest is the highest."""
    verdict_commit: int
    source_partition: int
    source_offset: int
    revision: int
    rules_offset: int
    basis: int
    digest: int
    name: str
    version: str
    classification: str
    license: str | None
    signal: str
    reasoning: str
    flags: str
    """As JSON, like `evidence`."""
    unknown_reason: str | None
    evidence: str | None

    rests_on: tuple[int, ...] | None
    """No column: `bases` has it under `basis`."""


COLUMNS = Row._fields[:-1]
_NEVER = 2**63 - 1


@lru_cache(maxsize=4096)
def _basis(keys: tuple[int, ...] | None) -> int:
    return 0 if keys is None else int.from_bytes(blake2b(repr(keys).encode(), digest_size=8).digest(), signed=True)


def row_of(record: VerdictRecord) -> Row:
    """Raises ValueError if the version cannot be one of its ecosystem."""
    event, generation = record.event, record.generation
    commit, details = to_ticks(event.commit), event.documents >= 0
    if isinstance(record, ReleaseVerdictRecord):
        # Who asked first is chance, so one live event makes the version live.
        ecosystem, first_commit, live = ecosystem_of(record.ecosystem), 0, event.live
    else:
        ecosystem, first_commit, live = NUGET, commit if details else _NEVER, details and event.live
    return Row(
        ecosystem.key(record.name).stored,
        ecosystem.sort_key(record.version),
        commit,
        record.deleted,
        record.listed,
        first_commit,
        live,
        to_ticks(event.created),
        event.documents,
        -to_ticks(event.read_at) if event.read_at else -_NEVER,
        commit,
        event.partition,
        event.offset,
        generation[0],
        generation[1],
        _basis(record.rests_on),
        record.digest,
        record.name,
        record.version,
        record.classification,
        record.license,
        record.signal,
        record.reasoning,
        to_json(record.flags).decode() if record.flags else "[]",
        record.unknown_reason,
        record.evidence.model_dump_json() if record.evidence else None,
        record.rests_on,
    )


def decode(value: bytes) -> Row:
    return row_of(VerdictRecord.model_validate_json(storable(value)))


def decode_release(value: bytes) -> Row:
    return row_of(ReleaseVerdictRecord.model_validate_json(storable(value)))


def _merge(old: Row, new: Row) -> Row:
    state = max(old, new, key=lambda row: (row.state_commit, row.deleted, not row.listed))
    arrival = min(old, new, key=lambda row: (row.first_commit, not row.live))
    verdict = max(new, old, key=lambda row: row[7:15])
    return Row._make(state[:5] + arrival[5:7] + verdict[7:])


def one_per_version(rows: Iterable[Row]) -> list[Row]:
    merged: dict[tuple[str, bytes], Row] = {}
    for row in rows:
        key = row.package, row.version_order
        merged[key] = _merge(merged[key], row) if key in merged else row
    return list(merged.values())


def verdict_of(stored: dict[str, Any]) -> Verdict:
    """From `to_jsonb` of a row of `versions`."""
    ecosystem = ecosystem_of(PackageKey.of_stored(stored["package"]).ecosystem)
    purl = ecosystem.purl(stored["name"], stored["version"])
    return Verdict.model_validate(stored | {"purl": purl, "ecosystem": ecosystem.name})
