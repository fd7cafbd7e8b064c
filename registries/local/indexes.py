"""The indexes of pip and uv, and those that a project lists for Poetry, PDM and Pipenv."""

import configparser
import netrc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from licensestream.registries.local.setups import Machine, Setup, host_of, parse_toml, read, source_of, table
from licensestream.registries.sources import Source, basic
from licensestream.schema.identity.ecosystems import PYPI

_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_ETC = Path("/etc")
_LOGINS = ("UV_INDEX_{}_", "POETRY_HTTP_BASIC_{}_")


@dataclass
class Indexes:
    """Each list has the strongest first."""

    defaults: list[Source] = field(default_factory=list)
    extra: list[Source] = field(default_factory=list)
    listed: list[Source] = field(default_factory=list)
    pinned: dict[str, str] = field(default_factory=dict)
    """A package's folded name, with the name of its index."""
    links: list[Source] = field(default_factory=list)
    strategy: str = ""

    def add(self, weaker: "Indexes") -> None:
        self.defaults += weaker.defaults
        self.extra += weaker.extra
        self.listed += weaker.listed
        self.links += weaker.links
        self.pinned, self.strategy = weaker.pinned | self.pinned, self.strategy or weaker.strategy


def _sources(value: object) -> list[Source]:
    words = value.split() if isinstance(value, str) else value if isinstance(value, list) else []
    return [Source("", word.strip("\"'")) for word in words if isinstance(word, str)]


def _tables(value: object) -> list[dict[str, Any]]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _addressed(value: object) -> Iterator[tuple[Source, dict[str, Any]]]:
    return ((Source(str(one.get("name", "")), str(one["url"])), one) for one in _tables(value) if "url" in one)


def _pins(packages: dict[str, Any], key: str) -> dict[str, str]:
    return {PYPI.fold(name): str(one[key]) for name, said in packages.items() for one in _tables(said) if key in one}


def _ini(text: str) -> dict[tuple[str, str], str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text.replace("\r\n", "\n").replace("\r", "\n"))
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [["?"]])[0][0]
        raise ValueError(f"line {line} is no setting under a heading such as [global]") from None
    entries = ((section, *entry) for section in parser.sections() for entry in parser.items(section))
    return {(section.strip().lower(), key.replace("_", "-").lstrip("-")): value for section, key, value in entries}


def _folders(machine: Machine) -> list[Path]:
    """Of the machine's settings and then the user's."""
    if sys.platform == "win32":
        return [Path(machine.get("PROGRAMDATA")), Path(machine.get("APPDATA"))]
    shared = [Path(one) for one in machine.get("XDG_CONFIG_DIRS").split(":")[::-1] if one] or [_ETC / "xdg"]
    return [_ETC, *shared, machine.path(machine.get("XDG_CONFIG_HOME") or "~/.config")]


def _pip_files(machine: Machine) -> list[Path]:
    """The weakest first."""
    if (named := machine.get("PIP_CONFIG_FILE")) == os.devnull:
        return []
    name, (*shared, own) = "pip.ini" if sys.platform == "win32" else "pip.conf", _folders(machine)
    files = [*(folder / "pip" / name for folder in shared), _ETC / name]
    users = [machine.home / ".pip", machine.home / "pip", own / "pip"]
    if sys.platform == "darwin":
        files.append(Path("/Library/Application Support/pip", name))
        users.append(machine.home / "Library/Application Support/pip")
    files += [] if named and os.path.isfile(named) else [folder / name for folder in users]  # noqa: PTH113
    files += [Path(site, name)] if (site := machine.get("VIRTUAL_ENV")) else []
    return files + [Path(named)] * bool(named)


def _of_pip(machine: Machine) -> Indexes:
    said = {key: value for file in _pip_files(machine) for key, value in (read(file, _ini) or {}).items()}

    def setting(key: str) -> list[Source]:
        variable = machine.get(f"PIP_{key.upper().replace('-', '_')}")
        return _sources(variable or said.get(("install", key)) or said.get(("global", key)))

    return Indexes(setting("index-url")[:1], setting("extra-index-url"), links=setting("find-links"))


def _of_uv(settings: dict[str, Any]) -> Indexes:
    found = Indexes(pinned=_pins(table(settings, "sources"), "index"), strategy=str(settings.get("index-strategy", "")))
    for source, said in _addressed(settings.get("index")):
        kind = found.defaults if said.get("default") else found.listed if said.get("explicit") else found.extra
        (found.links if said.get("format") == "flat" else kind).append(source)
    for part in (table(settings, "pip"), settings):
        found.defaults += _sources(part.get("index-url"))
        found.extra += _sources(part.get("extra-index-url"))
        found.links += _sources(part.get("find-links"))
    return found


