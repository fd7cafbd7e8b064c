"""Chooses who answers a command."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from licensestream.gate.answers import Answers


@contextmanager
def open_answers(server: str | None, offline: bool) -> Iterator[Answers]:
    """Each branch imports only its own half, to keep a lookup quick."""
    if server:
        from licensestream.queries.answers.remote import RemoteAnswers

        with RemoteAnswers(server, offline) as remote:
            yield remote
        return

    from licensestream.queries.answers.demand import Demand
    from licensestream.queries.answers.local import LocalAnswers
    from licensestream.services.backend import connect

    with connect() as backend, backend.database() as db:
        yield LocalAnswers(backend.kafka, lambda: nullcontext(db), None if offline else Demand(backend))
