"""Fills an index through the product's own classifier and sink code, without starting their processes."""

import json

from licensestream.demo.sample import licence_file
from licensestream.licensing.spdx.index import bundled_list
from licensestream.runtime.kafka.reading import place
from licensestream.schema.leaves import Document, Leaf, LeafEvent
from licensestream.schema.releases import ReleaseEvent, Statement
from licensestream.schema.rules import Rules
from licensestream.schema.timestamps import now, pad
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import ReleaseVerdictRecord, VerdictRecord
from licensestream.sinks.tables.verdicts import write
from licensestream.streams.judge import Judge

CLAUSE = "You may use the software for non-commercial\nuse only."
EULA = f"Acme Community License Agreement\n\n{CLAUSE} Any other use requires a commercial license from Acme Software.\n"
MIT = licence_file("mit")["file"]

MARKUP = "<img src=x onerror=alert(1)></pre></title><script>alert(2)</script>\"'&amp;"
MARKUP_NAME = f"=Evil{MARKUP}"


class Seed:
    """What is added inside the `with` block is in Kafka and Postgres after it. `leaves` has what was published."""

    def __init__(self, backend):
        self._backend = backend
        self._events = []
        self.leaves = {}

    def add(self, name, version, expression=None, *, file=None, url=None, on="2024-01-01", **fields):
        declared = {"licenseExpression": expression, "licenseUrl": url, "licenseFile": file and "LICENSE.txt"}
        leaf = {"id": name, "version": version, "catalog:commitTimeStamp": now(), "created": pad(on), "listed": True}
        leaf |= {key: value for key, value in declared.items() if value} | fields
        raw = self.leaves[f"{name}@{version}"] = json.dumps(leaf, indent=1).encode()
        documents = [Document(origin="declared_file", location=leaf["licenseFile"], text=file)] if file else []
        event = LeafEvent(live=True, url="http://127.0.0.1/leaf.json", facts=Leaf.parse(raw), documents=documents)
        self._events.append((Topic.LEAVES, event.key, event.encode_with(raw)))

    def release(self, ecosystem, name, version, expression=None, *, file=None):
        documents = [Document(origin="declared_file", location="LICENSE", text=file)] if file else []
        expression = "SEE LICENSE IN LICENSE" if file else expression
        statement = Statement(ecosystem=ecosystem, name=name, version=version, expression=expression)
        event = ReleaseEvent(live=True, observed_at=now(), statement=statement, documents=documents, raw=MARKUP)
        self._events.append((Topic.RELEASES, event.key, event.encode()))

    def delete(self, name, version):
        self.add(name, version, **{"@type": "PackageDelete"})

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        kafka, judge, records = self._backend.kafka, Judge(Rules(bundled_list(), offset=0)), []

        def delivered(error, message):
            assert not error
            topic = kafka.topic_of(message.topic())
            model = VerdictRecord if topic is Topic.LEAVES else ReleaseVerdictRecord
            records.append(model.model_validate_json(judge.verdict(topic, *place(message), message.value())[1]))

        producer = kafka.producer()
        for topic, key, value in self._events:
            producer.produce(kafka.name(topic), value, key, on_delivery=delivered)
        assert producer.flush(60) == 0
        with self._backend.database() as db:
            write(db, records)


def add_sample(seed):
    """14 versions of 8 packages that are not deleted, with three relicensings, and two deleted versions."""
    seed.add("Acme.Grid", "1.0.0", "MIT", on="2021-03-01")
    seed.add("Acme.Grid", "1.10.0", "MIT", on="2024-06-01")
    seed.add("Acme.Grid", "2.0.0", file=EULA, on="2024-02-01")
    seed.add("Acme.Grid", "3.0.0-Beta", file=EULA, on="2024-03-01", listed=False)
    seed.add("Acme.Grid.Export", "1.0.0", "GPL-3.0-only", on="2021-01-01")
    seed.add("Acme.Grid.Export", "2.0.0", "MIT", on="2022-05-01")
    seed.add("Acme.Gone", "1.0.0", "MIT")
    seed.delete("Acme.Gone", "1.0.0")
    seed.delete("Acme.Never", "1.0.0")
    seed.add("Linked.One", "1.0.0", url="https://example.com/terms")
    seed.add("Linked.Two", "1.0.0", url="https://example.com/terms")
    seed.add("Puzzle", "1.0.0", file="Roses are red.")
    seed.add("Silent", "1.0.0")
    seed.add(MARKUP_NAME, "1.0.0", "MIT", on="2020-01-01")
    seed.add(MARKUP_NAME, "2.0.0", file=f"{MARKUP}\x1b[2J\u202e\n\n{EULA}", licenseFile=f"={MARKUP}", on="2020-02-01")
    seed.add("Scripted", "1.0.0", MARKUP)
    seed.add("Scripted", "2.0.0", url=f"javascript:alert(3)//{MARKUP}")
