"""Any order of events, with any repeats and in any batches, gives the same rows."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.licensing.compare import direction
from licensestream.schema.identity.nuget import version_order
from licensestream.schema.leaves import Document, MissingDocument
from licensestream.schema.rules import Rules
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import FETCH_PENDING, VerdictRecord
from licensestream.sinks.rows import verdict_of
from licensestream.sinks.tables import relicensings, verdicts
from licensestream.streams.judge import Judge
from tests.support.seed import EULA, MIT
from tests.support.topics import JUDGE, deletion, leaf, spdx_with

LATER = Judge(Rules(spdx_with(MIT=False), offset=1))
PENDING = (MissingDocument(origin="declared_file", location="LICENSE", state="pending", detail="404"),)
SNAPSHOT = (
    "SELECT * FROM versions ORDER BY package, version_order",
    "SELECT to_jsonb(p) - 'unchanged_terms_digest' FROM packages p ORDER BY package",
    "SELECT * FROM tallies WHERE count <> 0 ORDER BY 1, 2, 3, 4, 5, 6, 7",
    "SELECT * FROM unknown_document_tallies WHERE count <> 0 ORDER BY 1, 2",
    "SELECT package, before_order, after_order, direction, record -> 'across_unknown', record -> 'unconfirmed' "
    "FROM relicensings WHERE NOT withdrawn ORDER BY 1, 2, 3",
)

NAMES = st.sampled_from(["Acme", "ACME", "Other"])
VERSIONS = st.sampled_from(["1.0", "1.0.0.0", "2.0.0-rc.1", "2.0.0", "10.0.0"])
TIMES = st.integers(1, 4).map(lambda tick: f"2024-01-01T00:00:00.000000{tick}Z")
DETAILS = {"commit": TIMES, "created": TIMES, "listed": st.booleans(), "live": st.booleans()}
URL = "https://example.com/terms"
TEXTS = st.sampled_from([MIT, EULA, "Roses are red."])
LINKED = st.tuples(st.builds(Document, origin=st.just("url"), location=st.just(URL), text=TEXTS, fetched_at=TIMES))
EVENTS = st.one_of(
    st.builds(leaf, NAMES, VERSIONS, st.none(), licenseUrl=st.just(URL), linked=LINKED, **DETAILS),
    st.builds(leaf, NAMES, VERSIONS, st.sampled_from(["MIT", "ISC", "BUSL-1.1", None]), **DETAILS),
    st.builds(leaf, NAMES, VERSIONS, st.sampled_from(["MIT", "BUSL-1.1"]), **DETAILS),
    st.builds(leaf, NAMES, VERSIONS, st.none(), licenseUrl=st.just(URL), **DETAILS),
    st.builds(leaf, NAMES, VERSIONS, st.none(), missing=st.just(PENDING), **DETAILS),
    st.builds(deletion, NAMES, VERSIONS, commit=TIMES),
)


@pytest.fixture(scope="module")
def db(module_backend):
    with module_backend.database() as connection:
        yield connection


def standing(db):
    """What a subscriber holds who has read the outbox."""
    changes = [json.loads(value) for (value,) in db.execute("SELECT value FROM outbox ORDER BY id")]
    last = {change["id"]: change for change in changes if change["kind"] != "reclassification"}
    assert len({(change["id"], change["revision"]) for change in changes}) == len(changes)
    sides = [(c["before"], c["after"]) for c in last.values() if c["kind"] == "relicensing"]
    return {(b["name"].lower(), version_order(b["version"]), version_order(a["version"])) for b, a in sides}


def expected_pairs(db):
    rows = [row for (row,) in db.execute("SELECT to_jsonb(v) FROM versions v ORDER BY package, version_order")]
    counted = [verdict_of(row) for row in rows if not row["deleted"] and FETCH_PENDING not in row["flags"]]
    pairs = set()
    for place, after in enumerate(counted):
        lower = [one for one in counted[:place] if one.name.lower() == after.name.lower()]
        if after.classification != "unknown":
            lower = [one for one in lower if one.classification != "unknown"]
        if lower and direction(lower[-1], after):
            pairs.add((after.name.lower(), version_order(lower[-1].version), version_order(after.version)))
    return pairs


def outcome(db, batches):
    with db.transaction(force_rollback=True):
        for batch in batches:
            verdicts.write(db, batch)
        relicensings.settle(db)
        assert standing(db) == expected_pairs(db)
        [(tallied, counted)] = db.execute(
            "SELECT (SELECT coalesce(sum(count), 0) FROM tallies WHERE scope = 'version'), count(*) "
            "FROM package_versions WHERE NOT deleted"
        )
        assert tallied == counted
        return [db.execute(sql).fetchall() for sql in SNAPSHOT]


@given(st.lists(st.tuples(EVENTS, st.booleans()), min_size=2, max_size=10), st.randoms(use_true_random=False))
def test_any_order_with_repeats_gives_the_same_rows(db, events, dice):
    records = [
        VerdictRecord.model_validate_json(judge.verdict(Topic.LEAVES, 0, offset, value)[1])
        for offset, ((_, value), replayed) in enumerate(events)
        for judge in (JUDGE, LATER)[: 1 + replayed]
    ]
    shuffled = records + dice.choices(records, k=3)
    dice.shuffle(shuffled)
    cuts = [0, *(cut for cut in range(1, len(shuffled)) if dice.random() < 0.7), len(shuffled)]
    assert outcome(db, [shuffled[a:b] for a, b in pairwise(cuts)]) == outcome(db, [records])


@given(
    st.lists(st.tuples(st.integers(1, 6), st.sampled_from(["MIT", "BUSL-1.1", None, None])), min_size=4, max_size=12)
)
def test_runs_of_unknown_versions_give_the_same_pairs_one_by_one_as_all_at_once(db, versions):
    values = [leaf("A", f"{major}.0", expression)[1] for major, expression in versions]
    records = [VerdictRecord.model_validate_json(JUDGE.verdict(Topic.LEAVES, 0, *at)[1]) for at in enumerate(values)]
    assert outcome(db, [[record] for record in records]) == outcome(db, [records])


def test_the_latest_version_is_the_highest_listed_one(db):
    def latest_after(offset, event):
        verdicts.write(db, [VerdictRecord.model_validate_json(JUDGE.verdict(Topic.LEAVES, 0, offset, event[1])[1])])
        return [version for (version,) in db.execute("SELECT version FROM latest_versions")]

    events = [
        *(leaf("A", version) for version in ("9.0", "10.0", "10.0-rc")),
        *(leaf("A", "10.0", listed=False), deletion("A", "10.0-RC"), deletion("A", "9.0"), deletion("A", "10.0")),
    ]
    with db.transaction(force_rollback=True):
        latest = [latest_after(offset, event) for offset, event in enumerate(events)]
    assert latest == [["9.0.0"], ["10.0.0"], ["10.0.0"], ["10.0.0-rc"], ["9.0.0"], ["10.0.0"], []]
