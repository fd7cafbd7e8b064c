"""The rules topic, as the sink has copied it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import NUGET, PackageKey

if TYPE_CHECKING:
    from licensestream.schema.rules import Rules


def has_spdx(db: Database) -> bool:
    return db.execute("SELECT FROM rules WHERE key = 'spdx'").fetchone() is not None


def overriding(db: Database, packages: Collection[PackageKey]) -> "Rules | None":
    """The SPDX list with these packages' overrides. None if none ever had one, which keeps most lookups quick."""
    stored = db.execute("SELECT rules_offset, record FROM rules WHERE key LIKE 'override/%'") if packages else ()
    records = [(offset, record) for offset, record in stored if NUGET.key(record.get("package") or "") in packages]
    if not records:
        return None

    from licensestream.licensing.spdx.index import bundled_list
    from licensestream.schema.rules import Override, Rules, SpdxList

    row = db.execute("SELECT record FROM rules WHERE key = 'spdx'").fetchone()
    rules = Rules(SpdxList.model_validate(row[0]) if row else bundled_list())
    return rules.after((offset, Override.model_validate(record)) for offset, record in records)
