"""The rules topic, as the sink has copied it."""

from collections.abc import Collection
from typing import Any

from licensestream.gate.answers import InForce
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import NUGET, PackageKey, ecosystem_of
from licensestream.schema.rules import Override, ReleaseOverride, Rules, SpdxList


def _override(record: dict[str, Any]) -> Override:
    return (ReleaseOverride if "ecosystem" in record else Override).model_validate(record)


def _package(record: dict[str, Any]) -> PackageKey:
    return ecosystem_of(record.get("ecosystem", NUGET.name)).key(record.get("package") or "")


def has_spdx(db: Database) -> bool:
    return db.execute("SELECT FROM rules WHERE key = 'spdx'").fetchone() is not None


def in_force(db: Database) -> InForce:
    query = "SELECT max(rules_offset), max(record->>'version') FILTER (WHERE key = 'spdx') FROM rules"
    change, spdx = db.execute(query).fetchone() or (None, None)
    return InForce(change=change, spdx_lists=(spdx,) if spdx else ())


def evidence_overrides(db: Database) -> list[Override]:
    stored = db.execute("SELECT record FROM rules WHERE key LIKE 'override/%' ORDER BY key")
    return [one for (record,) in stored if not (one := _override(record)).removed and not one.package]


def overriding(db: Database, packages: Collection[PackageKey]) -> Rules | None:
    """The SPDX list with these packages' overrides. None if none ever had one, which keeps most lookups quick."""
    stored = db.execute("SELECT rules_offset, record FROM rules WHERE key LIKE 'override/%'") if packages else ()
    records = [(offset, record) for offset, record in stored if _package(record) in packages]
    if not records:
        return None

    from licensestream.licensing.spdx.index import bundled_list

    row = db.execute("SELECT record FROM rules WHERE key = 'spdx'").fetchone()
    rules = Rules(SpdxList.model_validate(row[0]) if row else bundled_list())
    return rules.after((offset, _override(record)) for offset, record in records)
