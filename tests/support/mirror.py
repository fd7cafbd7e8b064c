import json
import os

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.imports import judge_slice
from licensestream.producers.license_db import open_source
from licensestream.producers.license_db.importer import produce_license_db
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.queries.license_db import lookup
from licensestream.runtime.kafka.reading import place
from licensestream.runtime.run import Run
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Generation
from licensestream.sinks.tables import imports
from tests.support.settled import read_settled


class Mirror:
    """A licence database in a folder, and what importing it leaves in Kafka and Postgres."""

    def __init__(self, root, backend):
        self.root, self.backend = root, backend
        root.mkdir()

    def write(self, name, content, *, settled=False):
        """`content` is text, or the records of a v2 file."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else "".join(f"{json.dumps(one)}\n" for one in content))
        if settled:
            os.utime(path, (0, 0))

    def produce(self, source=None, **settings):
        run, config = Run("produce-license-db"), self.backend.config.with_settings(**settings)
        connector = open_source(source or str(self.root), config)
        produce_license_db(self.backend.kafka, config.get(LicenseDbSettings), connector, run, once=True)
        return run.counts

    def records(self, topic):
        return [json.loads(message.value()) for message in read_settled(self.backend.kafka, topic)]

    def rows(self):
        return sorted(",".join(row) for piece in self.records(Topic.IMPORTS) for row in piece["versions"])

    def judged(self, classifier=None, generation=(1, 0)):
        classifier = classifier or Classifier.bundled()
        return [
            imports.decode(judge_slice(message.value(), classifier, Generation(*generation), *place(message))[1])
            for message in read_settled(self.backend.kafka, Topic.IMPORTS)
        ]

    def store(self, records):
        with self.backend.database() as db, db.transaction():
            imports.write(db, records)

    def lookup(self, purl):
        with self.backend.database() as db:
            return lookup(db, [parse_purl(purl)])[0]
