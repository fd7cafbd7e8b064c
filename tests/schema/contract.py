"""The schemas and test vectors in docs/schemas. `python -m tests.schema.contract` writes them again."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from licensestream.schema.changes import Change
from licensestream.schema.rejects import Reject
from licensestream.schema.timestamps import BEGINNING
from licensestream.schema.verdicts import ReleaseVerdictRecord, VerdictRecord
from tests.support.gate import verdict

FOLDER = Path(__file__).parents[2] / "docs/schemas"
RECORDS = {"verdicts": VerdictRecord, "release-verdicts": ReleaseVerdictRecord, "changes": Change, "rejects": Reject}

ADDED = {"read_at", "across_unknown", "unconfirmed"}
"""Fields that the topics' older records lack."""


class _AsWritten(GenerateJsonSchema):
    def model_fields_schema(self, schema):
        found = super().model_fields_schema(schema)
        return found | {"required": [name for name in found["required"] if name not in ADDED]}

    def field_is_required(self, field, total):
        return True  # A record is written with all its fields, defaults included.


def record(license, commit, offset, *, created=1, documents=2, read=0, generation=(1, 0), **fields):
    """`commit`, `created` and `read` are the seventh digit of a second, which a subscriber must not round away."""

    def stamp(digit):
        return f"2026-01-01T00:00:00.000000{digit}Z" if digit else BEGINNING

    event = {"created": stamp(created), "documents": documents, "commit": stamp(commit), "live": True}
    event |= {"partition": 0, "offset": offset, "read_at": stamp(read) if read else None}
    return VerdictRecord(**dict(verdict(license, **fields)), event=event, generation=generation).model_dump(mode="json")


def deletion(commit, offset):
    absent = {"unknown_reason": "not_found", "reasoning": "The catalog deleted this version."}
    return record("?", commit, offset, created=0, documents=-1, listed=False, deleted=True, **absent)


def _case(name, records, license, listed=True, deleted=False):
    return {"name": name, "records": records, "expected": {"license": license, "listed": listed, "deleted": deleted}}


VECTORS = [
    _case("The newer commit wins, whatever its offset", [record("MIT", 2, 9), record("ISC", 3, 1)], "ISC"),
    _case("Within one commit, the higher offset wins", [record("MIT", 2, 9), record("ISC", 2, 10)], "ISC"),
    _case(
        "A failed fetch changes the state, but never displaces a verdict that had its documents",
        [record("MIT", 2, 1), record("?", 3, 2, documents=0, listed=False)],
        "MIT",
        listed=False,
    ),
    _case(
        "A new upload displaces the old one, even without its documents",
        [record("MIT", 2, 1), deletion(3, 2), record("?", 5, 3, created=4, documents=0)],
        None,
    ),
    _case("A delete keeps the verdict", [record("MIT", 2, 1), deletion(3, 2)], "MIT", listed=False, deleted=True),
    _case(
        "For one event, the later generation wins",
        [record("MIT", 2, 1, generation=(1, 10)), record("ISC", 2, 1, generation=(2, 9))],
        "ISC",
    ),
    _case(
        "A replay of an older event does not displace a newer event",
        [record("MIT", 2, 1, generation=(1, 5)), record("ISC", 3, 2, listed=False)],
        "ISC",
        listed=False,
    ),
    _case(
        "Within one commit, unlisted outranks listed",
        [record("MIT", 2, 1, listed=False), record("MIT", 2, 2)],
        "MIT",
        listed=False,
    ),
    _case(
        "Within one commit, deleted outranks unlisted",
        [deletion(2, 1), record("MIT", 2, 2, listed=False)],
        "MIT",
        listed=False,
        deleted=True,
    ),
    _case(
        "Names and versions match in any letter case",
        [record("MIT", 2, 1, version="2.0.0-RC"), record("ISC", 3, 2, name="ACME.GRID", version="2.0.0-rc")],
        "ISC",
    ),
    _case(
        "The text that was read first stays, whatever its commit and offset",
        [record("ISC", 2, 9, read=5), record("MIT", 3, 1, read=4), record("Zlib", 6, 12, read=7, listed=False)],
        "MIT",
        listed=False,
    ),
    _case(
        "A new upload displaces a text that was read earlier",
        [record("MIT", 2, 1, read=3), record("ISC", 5, 2, created=4, read=6)],
        "ISC",
    ),
    _case(
        "A record with a time of reading outranks one without",
        [record("ISC", 4, 2), record("MIT", 2, 1, read=3, generation=(2, 0))],
        "MIT",
    ),
]


def files():
    found = {
        f"{topic}.schema.json": {"$schema": _AsWritten.schema_dialect}
        | model.model_json_schema(mode="serialization", schema_generator=_AsWritten)
        for topic, model in RECORDS.items()
    }
    return found | {"verdicts.vectors.json": VECTORS}


if __name__ == "__main__":
    for name, document in files().items():
        (FOLDER / name).write_text(json.dumps(document, indent=2) + "\n")
