"""Opens the registry or the feed of npm, PyPI or Maven."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from licensestream.licensing.classifier import Classifier
from licensestream.registries.http.confined import ConfinedHttp
from licensestream.registries.http.links import LinkFollower
from licensestream.registries.http.rests import Rests
from licensestream.registries.maven.registry import MavenRepository
from licensestream.registries.npm.feed import NpmFeed
from licensestream.registries.npm.registry import NpmRegistry
from licensestream.registries.pypi.feed import PyPIFeed
from licensestream.registries.pypi.registry import PyPIIndex
from licensestream.registries.releases.asking import Asker
from licensestream.registries.releases.documents import Documents
from licensestream.registries.releases.protocol import Address, ChangeFeed, ReleaseRegistry
from licensestream.registries.releases.registry import Registry
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NPM, PYPI, Ecosystem

_KINDS: tuple[type[Registry], ...] = (NpmRegistry, PyPIIndex, MavenRepository)
_REGISTRIES = {kind.ecosystem: kind for kind in _KINDS}
_FEEDS: dict[Ecosystem, Callable[[str, Asker], ChangeFeed]] = {NPM: NpmFeed, PYPI: PyPIFeed}


@asynccontextmanager
async def open_registry(
    ecosystem: Ecosystem,
    address: Address,
    settings: RegistrySettings,
    *,
    classifier: Callable[[], Classifier] | None = None,
    patience: float = 10,
    rests: Rests | None = None,
    on_wait: Callable[[], object] = lambda: None,
    taking: type[Documents] = Documents,
) -> AsyncIterator[ReleaseRegistry]:
    """`classifier` gives the one that says which documents a release needs. Without it, every archive is read.

    A request waits `patience` seconds for a fault to pass. Opening makes no request.
    """
    rests = rests or Rests()
    async with _client(ecosystem, address, settings, patience, rests, on_wait) as http:
        links = LinkFollower(settings, rests)
        asker, documents = Asker(http, ecosystem.registry, address.url), taking(http, links, settings, classifier)
        registry = _REGISTRIES[ecosystem](address.url, asker, documents, settings.registry_concurrency)
        try:
            yield registry
        finally:
            await registry.close()
            await links.close()


@asynccontextmanager
async def open_feed(
    ecosystem: Ecosystem,
    address: Address,
    settings: RegistrySettings,
    *,
    patience: float = 10,
    rests: Rests | None = None,
    on_wait: Callable[[], object] = lambda: None,
) -> AsyncIterator[ChangeFeed]:
    """`address` is that of npm's feed, or of PyPI's simple index."""
    if ecosystem not in _FEEDS:
        raise Refused(f"No feed of {ecosystem.name} can be followed. Its packages are tracked once they are looked up.")
    async with _client(ecosystem, address, settings, patience, rests or Rests(), on_wait) as http:
        yield _FEEDS[ecosystem](address.url, Asker(http, f"the feed of {ecosystem.name}", address.url))


def _client(
    ecosystem: Ecosystem,
    address: Address,
    settings: RegistrySettings,
    patience: float,
    rests: Rests,
    on_wait: Callable[[], object],
) -> ConfinedHttp:
    try:
        roots = _REGISTRIES[ecosystem].folders(address.url, settings)
        return ConfinedHttp(settings, roots, address.authorization, patience=patience, rests=rests, on_wait=on_wait)
    except ValueError as error:
        raise Refused(f"The address of {ecosystem.registry} is malformed ({error}). Correct it.") from None