def _of_project(document: dict[str, Any]) -> Indexes:
    found, poetry = _of_uv(table(document, "tool", "uv")), table(document, "tool", "poetry")
    groups = [poetry, *map(table, table(poetry, "group").values())]
    for packages in (table(poetry, "dev-dependencies"), *(table(group, "dependencies") for group in groups)):
        found.pinned |= _pins(packages, "source")
    sources = [*_addressed(poetry.get("source")), *_addressed(table(document, "tool", "pdm").get("source"))]
    for source, said in sources:
        if said.get("type") == "find_links":
            found.links.append(source)
        elif source.name.lower() == "pypi" or said.get("priority") == "default":
            found.defaults.append(source)
        else:  # Poetry's lock file says which of them each package is from, and PDM's does not.
            (found.listed if poetry.get("source") else found.extra).append(source)
    return found


def _of_pipfile(document: dict[str, Any]) -> Indexes:
    sources = [source for source, _ in _addressed(document.get("source"))]
    pinned = {name: index for part in document.values() for name, index in _pins(table(part), "index").items()}
    return Indexes(sources[:1], listed=sources[1:], pinned=pinned)


FILES = {
    "uv.toml": lambda text: _of_uv(parse_toml(text)),
    "pyproject.toml": lambda text: _of_project(parse_toml(text)),
    "Pipfile": lambda text: _of_pipfile(parse_toml(text)),
}
"""Of a project's folder, each outranking those after it."""


def _of_variables(machine: Machine) -> Indexes:
    def named(*variables: str) -> list[Source]:
        words = (word for variable in variables for word in machine.get(variable).split())
        return [Source(*word.split("=", 1)) if re.match(r"[\w.-]+=", word) else Source("", word) for word in words]

    defaults, extra = named("UV_DEFAULT_INDEX", "UV_INDEX_URL"), named("UV_INDEX", "UV_EXTRA_INDEX_URL")
    return Indexes(defaults, extra, strategy=machine.get("UV_INDEX_STRATEGY"))


def _completed(machine: Machine, source: Source) -> Source:
    """With its variables filled in, and the credentials that are given for its name."""
    address = _VARIABLE.sub(lambda one: machine.for_project(one[1] or one[2], "") or one[0], source.location)
    source = source_of(source.name, source.location, address)
    for form in _LOGINS if source.name else ():
        prefix = form.format(re.sub(r"\W", "_", source.name).upper())
        if any(login := (machine.get(f"{prefix}USERNAME"), machine.get(f"{prefix}PASSWORD"))):
            return replace(source, authorization=basic(*login))
    return source


def _netrc(machine: Machine, source: Source) -> str | None:
    """Its `default` entry is for no registry in particular, and so goes to none."""
    for name in [machine.get("NETRC")] if machine.get("NETRC") else ["~/.netrc", "~/_netrc"]:
        with suppress(OSError, KeyError, ValueError, netrc.NetrcParseError):  # The index's 401 will tell.
            user, account, password = netrc.netrc(machine.path(name)).hosts[host_of(source.location)]
            return basic(user or account or "", password or "")
    return None


def python_setup(machine: Machine, folder: Path | None) -> Setup:
    """With no `folder`, the user's and the machine's settings alone."""
    found, pip, folders = _of_variables(machine), _of_pip(machine), machine.above(folder)
    for one in folders:
        for name, parse in FILES.items():
            found.add(read(one / name, parse) or Indexes())
    if not (found.defaults or any((one / "uv.lock").exists() for one in folders)):
        found.defaults += pip.defaults
    named = machine.get("UV_CONFIG_FILE")
    for file in [Path(named)] if named else [one / "uv/uv.toml" for one in reversed(_folders(machine))]:
        found.add(read(file, FILES["uv.toml"]) or Indexes())
    found.add(pip)
    defaults, extra, listed = (
        [_completed(machine, one) for one in part] for part in (found.defaults, found.extra, found.listed)
    )
    every = (*defaults, *extra, *listed)
    by_name = {one.name.lower(): one for one in reversed(every)}

    def login(source: Source) -> str | None:
        same = (Setup().signed(one).authorization for one in every if one.identity == source.identity)
        return next(filter(None, same), None) or _netrc(machine, source)

    pins = ((name, index.lower()) for name, index in found.pinned.items())
    return Setup(
        next(iter(defaults), None),
        tuple(extra),
        extra_first=not pip.extra and found.strategy != "unsafe-best-match",
        pinned={name: by_name.get(at) or Source("", at) for name, at in pins if at in by_name or at != "pypi"},
        listed=every,
        unasked=tuple(found.links),
        login=login,
    )
