"""Which registry of npm, PyPI or Maven is asked for a name: the one that the user's package manager would ask."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from licensestream.registries.local import indexes, npmrc
from licensestream.registries.local.repositories import maven_setup
from licensestream.registries.local.setups import Machine, Setup, host_of, read
from licensestream.registries.releases.protocol import Address
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.registries.sources import Source
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI, Ecosystem


class Manager(NamedTuple):
    setting: str
    read: Callable[[Machine, Path | None], Setup]
    files: str
    """What a message calls its settings."""
    api: str = ""
    """What follows the public registry's address."""
    sample: str = ""
    """The path of a file, in the form that the public registry's hosts have."""

    @property
    def variable(self) -> str:
        return f"LICENSESTREAM_{self.setting.upper()}"


MANAGERS = {
    NPM: Manager("npm_registry", npmrc.npm_setup, ".npmrc", sample="a/-/a-1.tgz"),
    PYPI: Manager("pypi_index", indexes.python_setup, "pip's or uv's settings", "simple/", "packages/a-1.tar.gz"),
    MAVEN: Manager("maven_repository", maven_setup, "settings.xml", sample="maven2/a/a/1/a-1.jar"),
}
ROUTING_FILES = (*npmrc.FILES, *indexes.FILES, "maven.config", "settings.xml")


def routing_in(file: Path) -> object:
    """Equal for two files that differ only in what does not choose a package's registry. Falsy if it chooses none."""
    try:
        if parse := npmrc.FILES.get(file.name):
            return {
                key: one for key, one in (read(file, parse) or {}).items() if key.lower().endswith("registry")
            } or None
        if file.name in indexes.FILES:
            return found if (found := read(file, indexes.FILES[file.name])) != indexes.Indexes() else None
        return read(file, str.split) if file.name in ROUTING_FILES and file.parent.name == ".mvn" else None
    except Refused as error:
        return error


@cache
def public_source(ecosystem: Ecosystem) -> Source | None:
    """The purl specification gives each type's, and its library has them."""
    from packageurl import validate

    url = getattr(validate.DEFINITIONS_BY_TYPE.get(ecosystem.name), "default_repository_url", None)
    return Source("", f"{url.rstrip('/')}/{MANAGERS[ecosystem].api}") if url else None


@cache
def is_public_host(ecosystem: Ecosystem, host: str) -> bool:
    """The public registry's own host, or another that serves it, such as Yarn's."""
    from packageurl.contrib.url2purl import purl_router

    own = host_of(public.location) if (public := public_source(ecosystem)) else ""
    if not host or host == own:
        return bool(host)
    sample = MANAGERS[ecosystem].sample
    # The library's patterns are loose enough to take in a stranger's host, so their wildcards are narrowed.
    for pattern, rule in purl_router:
        if rule.endpoint.__name__ == f"build_{ecosystem.name}_purl":
            domain, _, path = pattern.removeprefix("https?://").partition("/")
            domain = re.escape(domain.replace(".+", ".")).replace(r"\.\*", r"\.(org|com)")
            if re.fullmatch(re.sub(r"^(?=\\\.)", "[a-z]+", domain), host) and re.match(path, sample):
                return True
    return False


def address_of(source: Source) -> Address:
    return Address(f"{source.bare.rstrip('/')}/", source.authorization)


class Addresses:
    """Reads an ecosystem's settings when it is first asked about. Its methods raise `Refused`, with the cure."""

    def __init__(self, settings: RegistrySettings, variables: Mapping[str, str]) -> None:
        self._settings, self.machine = settings, Machine(variables)
        self._setups: dict[tuple[Ecosystem, Path | None], Setup] = {}

    def setup(self, ecosystem: Ecosystem, folder: Path | None = None) -> Setup:
        """Of a project in `folder`. With none, the user's own."""
        if (ecosystem, folder) not in self._setups:
            self._setups[ecosystem, folder] = MANAGERS[ecosystem].read(self.machine, folder)
        return self._setups[ecosystem, folder]

    def source(self, ecosystem: Ecosystem, folder: Path | None = None) -> Source:
        """The default registry: the setting, else the package manager's, else the public one."""
        setup, manager = self.setup(ecosystem, folder), MANAGERS[ecosystem]
        given = getattr(self._settings, manager.setting)
        source = Source("", given) if given else setup.default or public_source(ecosystem)
        if not source:
            raise Refused(f"No address is known for {ecosystem.registry}. Give it in {manager.variable}.")
        if fault := fault_of(source):
            place = manager.variable if given else manager.files
            raise Refused(f"The registry in {place} cannot be asked: {fault}. Give one in {manager.variable}.")
        return setup.signed(source)

    def default(self, ecosystem: Ecosystem) -> Address:
        """The one that the shared index reads. A project's files have no say in it."""
        return address_of(self.source(ecosystem))

    def is_chosen(self, ecosystem: Ecosystem, folder: Path | None = None) -> bool:
        """Whether the default registry is other than the public one, or a setting names it."""
        given = getattr(self._settings, MANAGERS[ecosystem].setting)
        return bool(given) or not is_public_host(ecosystem, host_of(self.source(ecosystem, folder).location))

    def pinned(self, ecosystem: Ecosystem, name: str, folder: Path | None = None) -> Source | None:
        """The only registry that a name may come from, if it has one."""
        pins, name = self.setup(ecosystem, folder).pinned, ecosystem.fold(name).lower()
        return pins.get(name) or pins.get(name.partition("/")[0])

    def is_default(self, ecosystem: Ecosystem, source: Source) -> bool:
        """Whether it is the one that the shared index reads, which stands for the public registry."""
        if is_public_host(ecosystem, host_of(source.location)):
            return True
        with suppress(Refused):
            return source.identity == self.source(ecosystem).identity
        return False

    def is_shared(self, ecosystem: Ecosystem, name: str) -> bool:
        """Whether the default registry may be asked about a name, and the shared index hold it."""
        source = self.pinned(ecosystem, name)
        return not source or self.is_default(ecosystem, source)


def fault_of(source: Source) -> str:
    """Why an address cannot be asked, if it cannot. It is not quoted: a password with a slash looks like a path."""
    if unset := re.search(r"\$\{[\w.]+\}", source.location):
        return f"it holds {unset[0]}, which is not set"
    if (
        not source.is_web
        or not host_of(source.bare)
        or not re.match(r"[^/]+//(\[.+\]|[^/:\s]+)(:\d{1,5})?(/\S*)?$", source.bare)
    ):
        return "it is no http or https address"
    return ""
