"""What a command can ask of the projects, in the index or on a server."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Protocol

from licensestream.portfolio.records import Asked, Detail, Standing, Usages
from licensestream.queries.answers.settings import ClientSettings
from licensestream.runtime.config import Config
from licensestream.schema.projects import Contents


class Portfolio(Protocol):
    def standings(self) -> list[Standing]: ...

    def detail(self, name: str) -> Detail | None: ...

    def users(self, asked: Asked) -> Usages: ...

    def record(self, name: str, contents: Contents) -> Detail: ...

    def remove(self, name: str) -> bool:
        """False if there is no such project."""


@contextmanager
def open_portfolio(config: Config) -> Iterator[Portfolio]:
    client = config.get(ClientSettings)
    if client.server:
        from licensestream.portfolio.remote import RemotePortfolio

        with RemotePortfolio(config) as remote:
            yield remote
        return

    from licensestream.portfolio.local import LocalPortfolio
    from licensestream.queries.answers.awaiting import Arrivals
    from licensestream.queries.answers.demand import Demand
    from licensestream.queries.answers.local import LocalAnswers
    from licensestream.services.backend import connect

    with connect(config) as backend, backend.database() as db:
        answers = LocalAnswers(backend.kafka, lambda: nullcontext(db), None if client.offline else Demand(backend))
        yield LocalPortfolio(answers, Arrivals(backend), patient=True)
