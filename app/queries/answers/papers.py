"""Chooses who gives the packages' files: for a command, and for the server."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from licensestream.gate.notices.collecting import Finder
from licensestream.gate.notices.keeping import Keeper, Sought
from licensestream.gate.report import CheckedPackage, Report
from licensestream.queries.answers.opening import asking_of, cache_of, set_logs_up
from licensestream.queries.answers.settings import ClientSettings
from licensestream.registries.local.addresses import Addresses
from licensestream.registries.papers.record import Papers
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused
from licensestream.schema.identity.purls import Wanted, parse_purl, private_among

if TYPE_CHECKING:
    from licensestream.gate.direct.answers import RoutedAnswers

_SERVER_SECONDS = 10


@contextmanager
def routed_papers(
    config: Config, answers: "RoutedAnswers", on_progress: Callable[[int, int], None]
) -> Iterator[Finder]:
    """From where each verdict came. With a server, that fetches the public packages."""

    def grant(due: int) -> int:
        set_logs_up(config)
        return due

    with ExitStack() as stack:
        client, server = config.get(ClientSettings), None
        if client.server:
            from licensestream.queries.answers.remote import RemoteAnswers

            server = stack.enter_context(RemoteAnswers.of(config)).papers
        keeper = Keeper(asking_of(config), cache_of(config), server, on_progress, grant)
        yield Finder(keeper, lambda entry: Sought(entry.wanted, *answers.places(entry.purl)))


class PublicPapers:
    """From the registries that the index reads, for one request."""

    def __init__(self, config: Config, grant: Callable[[int], int], *, offline: bool) -> None:
        self._asking = asking_of(config)._replace(offline=offline, wait_seconds=_SERVER_SECONDS)
        self._addresses = Addresses(self._asking.registries, config.variables)
        self._keeper = Keeper(self._asking, cache_of(config), grant=grant)

    def _sought(self, wanted: Wanted) -> Sought:
        if not wanted.version or not wanted.ecosystem.indexed:
            raise Refused(f"Give an exact version of NuGet, npm, PyPI or Maven, which {wanted.purl[:200]} is not.")
        if wanted.ecosystem.has_catalog:
            return Sought(wanted, public=self._asking.public)
        return Sought(wanted, public=self._addresses.source(wanted.ecosystem))

    def of(self, purls: Sequence[str]) -> list[Papers]:
        return self._keeper.papers([self._sought(parse_purl(purl)) for purl in purls])

    def finder(self, report: Report, private: Sequence[str]) -> Finder:
        hidden = private_among((one.wanted for one in report.packages), private)

        def locate(entry: CheckedPackage) -> Sought:
            return Sought(entry.wanted) if entry.wanted in hidden else self._sought(entry.wanted)

        return Finder(self._keeper, locate)
