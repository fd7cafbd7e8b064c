"""A ValueError from the classifier is our bug. It stops the work, and no input is blamed for it."""

import pytest

from licensestream.licensing.compare import direction
from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.spdx import expressions
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.schema.topics import Topic
from tests.support.gate import verdict
from tests.support.topics import classes, leaf, put, put_spdx, records
from tests.support.waiting import eventually

BUG = """
from licensestream.licensing.classifier import Classifier

def fail(*_):
    raise ValueError("a bug of ours")

Classifier.classify = Classifier.expression = fail
"""


@pytest.fixture
def fails(cli, tmp_path):
    """Runs a command with a broken classifier, and says whether it ended on that."""
    (tmp_path / "sitecustomize.py").write_text(BUG)

    def command(*args, **options):
        result = cli(*args, env={"PYTHONPATH": tmp_path}, check=False, timeout=60, **options)
        return result.returncode == 2 and "Traceback" in result.stderr and "a bug of ours" in result.stderr

    return command


def test_the_stream_a_replay_and_classify_stop_and_the_event_is_judged_once_the_bug_is_gone(backend, cli, fails):
    put_spdx(backend)
    put(backend, Topic.LEAVES, [leaf("A", "1.0")])
    assert fails("stream")
    assert not any(Offsets(backend.kafka).committed("stream").values())
    assert fails("classify", "-", input='{"id": "A", "version": "1.0"}')

    stream, sink = cli.start("stream"), cli.start("sink")
    eventually(lambda: classes(backend) == {"A@1.0.0": "open_source"})
    assert fails("replay")
    assert stream.poll() is sink.poll() is None and not records(backend, Topic.REJECTS)


def test_a_licence_database_is_not_rejected_for_it(backend, cli, fails, tmp_path):
    (tmp_path / "db/v1/npm/1").mkdir(parents=True)
    (tmp_path / "db/v1/npm/1/0.csv").write_text("left-pad,1.0.0,MIT\n")
    put_spdx(backend)
    cli("produce", "license-db", "--source", tmp_path / "db", "--once")
    assert fails("stream")
    assert not records(backend, Topic.REJECTS) and not any(Offsets(backend.kafka).committed("stream").values())


def test_only_a_bad_expression_is_taken_for_one(monkeypatch):
    old, new = verdict("MIT"), verdict("ISC")
    with pytest.raises(expressions.BadExpression):
        expressions.parse("MIT OR")
    monkeypatch.setattr(expressions, "_close", lambda _choices: int("a bug of ours"))
    for work in (lambda: direction(old, new), lambda: Policy().on_merit(old)):
        with pytest.raises(ValueError, match="a bug of ours"):
            work()
