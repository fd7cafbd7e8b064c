"""Freezes what a release stores: its topics, its groups' offsets, a dump of its database, and its answers.

Run it in the commit that is released, with the format version: `.venv/bin/python -m tests.releases.freeze 2`. It
writes stored/2.json.gz beside itself. Only the registries' address and the machine's name are replaced.
"""

import gzip
import hashlib
import json
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from confluent_kafka import TopicPartition

from licensestream.schema.topics import Topic
from licensestream.services.programs import POSTGRES, location
from tests.releases import story
from tests.support.bucket import FakeBucket
from tests.support.cli import Cli
from tests.support.loopback import serving
from tests.support.releases import FakeRegistries
from tests.support.servers import fresh_backend, shared_servers
from tests.support.settled import read_settled


def partitions(kafka):
    """Each one's records and end, and where the groups stand in it."""
    with closing(kafka.consumer("stream")) as stream, closing(kafka.consumer("sink")) as sink:
        for topic in Topic:
            name, messages = kafka.name(topic), read_settled(kafka, topic, joined=False)
            for number in sorted(stream.list_topics(name, timeout=30).topics[name].partitions):
                place = TopicPartition(name, number)
                groups = {"stream": stream.committed([place])[0].offset, "sink": sink.committed([place])[0].offset}
                yield {
                    "topic": topic.value,
                    "partition": number,
                    "end": stream.get_watermark_offsets(place)[1],
                    "groups": {group: offset for group, offset in groups.items() if offset >= 0},
                    "records": [
                        [one.offset(), one.key().decode(), one.value() and one.value().decode()]
                        for one in messages
                        if one.partition() == number
                    ],
                }


def dump(url):
    command = [location(POSTGRES) / "bin/pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    sql = "\n".join(line for line in lines if not line.startswith(("\\restrict", "\\unrestrict")))  # Only for psql.
    return sql.replace(f"'{socket.gethostname()}'", "'host'")


def freeze(folder):
    story.write_license_db(folder / "bucket")
    with (
        shared_servers(folder / "servers") as servers,
        fresh_backend(servers) as backend,
        FakeRegistries() as nuget,
        serving(FakeBucket(folder / "bucket")) as bucket,
        serving(lambda _path, _body: (200, b"", {})) as webhook,
        Cli(backend, folder / "home") as cli,
    ):
        story.publish(nuget)
        story.publish_releases(nuget)
        cli.env |= story.settings(nuget, bucket)
        cli("up", "--once")
        for words in story.OVERRIDES:
            cli("override", *words, *["--reason", "Legal said so.", "--author", "legal"] * (words[0] == "add"))
        cli("lookup", "Acme.Absent@1.0.0", "Acme.Grid")
        story.use_projects(cli, nuget, folder, webhook)
        scripts = sorted(Path("schema/migrations").iterdir())
        stored = {
            "commit": subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], text=True).strip(),
            "migrations": {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in scripts},
            "answers": story.answers(cli),
            "partitions": list(partitions(backend.kafka)),
            "database": dump(backend.database_url),
        }
        return json.dumps(stored, indent=1).replace(nuget.base, "http://registry.example")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        text = freeze(Path(temporary))
    Path(__file__).with_name("stored").joinpath(f"{sys.argv[1]}.json.gz").write_bytes(
        gzip.compress(text.encode(), mtime=0)
    )
