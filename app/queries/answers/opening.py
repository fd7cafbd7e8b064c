"""Chooses who answers a command."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from licensestream.gate.answers import Answers
from licensestream.queries.answers.settings import ClientSettings
from licensestream.runtime.config import Config


@contextmanager
def open_answers(config: Config) -> Iterator[Answers]:
    """Each branch imports only its own half, to keep a lookup quick."""
    client = config.get(ClientSettings)
    if client.server:
        from licensestream.queries.answers.remote import RemoteAnswers

        with RemoteAnswers(client.server, client.offline, client.token) as remote:
            yield remote
        return

    from licensestream.queries.answers.demand import Demand
    from licensestream.queries.answers.local import LocalAnswers
    from licensestream.services.backend import connect

    with connect(config) as backend, backend.database() as db:
        yield LocalAnswers(backend.kafka, lambda: nullcontext(db), None if client.offline else Demand(backend))
