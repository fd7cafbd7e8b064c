"""Which sources NuGet would ask for a name, and where it keeps packages: the chain of nuget.config files."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from licensestream.registries.nuget.sources import NUGET_ORG, Source, authorization, located
from licensestream.registries.syntax import attribute, children, content_of, decode, parse_xml, tag
from licensestream.schema.errors import Refused
from licensestream.schema.identity.nuget import fold

_MACHINE_FOLDERS = {"darwin": "/Library/Application Support", "linux": "/etc/opt"}
_ROUTING = ("packagesources", "disabledpackagesources", "packagesourcemapping")
_ESCAPED = re.compile(r"_x([0-9a-f]{4})_", re.IGNORECASE)


class Overrides(NamedTuple):
    """What a project's own properties put in place of the files' settings."""

    config_file: str = ""
    config_folder: str = ""
    sources: tuple[str, ...] = ()
    more_sources: tuple[str, ...] = ()
    package_folders: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class NuGetConfig:
    sources: tuple[Source, ...]
    patterns: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The source mapping: each folded pattern, with the folded names of its sources."""
    package_folders: tuple[Path, ...] = ()
    """The global one, and then the fallback ones."""
    repository: Path | None = None
    """Where packages.config's packages go."""

    def sources_for(self, name: str) -> tuple[Source, ...]:
        """The name itself outranks a prefix, and a longer prefix a shorter one."""
        if not self.patterns:
            return self.sources
        name = fold(name)
        candidates = (name, *(f"{name[:length]}*" for length in range(len(name), -1, -1)))
        mapped = next((self.patterns[one] for one in candidates if one in self.patterns), frozenset())
        return tuple(source for source in self.sources if source.name.lower() in mapped)


class _Entry(NamedTuple):
    element: Element
    folder: Path


