"""A database of the first six migrations, with the rows and records that were written to one, is upgraded whole."""

from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.queries.changes import ChangeFilter, all_changes
from licensestream.schema.changes import Change
from licensestream.schema.identity.nuget import version_order
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from tests.schema.test_identity import VERSIONS
from tests.support.gate import verdict
from tests.support.servers import fresh_backend
from tests.support.topics import leaf, put_verdicts, query, records, sink_all

SCRIPTS = sorted((files("licensestream.schema") / "migrations").iterdir(), key=lambda path: path.name)
NIGHTLY = {"1.0.0-ci.9000000000": "MIT", "1.0.0-ci.10000000000": "BUSL-1.1"}
DRIFTING = {"1.0.0": "MIT", "2.0.0": "?", "3.0.0": "BUSL-1.1"}


def old_order(version):
    def number(value):
        size = (value.bit_length() + 7) // 8
        return bytes([size]) + value.to_bytes(size)

    release, _, label = version.lower().partition("-")
    parts = [
        b"\x01" + number(int(part)) + bytes([len(part)]) if part.isdigit() else b"\x02" + part.encode() + b"\x00"
        for part in label.split(".")
    ]
    return version_order(release)[:-1] + (b"".join(parts) if label else b"\x03")


def store(db, name, versions):
    """A package whose first two versions were announced as a relicensing, and whose last is its latest."""
    found = [verdict(expression, name, version) for version, expression in versions.items()]
    keys = [(name.lower(), old_order(one.version)) for one in found]
    for key, one in zip(keys, found, strict=True):
        db.execute(
            "INSERT INTO versions VALUES (1, 1, 1, 1, 0, 0, 0, 1, 2, true, false, true, %s, %s, %s, %s, %s, %s, %s, "
            "'', '{}', %s)",
            [*key, name, one.version, one.classification, one.license, one.signal, one.unknown_reason],
        )
        db.execute("INSERT INTO arrivals (package, version_order) VALUES (%s, %s)", key)
    db.execute(
        "INSERT INTO packages SELECT package, version_order, 0, listed, deleted, name, version, classification, "
        "license, signal FROM versions WHERE (package, version_order) = (%s, %s)",
        keys[-1],
    )
    identity = {"id": f"relicensing:{name.lower()}/{found[1].version}", "revision": 1, "direction": "tighter"}
    change = Change(kind="relicensing", live=True, name=name, before=found[0], after=found[1], at=now(), **identity)
    db.execute(
        "INSERT INTO relicensings VALUES (%s, %s, %s, %s, 1, 'tighter', true, false, now(), now(), %s)",
        [*keys[1], keys[0][1], change.id, change.model_dump_json(exclude={"across_unknown", "unconfirmed"})],
    )


def test_stored_versions_are_reordered_and_hidden_relicensings_are_announced(servers):
    with fresh_backend(servers, migrated=False) as backend, backend.database() as db:
        db.execute("CREATE TABLE migrations (name text PRIMARY KEY, applied_at timestamptz DEFAULT now())")
        for script in SCRIPTS[:6]:
            db.execute(script.read_bytes())
            db.execute("INSERT INTO migrations VALUES (%s)", [script.name])
        store(db, "Nightly", NIGHTLY)
        store(db, "Drifting", DRIFTING)

        backend.migrate()
        assert {change.name: change.unconfirmed for change in all_changes(db, ChangeFilter())} == {
            "Nightly": False,
            "Drifting": True,
        }
        put_verdicts(backend, [leaf("Nightly", version, expression) for version, expression in NIGHTLY.items()])
        sink_all(backend)

        assert query(backend, "SELECT count(*) FROM versions JOIN arrivals USING (package, version_order)") == [(5,)]
        assert query(backend, "SELECT sum(count) FROM tallies GROUP BY scope ORDER BY scope") == [(2,), (5,)]
        assert query(backend, "SELECT version FROM latest_versions ORDER BY 1") == [
            ("1.0.0-ci.9000000000",),
            ("3.0.0",),
        ]
        news = [(c["kind"], c["after"]["version"], c["direction"]) for c in records(backend, Topic.CHANGES)]
    assert sorted(news) == [
        ("relicensing", "1.0.0-ci.9000000000", "looser"),
        ("relicensing", "3.0.0", "tighter"),
        ("withdrawal", "1.0.0-ci.10000000000", "tighter"),
    ]


@pytest.fixture(scope="module")
def reordering(module_backend):
    """A connection that has the migration's function."""
    with module_backend.database() as db:
        db.execute(SCRIPTS[6].read_text().partition("CREATE TEMP TABLE")[0])
        yield db


@given(st.lists(VERSIONS | st.sampled_from(["1.0-a.02147483648.007", "1.0--0", "1.0--2147483648"]), max_size=20))
def test_the_migration_gives_every_stored_key_as_it_is_made_now(reordering, versions):
    found = reordering.execute(
        "SELECT pg_temp.reordered(key) FROM unnest(%s::bytea[]) key", [list(map(old_order, versions))]
    )
    assert [key for (key,) in found] == list(map(version_order, versions))
