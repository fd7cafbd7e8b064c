"""Replays of each scope, with the stream and the sink running. Each checks which rows it moved."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.pipeline import loops
from benchmarks.rig import Rig, wait_until
from licensestream.runtime.kafka.rules import publish_rule, read_rules
from licensestream.runtime.postgres import Database
from licensestream.schema.rules import Override, Rule
from licensestream.schema.timestamps import now
from licensestream.services.pipeline import drain

_LAST = "SELECT scope, finished_at - started_at FROM replays WHERE ends <> '{}' ORDER BY id DESC LIMIT 1"
_ENDED = "SELECT FROM replays WHERE rules_offset >= %s AND finished_at IS NOT NULL"
_UNREAD_LINKS = """
SELECT evidence ->> 'location', count(*) FROM versions WHERE unknown_reason = 'unrecognised_url'
GROUP BY 1 ORDER BY md5(evidence ->> 'location')
"""
_COMMONEST = """
SELECT evidence ->> %s, count(*) FROM versions WHERE evidence ->> 'origin' = %s AND classification = %s
GROUP BY 1 ORDER BY 2 DESC LIMIT 1
"""


def _seconds(db: Database, wanted: str) -> float:
    [(scope, took)] = db.execute(_LAST)
    if scope != wanted:
        raise SystemExit(f"The last replay was of {scope}, not {wanted}.")
    return float(took.total_seconds())


def _moved(db: Database) -> int:
    [(count,)] = db.execute("SELECT coalesce(sum(count), 0) FROM moves")
    return int(count)


def _override(**fields: object) -> Override:
    return Override.model_validate({"id": "bench", "author": "bench", "reason": "bench", "created_at": now()} | fields)


def _full(rig: Rig, db: Database) -> float:
    """Under a new generation of the rules, so that every row is rewritten."""
    offset = publish_rule(rig.backend.kafka, _override(id="absent", package="Absent", license="MIT"))
    rig.run("replay")
    if db.execute("SELECT FROM versions WHERE rules_offset < %s LIMIT 1", [offset]).rowcount:
        raise SystemExit("The replay left a row out.")
    return rig.served.events / _seconds(db, "all")


def _revision(rig: Rig, db: Database) -> float:
    """The rows are made to look like an earlier classifier's, which judged one in a hundred otherwise."""
    db.execute("UPDATE versions SET revision = 0")
    db.execute("UPDATE versions SET digest = 1, reasoning = 'Earlier' WHERE hashtext(name || version) % 100 = 0")
    db.execute("VACUUM ANALYZE versions")
    db.execute("CHECKPOINT; UPDATE replays SET revision = 0")
    rig.run("replay", "--due")
    [(kept, share)] = db.execute("SELECT bool_or(reasoning = 'Earlier'), avg((revision > 0)::int) FROM versions")
    if kept or not 0.008 < share < 0.012:
        raise SystemExit(f"The replay left a row out, or rewrote another share than 1%: {share:.2%}.")
    return rig.served.events / _seconds(db, "differing")


def _changes(db: Database, rig: Rig) -> Iterator[tuple[str, Rule, Rule, int]]:
    """A name, a rule, the rule that undoes it, and how many versions each must move."""
    [(versions,)] = db.execute("SELECT count(*) FROM versions")
    links, count, wanted = [], 0, round(versions / 1000)
    for link, having in db.execute(_UNREAD_LINKS):
        if count + having <= wanted:
            links, count = [*links, link], count + having
    spdx = read_rules(rig.backend.kafka).spdx
    assert spdx
    licenses = [e.model_copy(update={"links": (*e.links, *links)}) if e.id == "MIT" else e for e in spdx.licenses]
    yield "spdx", spdx.model_copy(update={"licenses": tuple(licenses)}), spdx, count
    for field, *evidence in (
        ("url", "location", "url", "unknown"),
        ("sha256", "sha256", "declared_file", "proprietary"),
    ):
        [(target, count)] = db.execute(_COMMONEST, evidence)
        made, removed = (_override(license="MIT", removed=undo, **{field: target}) for undo in (False, True))
        yield field, made, removed, count


def _partial(rig: Rig, db: Database) -> Iterator[tuple[str, float]]:
    """The replay's own seconds, and those from the publishing of the rule, as `maintain` takes it up."""
    with rig.running("maintain") as maintain:
        time.sleep(3)
        for name, change, undoing, count in list(_changes(db, rig)):
            own, whole = [], []
            for rule in (change, undoing) * 3:
                before, began = _moved(db), time.perf_counter()
                offset = publish_rule(rig.backend.kafka, rule)
                wait_until(lambda: db.execute(_ENDED, [offset]).rowcount, maintain, 0.05)  # noqa: B023
                whole.append(time.perf_counter() - began)
                own.append(_seconds(db, "matches"))
                if _moved(db) - before != count:
                    raise SystemExit(f"The new {name} rule moved {_moved(db) - before} versions, not {count}.")
                drain(rig.backend)
            yield f"replay_{name}", statistics.median(own)
            yield f"replay_{name}_whole", statistics.median(whole)


def measure(rig: Rig) -> Iterator[tuple[str, float]]:
    with rig.running("stream"), rig.running("sink"), rig.backend.database() as db:
        drain(rig.backend)
        time.sleep(5)  # For the stream to finish starting.
        # These take seconds, in which a shared machine's speed varies by a third. So they take turns.
        rounds = [(loops.consume(rig.backend, rig.served.events), _full(rig, db), _revision(rig, db)) for _ in range(3)]
        medians = map(statistics.median, zip(*rounds, strict=True))
        yield from zip(("bare_consume", "replay", "replay_revision"), medians, strict=True)
        yield from _partial(rig, db)
