"""From the topics to the receiver, locally and through a server."""

import json
from contextlib import closing

from licensestream.schema.projects import Project, Use
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from licensestream.watch.local import LocalFeed, TopicPlaces
from licensestream.watch.projects import ProjectsWatcher, couriers
from licensestream.watch.webhook import Webhook
from tests.support.gate import lock_file
from tests.support.site import serving
from tests.support.topics import leaf, put, put_spdx, put_verdicts, query, sink_running


def test_a_relicensing_is_posted_once_by_each_kind_of_watch_and_not_again_after_a_rebuild(
    backend, bare_cli, receiver, tmp_path
):
    hook = receiver()
    (tmp_path / "packages.lock.json").write_text(lock_file("Acme.Grid@1.0.0"))

    def locally():
        team = couriers(TopicPlaces(backend.kafka), Webhook(hook.url, patient=False), {}, None)
        with closing(LocalFeed(backend, once=True)) as feed:
            ProjectsWatcher(feed, team).run(once=True)
        return hook.take()

    def through(server, *what):
        env = {"LICENSESTREAM_TOKEN": "reading", "PYTHONPROFILEIMPORTTIME": 1}
        done = bare_cli("watch", *what, "--server", server.base_url, "--webhook", hook.url, "--once", env=env)
        assert "httpx" in done.stderr and not any(name in done.stderr for name in ("psycopg", "confluent", "aiokafka"))
        return hook.take()

    put_spdx(backend)
    put_verdicts(backend, [leaf("Acme.Grid", "1.0.0"), leaf("Acme.Grid", "2.0.0", "BUSL-1.1")])
    for name, version in (("shop", "1.0.0"), ("ahead", "2.0.0")):
        project = Project(name=name, recorded_at=now(), packages=[Use(purl=f"pkg:nuget/Acme.Grid@{version}")])
        put(backend, Topic.PROJECTS, [(project.key, project.encode())])
    with sink_running(backend), serving(backend, token="reading") as server:
        [body] = locally()
        assert (body["projects"], body["change"]["after"]["version"]) == (["shop"], "2.0.0")
        assert through(server, "--projects") == [body]
        [own] = through(server, tmp_path / "packages.lock.json")
        assert "You use 1.0.0. The last version under the old terms is 1.0.0." in own["text"]
        assert server.post("/api/v1/changes/follow", json={"packages": []}).status_code == 401
    assert len(json.loads((bare_cli.home / "watch.json").read_text())) == 2

    query(backend, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    backend.migrate()
    with sink_running(backend), serving(backend, token="reading") as server:
        assert locally() == through(server, tmp_path / "packages.lock.json") == []
        assert query(backend, "SELECT kind FROM alerts WHERE NOT quiet") == [("relicensing",)]
