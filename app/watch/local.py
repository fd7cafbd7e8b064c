"""The projects' alerts straight from the index, and places that are kept in Kafka."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

import psycopg
import structlog

from licensestream.portfolio import queries
from licensestream.portfolio.judge import Judge
from licensestream.portfolio.records import Placed
from licensestream.queries.answers.demand import Demand
from licensestream.queries.answers.local import LocalAnswers
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.runtime.kafka.transactions import read_cursors
from licensestream.runtime.postgres import Database, tracked
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.topics import Topic
from licensestream.services.backend import Backend
from licensestream.services.pipeline import drain, raise_if_failed, stream_and_sink
from licensestream.watch.places import Place

_JUDGING_SECONDS = 2

log = structlog.get_logger()


class TopicPlaces:
    """In the cursors topic, since Postgres can be rebuilt and a group's offsets expire."""

    def __init__(self, kafka: Kafka) -> None:
        self._found = read_cursors(kafka, Run("watch"))
        self._sender, self._lock = Sender(kafka, "watch"), threading.Lock()

    def load(self, name: str) -> Place:
        return Place.model_validate_json(self._found[name]) if name in self._found else Place(name=name)

    def save(self, place: Place) -> None:
        with self._lock:
            self._sender.send([Outgoing(Topic.CURSORS, place.name.encode(), place.encode())])


class LocalFeed:
    """It judges the projects too, since `maintain` may not be running."""

    def __init__(self, backend: Backend, *, once: bool) -> None:
        self._backend, self._judge, self._once = backend, Judge(backend.kafka), once
        self._db: Database | None = None

    def close(self) -> None:
        if self._db:
            self._db.close()

    def alerts_after(self, position: int) -> list[Placed]:
        raise_if_failed(self._backend)
        try:
            db = self._db = self._db if self._db and not self._db.closed else self._backend.database()
            if not self._once:
                self._judge.sweep(db)
                until = time.monotonic() + _JUDGING_SECONDS
                while self._judge.step(db, wait=False) and time.monotonic() < until:
                    pass
            elif position < 0:
                drain(self._backend)
                self._judge.settle(db)
                drain(self._backend)
            return queries.alerts_after(db, position).alerts
        except psycopg.OperationalError as error:
            cause = str(error).partition("\n")[0]
            raise Unavailable(f"Postgres did not answer: {cause}") from None
        except Unavailable:
            self._judge = Judge(self._backend.kafka)  # Its producer is of no use after a fault.
            raise


@contextmanager
def local_feed(backend: Backend, *, once: bool) -> Iterator[LocalFeed]:
    with stream_and_sink(backend), closing(LocalFeed(backend, once=once)) as feed:
        yield feed


def track(backend: Backend, wanted: list[Wanted]) -> None:
    """A registry that is away must not end the alerts for the rest. The next reading of the manifests asks again."""
    try:
        with backend.database() as db:
            known = tracked.among(db, {one.key for one in wanted})
            purls = [one.purl for one in wanted if one.version or one.key not in known]
            LocalAnswers(backend.kafka, lambda: nullcontext(db), Demand(backend)).verdicts(purls)
    except (Unavailable, psycopg.OperationalError) as error:
        log.warning("Some packages are not tracked yet", cause=str(error).partition("\n")[0])