def _listed(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(one for one in folder.iterdir() if re.fullmatch(pattern, one.name.lower()) and one.is_file())
    except OSError:
        return []


class Configs:
    """Reads each file, and each chain of files, once. `only` is as `dotnet restore --configfile`."""

    def __init__(self, variables: Mapping[str, str], only: Path | None = None) -> None:
        self._variables, self._only = variables, only
        self._chains: dict[Path, tuple[Path, ...]] = {}
        self._configs: dict[object, NuGetConfig] = {}
        self._home = Path(
            self._variable("DOTNET_CLI_HOME", "USERPROFILE" if sys.platform == "win32" else "HOME") or "~"
        )

    def _variable(self, *names: str) -> str:
        return next(filter(None, map(self._variables.get, names)), "")

    def of(self, folder: Path, overrides: Overrides | None = None) -> NuGetConfig:
        overrides = overrides or Overrides()
        named = Path(located(overrides.config_file, folder)) if overrides.config_file else None
        if named and not named.is_file():  # MSBuild takes it from where the restore was started.
            named = Path(located(overrides.config_file, Path.cwd()))
        only = self._only or named
        chain = (only.absolute(),) if only else self._chain(Path(located(overrides.config_folder, folder)))
        if (chain, None) not in self._configs:
            self._configs[chain, None] = self._merged(chain, alone=only is not None)
        config = self._configs[chain, None]
        if not any(overrides[2:]):
            return config
        replacing, adding, folders = (
            tuple(located(one, folder) for one in listed)
            for listed in (overrides.sources, overrides.more_sources, overrides.package_folders)
        )
        known = {source.identity: source for source in config.sources}
        own = [known.get(Source("", one).identity) or Source("", one) for one in (*replacing, *adding)]
        sources = tuple(dict.fromkeys((*(() if replacing else config.sources), *own)))
        changed = replace(config, sources=sources, package_folders=(*map(Path, folders), *config.package_folders))
        return self._configs.setdefault((chain, sources, folders), changed)

    def _chain(self, folder: Path) -> tuple[Path, ...]:
        """The farthest first."""
        if folder not in self._chains:
            above = () if folder.parent == folder else self._chain(folder.parent)
            self._chains[folder] = (*above, *_listed(folder, r"nuget\.config")[-1:])
        return self._chains[folder]

    def _outer_files(self) -> Iterator[Path | None]:
        """The machine's and the user's. None stands for the user's file that NuGet would write, were there none."""
        machine = self._variable("NUGET_COMMON_APPLICATION_DATA", "PROGRAMFILES(X86)")
        yield from _listed(
            Path(machine or _MACHINE_FOLDERS.get(sys.platform, "/etc/opt"), "NuGet/Config"), r".+\.config"
        )
        if sys.platform == "win32":
            folders = [Path(self._variable("APPDATA"), "NuGet")]
        else:
            folders = [self._home.expanduser() / ".nuget/NuGet", self._home.expanduser() / ".config/NuGet"]
        yield from (file for folder in folders for file in _listed(folder / "config", r".+\.config"))
        yield next((file for folder in folders for file in _listed(folder, r"nuget\.config")), None)

    def _sections(self, files: Sequence[Path | None]) -> dict[str, dict[str, _Entry]]:
        sections: dict[str, dict[str, _Entry]] = {}
        for file in files:
            for section in _root(file):
                entries = sections.setdefault(tag(section), {})
                for element in section:
                    if tag(element) == "clear":
                        entries.clear()
                    elif tag(element) != "remove":  # NuGet knows no such thing.
                        name = _ESCAPED.sub(lambda code: chr(int(code[1], 16)), tag(element))
                        key = name if tag(section) == "packagesourcecredentials" else attribute(element, "key")
                        entries[key.lower()] = _Entry(element, file.parent if file else Path())
        return sections

    def _value(self, element: Element) -> str:
        def variable(found: re.Match[str]) -> str:
            return self._variables.get(found[1].upper() if sys.platform == "win32" else found[1], found[0])

        return re.sub(r"%([^%]+)%", variable, attribute(element, "value"))

    def _merged(self, chain: Sequence[Path], *, alone: bool) -> NuGetConfig:
        sections = self._sections([*(() if alone else self._outer_files()), *chain])

        def places(section: str) -> dict[str, str]:
            values = ((key, self._value(one.element), one.folder) for key, one in sections.get(section, {}).items())
            return {key: located(value, folder) for key, value, folder in values if value}

        sources = []
        for key, location in places("packagesources").items():
            if key not in sections.get("disabledpackagesources", {}):
                login = sections.get("packagesourcecredentials", {}).get(key)
                stored = {attribute(one, "key").lower(): self._value(one) for one in login.element} if login else {}
                source = Source(attribute(sections["packagesources"][key].element, "key"), location)
                sources.append(replace(source, authorization=authorization(source, stored, self._variables)))
        patterns: dict[str, frozenset[str]] = {}
        for key, entry in sections.get("packagesourcemapping", {}).items():
            for pattern in (fold(attribute(one, "pattern")) for one in children(entry.element, "package")):
                patterns[pattern] = patterns.get(pattern, frozenset()) | {key}
        settings = places("config")
        packages = self._variable("NUGET_PACKAGES") or settings.get("globalpackagesfolder")
        fallbacks = filter(None, self._variable("NUGET_FALLBACK_PACKAGES").split(";"))
        folders = [packages or self._home.expanduser() / ".nuget/packages", *fallbacks]
        folders += places("fallbackpackagefolders").values()
        repository = Path(settings["repositorypath"]) if "repositorypath" in settings else None
        return NuGetConfig(tuple(sources), patterns, tuple(map(Path, folders)), repository)


def routing_in(file: Path) -> list[object]:
    """Equal for two files that differ only in what does not choose a package's source, such as credentials."""
    try:
        sections = [one for one in _root(file) if tag(one) in _ROUTING]
    except Refused:  # It is not there, or is not NuGet's.
        return []
    return [
        (tag(one), *(attribute(one, key) for key in ("key", "value", "pattern"))) for s in sections for one in s.iter()
    ]


def _root(file: Path | None) -> Element:
    first = (
        f'<configuration><packageSources><add key="nuget.org" value="{NUGET_ORG}"/></packageSources></configuration>'
    )
    try:
        root = parse_xml(decode(content_of(file)).lstrip() if file else first)
    except (ValueError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refused(f"Cannot read {file}: {cause}. It says which packages are private, so mend it.") from None
    if tag(root) != "configuration":
        raise Refused(f"Cannot read {file}: its root is not <configuration>, so NuGet would refuse it too.")
    return root
