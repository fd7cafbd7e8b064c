"""What users stored with a release opens whole in this one. freeze.py has each release write its own sample."""

import hashlib
import json
from importlib.resources import files

import pytest

from licensestream.licensing.classifier import REVISION
from licensestream.runtime.kafka.pointers import MARK, Pointer
from licensestream.schema.changes import Change
from licensestream.schema.cursors import CatalogCursor, FeedCursor
from licensestream.schema.imports import Checkpoint, Slice, SliceVerdict
from licensestream.schema.leaves import LeafEvent, raw_leaf
from licensestream.schema.projects import Alert, Project
from licensestream.schema.rejects import Reject
from licensestream.schema.releases import ReleaseEvent, Tracked
from licensestream.schema.retries import Retry
from licensestream.schema.rules import decode_rule
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import ReleaseVerdictRecord, VerdictRecord
from licensestream.watch.places import Place
from tests.releases import story
from tests.releases.frozen import RELEASES, restore_database, restore_topics, thawed
from tests.support.bucket import FakeBucket
from tests.support.cli import Cli
from tests.support.loopback import serving
from tests.support.releases import FakeRegistries
from tests.support.servers import fresh_backend
from tests.support.topics import query, records, sink_all

pytestmark = pytest.mark.parametrize("release", RELEASES)

LATER_NEWS = (Topic.RELEASE_CHANGES, Topic.ALERTS)
MODELS = {
    "imports": Slice,
    "retries": Retry,
    "verdicts": VerdictRecord,
    "import-verdicts": SliceVerdict,
    "changes": Change,
    "rejects": Reject,
    "catalog": CatalogCursor,
    "license_db": Checkpoint,
    "releases": ReleaseEvent,
    "release-verdicts": ReleaseVerdictRecord,
    "release-changes": Change,
    "tracked": Tracked,
    "projects": Project,
    "alerts": Alert,
    "feed": FeedCursor,
    "watch": Place,
}


def written_again(topic, value):
    if value.startswith(MARK):
        return Pointer.model_validate_json(value).encode()
    if topic == "leaves":
        return LeafEvent.decode(value).encode_with(raw_leaf(value))
    if topic == "rules":
        return decode_rule(value).encode()
    return MODELS[json.loads(value)["kind"] if topic == "cursors" else topic].model_validate_json(value).encode()


def narrowed(new, old):
    """`new` without the fields that `old` lacks, since a release may add some."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: narrowed(new[key], old[key]) for key in new.keys() & old.keys()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(narrowed, new, old))
    return new


def test_no_released_migration_is_edited(release):
    released = thawed(release)["migrations"]
    folder = files("licensestream.schema") / "migrations"
    assert {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in released} == released


def test_every_record_is_read_with_all_its_fields(release):
    partitions = thawed(release)["partitions"]
    assert all(any(one["records"] for one in partitions if one["topic"] == other["topic"]) for other in partitions)
    for partition in partitions:
        for _, _, value in partition["records"] if partition["topic"] != "parts" else ():
            old = json.loads(value)
            old.pop("logs", None)  # `override log` reads it, and is among the answers.
            assert narrowed(json.loads(written_again(partition["topic"], value.encode())), old) == old


@pytest.fixture
def home(release, servers, tmp_path):
    """The release's topics and an empty database, beside the sources that it was following."""
    story.write_license_db(tmp_path / "bucket")
    with (
        fresh_backend(servers, migrated=False) as backend,
        FakeRegistries() as nuget,
        serving(bucket := FakeBucket(tmp_path / "bucket")) as endpoint,
        Cli(backend, tmp_path / "home") as cli,
    ):
        story.publish(nuget)
        story.publish_releases(nuget)
        story.relicense(nuget)
        cli.env |= story.settings(nuget, endpoint)
        stored = thawed(release, nuget.base)
        restore_topics(backend.kafka, stored)
        yield backend, cli, nuget, bucket, stored


def test_the_database_migrates_the_producers_resume_and_a_replay_loses_nothing(home):
    backend, cli, nuget, bucket, stored = home
    restore_database(backend, stored)
    cli("migrate")
    assert narrowed(story.answers(cli, stored["answers"]), stored["answers"]) == stored["answers"]
    announced, later = records(backend, Topic.CHANGES), [records(backend, topic) for topic in LATER_NEWS]

    nuget.restore("/v3/flat/acme.late/*")
    nuget.push("Acme.Nightly", "2.0.0", expression="MIT")
    cli("up", "--once")
    fetched = sorted(request.path.rpartition("/")[2] for request in nuget.requested("leaf"))
    assert fetched == ["acme.late.1.0.0.json", "acme.nightly.2.0.0.json"] and not bucket.downloads
    of_nuget = "versions NATURAL LEFT JOIN leaves WHERE ecosystem_of(package) = 'nuget'"
    assert query(backend, f"SELECT DISTINCT revision, leaf IS NOT NULL FROM {of_nuget}") == [(REVISION, True)]
    assert [records(backend, topic) for topic in LATER_NEWS] == later
    assert query(backend, "SELECT package FROM rejects") == [("acme.broken",)]

    def states(export):
        return {one["purl"]: (one["classification"], one["signal"], one["listed"], one["deleted"]) for one in export}

    before, after = stored["answers"], story.answers(cli, stored["answers"])
    assert states(after["export"]) == states(before["export"]) | {
        "pkg:nuget/Acme.Late@1.0.0": ("open_source", "file", True, False),
        "pkg:nuget/Acme.Nightly@2.0.0": ("open_source", "expression", True, False),
    }
    for kept in ("overrides", "imported"):
        assert narrowed(after[kept], before[kept]) == before[kept]
    ids = [change["id"] for change in before["changes"]]
    assert [change["id"] for change in after["changes"]] == ["relicensing:acme.nightly/2.0.0", *ids]
    revisions = {(change["id"], change["revision"]) for change in announced}
    assert len([one for one in records(backend, Topic.CHANGES) if (one["id"], one["revision"]) in revisions]) == len(
        announced
    )


def test_an_empty_database_is_rebuilt_from_the_topics_and_nothing_is_announced_again(home):
    backend, cli, nuget, _, stored = home
    announced = [records(backend, topic) for topic in (Topic.CHANGES, *LATER_NEWS)]
    backend.migrate()
    sink_all(backend)
    assert narrowed(story.answers(cli, stored["answers"]), stored["answers"]) == stored["answers"]
    assert [records(backend, topic) for topic in (Topic.CHANGES, *LATER_NEWS)] == announced and not nuget.requests
