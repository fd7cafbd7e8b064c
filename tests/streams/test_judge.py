"""What a judge remembers never shows in its verdicts."""

import json
import random

import pytest

from licensestream.licensing.spdx.index import bundled_list
from licensestream.schema.leaves import Document, LeafEvent, MissingDocument
from licensestream.schema.record import BadRecord
from licensestream.schema.rules import Override, Rules
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Finding, VerdictRecord
from licensestream.streams.judge import Judge
from tests.licensing import samples
from tests.support.topics import JUDGE, leaf

URL = "https://example.com/terms"
OVERRIDE = Override(id="o", package="grid", versions="[2.0.0]", license="ISC", author="a", reason="r", created_at=now())
RULES = Rules(bundled_list(), {"o": OVERRIDE}, offset=1)


def random_event(dice):
    def maybe(*choices):
        return dice.choice(choices) if dice.random() < 0.3 else None

    linked = maybe(samples.MIT, "Commercial use is prohibited.")
    fetched_at = dice.choice(["2025-01-01", "2026-01-01"])
    return leaf(
        dice.choice(["Grid", "GRID", "Acme.Chart", "Other"]),
        dice.choice(["1.0.0", "2.0"]),
        maybe("MIT", "BUSL-1.1"),
        text=maybe(samples.MIT, "All rights reserved.", f"Acme.Chart\n\n{samples.MIT}"),
        linked=[Document.of("url", URL, linked.encode(), fetched_at=fetched_at)] if linked else [],
        missing=maybe([MissingDocument(origin="url", location=URL, state="pending", detail="HTTP 503")]) or (),
        licenseUrl=maybe(URL),
        **maybe({"@type": "PackageDelete"}) or {},
    )[1]


def reordered(value, dice):
    fields = list(json.loads(value).items())[:-1]
    dice.shuffle(fields)
    return json.dumps(dict(fields) | {"leaf": {}}, separators=(",", ":")).encode()


def test_each_verdict_is_that_of_its_own_event_in_any_order_of_fields():
    dice, judge = random.Random(0), Judge(RULES)
    for _ in range(1500):
        value = random_event(dice)
        event = LeafEvent.decode(value)
        value = reordered(value, dice) if dice.random() < 0.2 else value
        verdict = VerdictRecord.model_validate_json(judge.verdict(Topic.LEAVES, 0, 0, value)[1])
        assert Finding(**dict(verdict)) == judge.finding(event)
        assert (verdict.event.read_at, verdict.event.live) == (event.read_at, event.live)
        assert not judge.differs(Topic.LEAVES, value, verdict.digest)
        assert judge.differs(Topic.LEAVES, value, verdict.digest + 1)


@pytest.mark.parametrize(
    ("good", "bad"),
    [(b'"v":1', b'"v":2'), (b'"1.0.0"', b'"one"'), (b'"missing":[]', b'"missing":[],"v":2'), (b'"text"', b'"base64"')],
)
def test_a_bad_event_is_rejected_after_a_good_one_like_it(good, bad):
    value = leaf("Acme.Grid", "1.0.0", None, text="a")[1]
    JUDGE.verdict(Topic.LEAVES, 0, 0, value)
    with pytest.raises(BadRecord):
        JUDGE.verdict(Topic.LEAVES, 0, 0, value.replace(good, bad, 1))
