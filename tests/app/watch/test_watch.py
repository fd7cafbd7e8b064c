import json
import subprocess

import pytest

from licensestream.gate.manifests.read import read_manifest
from licensestream.licensing.policy.decisions import Policy
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.errors import Refused
from licensestream.schema.topics import Topic
from licensestream.watch.alerts import Holdings
from licensestream.watch.watching import Watcher
from licensestream.watch.webhook import Webhook
from tests.app.watch.samples import change
from tests.support.gate import lock_file
from tests.support.loopback import serving
from tests.support.waiting import eventually

LOCK = lock_file("acme.grid@1.0.0", "Ours.Billing@1.0.0")


def publish(backend, *changes):
    Sender(backend.kafka, "test").send(Outgoing(Topic.CHANGES, c.name.lower().encode(), c.encode()) for c in changes)


class Slack:
    def __init__(self):
        self.texts, self.statuses = [], []

    def __call__(self, _path, body):
        status = self.statuses.pop(0) if self.statuses else 200
        self.texts += [json.loads(body)["text"]] * (status == 200)
        return status, b"ok", {}


@pytest.fixture
def slack():
    with serving(hook := Slack()) as url:
        hook.url = f"{url}/services/secret"
        yield hook


@pytest.fixture
def catch_up(backend, slack):
    """Runs a watcher afresh to the topic's end, and returns the first line of each new post."""

    def run():
        holdings = Holdings([read_manifest("lock", LOCK.encode())], Policy(private=("Ours.*",)))
        slack.texts.clear()
        Watcher(backend.kafka, "watch-test", lambda: holdings, Webhook(slack.url, patient=False)).run(once=True)
        return [text.partition(" is relicensed")[0].partition(" no longer")[0] for text in slack.texts]

    return run


def test_only_live_news_above_the_users_version_is_posted_and_only_once(backend, catch_up):
    publish(
        backend,
        change("0.9.0", "1.0.0"),
        change(name="Other"),
        change(name="Ours.Billing"),
        change(after="3.0.0", live=False),
        change(after="4.0.0", kind="reclassification"),
        change(after="5.0.0"),
        change(after="5.0.0", revision=2, kind="withdrawal"),
        change(),
        change(),
    )
    assert catch_up() == ["Acme.Grid 2.0.0"]
    publish(backend, change())
    assert catch_up() == []
    publish(backend, change("1.2.0", revision=2))
    assert catch_up() == ["Update: Acme.Grid 2.0.0"]
    publish(backend, change("1.2.0", revision=3, kind="withdrawal"), change("1.2.0", revision=2))
    assert catch_up() == ["Withdrawn: Acme.Grid 2.0.0"]


def test_an_alert_that_the_webhook_refuses_is_kept(backend, slack, catch_up):
    publish(backend, change(), change(after="3.0.0"), change(after="4.0.0"), change(after="3.0.0", revision=2))
    slack.statuses = [200, 404]
    with pytest.raises(Refused, match="HTTP 404") as refusal:
        catch_up()
    assert "secret" not in str(refusal.value)
    assert catch_up() == ["Acme.Grid 3.0.0", "Acme.Grid 4.0.0"]


def test_watch_and_tail_follow_the_topic_and_a_packages_text_stays_text(backend, cli, slack, tmp_path):
    (tmp_path / "packages.lock.json").write_text(LOCK)
    publish(backend, change(name="Earlier"))
    cli.start("watch", tmp_path / "packages.lock.json", "--webhook", slack.url)
    tail = cli.start("tail", "changes", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert tail.stderr.readline().startswith("Following")
    slack.statuses = [503, 429]
    publish(backend, change(reasoning="<!channel> & <https://evil.example|click>\x9b"))
    assert eventually(lambda: slack.texts) == [
        "Acme.Grid 2.0.0 is relicensed (tighter): from MIT (open source) to BUSL-1.1 (proprietary).\n"
        "You use 1.0.0. The last version under the old terms is 1.1.0.\n"
        "&lt;!channel&gt; &amp; &lt;https://evil.example|click&gt;\ufffd"
    ]
    line = tail.stdout.readline()
    assert (line.isascii(), json.loads(line)["name"]) == (True, "Acme.Grid")
