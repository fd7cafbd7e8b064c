import json
import threading
from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner

from licensestream.cli.operate.override import override
from licensestream.runtime.decisions import Removal
from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.decisions import publish_decision, read_decisions
from licensestream.runtime.kafka.reading import read_all
from licensestream.runtime.kafka.rules import publish_rule, read_rules
from licensestream.schema.rules import Override
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from tests.releases.frozen import thawed
from tests.support.servers import fresh_backend
from tests.support.topics import put


def run(backend, *words):
    given = backend.config.with_variables(backend.environ())
    return CliRunner().invoke(override, words, obj=given, catch_exceptions=False).stdout


def log(backend, *target):
    return [json.loads(line) for line in run(backend, "log", *target, "--json").splitlines()]


def compacted(servers, backend):
    """The log and the overrides of a topic with only each key's last record, beside no database rows."""
    last = {message.key(): message for message in read_all(backend.kafka, Topic.RULES)}
    with fresh_backend(servers, migrated=False) as other:
        ensure_topics(other.kafka)
        put(other, Topic.RULES, [(one.key(), one.value()) for one in sorted(last.values(), key=lambda m: m.offset())])
        return [one.model_dump() for one in read_decisions(other.kafka)], read_rules(other.kafka).overrides


def rule(author):
    return Override(id="x", package="Acme.Grid", license="MIT", author=author, reason="r", created_at=now())


def test_the_log_tells_who_did_what_and_keeps_what_a_release_stored(backend, servers):
    [stored] = [one["records"] for one in thawed("1")["partitions"] if one["topic"] == "rules"]
    put(backend, Topic.RULES, [(key.encode(), value.encode()) for _, key, value in stored if key != "spdx"])
    run(
        backend,
        "add",
        "acme.ours",
        "--versions",
        "[1,2)",
        "--license",
        "MIT",
        "--reason",
        "Opened.",
        "--author",
        "bo",
        "--no-wait",
    )
    run(backend, "remove", "Acme.Ours", "--reason", "In error.", "--author", "cy", "--no-wait")
    entries = log(backend)
    assert [(e["action"], e["author"], e["reason"], e["license"], e["previous_license"]) for e in entries] == [
        ("added", "legal", "Legal said so.", "LicenseRef-ours", None),
        ("added", "legal", "Legal said so.", "ISC", None),
        ("added", "legal", "Legal said so.", "MIT", None),
        ("removed", None, None, "MIT", None),
        ("replaced", "bo", "Opened.", "MIT", "LicenseRef-ours"),
        ("removed", "cy", "In error.", "MIT", None),
    ]
    assert log(backend, "ACME.grid") == entries[2:4] and log(backend, "http://acme.example/terms/") == entries[1:2]
    assert "LicenseRef-ours to MIT" in run(backend, "log", entries[0]["id"])
    kept, overrides = compacted(servers, backend)
    assert [one.url for one in overrides.values()] == ["https://acme.example/terms"]
    assert kept == entries


def test_decisions_at_one_moment_are_all_kept_and_each_lies_beside_its_copy(backend, servers):
    together = threading.Barrier(4)

    def decide(author):
        together.wait()
        publish_decision(backend.kafka, rule(author))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(decide, "abcd"))
    entries, overrides = compacted(servers, backend)
    assert sorted(one["author"] for one in entries) == list("abcd") and overrides["x"].author == entries[-1]["author"]
    assert [one["action"] for one in entries] == ["added", "replaced", "replaced", "replaced"]
    authors = [json.loads(message.value())["author"] for message in read_all(backend.kafka, Topic.RULES)]
    assert authors[::2] == authors[1::2]


def test_a_removal_that_outlived_its_addition_still_tells_of_it(backend):
    publish_rule(backend.kafka, rule("a").model_copy(update={"removed": True}))
    publish_decision(backend.kafka, again := rule("b"))
    publish_decision(backend.kafka, again, Removal(at=now(), author="c"))
    found = [(one.action, one.author) for one in read_decisions(backend.kafka)]
    assert found == [("added", "a"), ("removed", None), ("added", "b"), ("removed", "c")]
