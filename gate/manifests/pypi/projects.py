"""pyproject.toml, in the standard's tables and in those of Poetry, uv, PDM and Flit; and the Pipfile."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from licensestream.gate.manifests import names
from licensestream.gate.manifests.dependencies import is_outside, unresolved_file, without_secrets
from licensestream.gate.manifests.disk import Disk, Members
from licensestream.gate.manifests.locking import Ask, Declared, Need
from licensestream.gate.manifests.manifest import Contents, Format, Given, left_out
from licensestream.gate.manifests.pypi.documents import parse_toml, table
from licensestream.gate.manifests.pypi.locks import pipfile_indexes, pipfile_place
from licensestream.gate.manifests.pypi.requests import (
    admits,
    ask_of,
    entry_of,
    from_place,
    never_holds,
    pythons_in,
    scope_of,
)
from licensestream.gate.manifests.pypi.requirements import files_near
from licensestream.registries.syntax import content_of, decode
from licensestream.schema.identity.ecosystems import PYPI

LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")

_NO_PACKAGES = ("source", "requires", "scripts", "pipenv")


def _listed(value: object, title: str) -> list[str]:
    """A table among them takes in another group, which is read by itself."""
    if not isinstance(value, list) or not all(isinstance(one, str | dict) for one in value):
        raise ValueError(f"{title[:100]} is not a list of requirements")
    return [one for one in value if isinstance(one, str)]


def _tables(value: object) -> list[dict[str, Any]]:
    return [table(one) for one in (value if isinstance(value, list) else [value])]


def pins_near(folder: Path, disk: Disk) -> list[Path]:
    locks = disk.files(folder, lambda file: names.by_name(file) in (*LOCKS, "Pipfile.lock"))
    return [*locks, *files_near(folder, disk)]


class _Workspace(NamedTuple):
    uv: dict[str, Any]
    members: dict[Path, str]
    """The name in each pyproject.toml."""


def _document(file: Path | None) -> dict[str, Any]:
    """One that cannot be read is reported when it is read itself."""
    with suppress(OSError, ValueError):
        document = parse_toml(decode(content_of(file))) if file else {}
        return {"name": str(table(document, "project").get("name")), "uv": table(document, "tool", "uv")}
    return {"name": "", "uv": {}}


def _workspace_at(folder: Path, disk: Disk) -> _Workspace:
    root = _document(file := disk.file(folder, "pyproject.toml"))
    listed = table(root["uv"], "workspace")
    left = (f"!{one}" for one in _listed(listed.get("exclude", []), "exclude"))
    files = Members([*_listed(listed.get("members", []), "members"), *left]).below(folder, "pyproject.toml", disk)
    members = {one: PYPI.fold(_document(one)["name"]) for one in files}
    return _Workspace(root["uv"], members | ({file: PYPI.fold(root["name"])} if file and files else {}))


def _groups(document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """The main one has no title."""
    project, tool = table(document, "project"), table(document, "tool")
    flit = table(tool, "flit", "metadata")
    yield from (("", one) for one in (project.get("dependencies", []), flit.get("requires", [])))
    yield "dev", table(tool, "uv").get("dev-dependencies", [])
    yield "dev", table(tool, "rye").get("dev-dependencies", [])
    for titled in (
        table(project, "optional-dependencies"),
        table(document, "dependency-groups"),
        table(tool, "pdm", "dev-dependencies"),
        table(flit, "requires-extra"),
    ):
        yield from titled.items()


def _poetrys_ask(name: str, entry: dict[str, Any], title: str, indexes: Mapping[str, str]) -> Ask:
    request = str(entry.get("version", "")).strip()
    pin = re.fullmatch(r"={0,2}\s*(\d[^\s|,]*)", request)
    ask = Ask(PYPI.fold(name), request, entry_of(name, f"=={pin[1]}" if pin else request), scope_of(title))
    if place := next((str(entry[key]) for key in ("git", "url", "path", "file") if key in entry), ""):
        ask = ask._replace(requested=place, entry=from_place(name, place))
    need: Need = "sometimes" if entry.keys() & {"python", "markers", "platform"} else "always"
    return ask._replace(need=need, remote=without_secrets(indexes.get(str(entry.get("source")), "")))


def _of_poetry(poetry: dict[str, Any]) -> Iterator[Ask]:
    indexes = {str(one.get("name")): str(one.get("url", "")) for one in _tables(poetry.get("source", []))}
    groups = [("", table(poetry, "dependencies")), ("dev", table(poetry, "dev-dependencies"))]
    groups += [(title, table(poetry, "group", title, "dependencies")) for title in table(poetry, "group")]
    pythons = str(table(poetry, "dependencies").get("python", ""))
    for title, listed in groups:
        for name in (one for one in listed if one.lower() != "python"):
            for entry in _tables({"version": listed[name]} if isinstance(listed[name], str) else listed[name]):
                ask = _poetrys_ask(name, entry, title, indexes)
                own = [one for one in pythons_in(pythons) if admits(str(entry.get("python", "")), one)]
                is_idle = not own or never_holds(str(entry.get("markers", "")), pythons)
                yield ask._replace(need="supplied") if is_idle else ask


def _with_source(ask: Ask, source: object, indexes: Mapping[str, str]) -> Ask:
    for one in _tables(source):
        if one.get("workspace"):
            return ask._replace(entry=None)
        if place := next((str(one[key]) for key in ("git", "url", "path") if key in one), ""):
            return ask._replace(entry=from_place(ask.name, place))
        ask = ask._replace(remote=without_secrets(indexes.get(str(one.get("index")), "")))
    return ask


def _dynamic_files(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The files that setuptools or Hatch's plugin reads requirements from, each with the field that it fills."""
    dynamic = table(document, "tool", "setuptools", "dynamic")
    hook = table(document, "tool", "hatch", "metadata", "hooks", "requirements_txt")
    found = [("dependencies", one) for one in (table(dynamic, "dependencies").get("file"), hook.get("files"))]
    for one in table(dynamic, "optional-dependencies").values():
        found.append(("optional-dependencies", table(one).get("file")))
    found += [("optional-dependencies", one) for one in table(hook, "optional-dependencies").values()]
    for field, files in found:
        yield from ((field, one) for one in _listed([files] if isinstance(files, str) else files or [], field))


def _asks(document: dict[str, Any], settings: list[dict[str, Any]], members: Mapping[str, Path]) -> Iterator[Ask]:
    project = table(document, "project")
    own, pythons = PYPI.fold(str(project.get("name"))), str(project.get("requires-python", ""))
    sources = {PYPI.fold(name): one for uv in settings for name, one in table(uv, "sources").items()}
    indexes = {str(one.get("name")): str(one.get("url", "")) for uv in settings for one in _tables(uv.get("index", []))}
    by_poetry = list(_of_poetry(table(document, "tool", "poetry")))
    # Poetry's table may only say where a requirement of the standard one comes from.
    refined = {one.name: one for one in by_poetry if one.remote or is_outside(one.entry)}
    standard = set()
    for title, listed in _groups(document):
        for text in _listed(listed, title or "dependencies"):
            ask = ask_of(text.removeprefix("-e "), scope_of(title), pythons)._replace(group=PYPI.fold(title))
            if other := refined.get(ask.name):
                ask = ask._replace(entry=other.entry if is_outside(other.entry) else ask.entry, remote=other.remote)
            if ask.name != own:
                standard.add(ask.name)
                ask = _with_source(ask, sources.get(ask.name, []), indexes)
                yield ask if ask.entry else ask._replace(member=members.get(ask.name))
    yield from (one for one in by_poetry if one.requested or one.name not in standard)


def read_pyproject(given: Given) -> Contents | None:
    """None if it only holds the settings of tools."""
    document, disk = parse_toml(given.text), given.disk
    tool, project = table(document, "tool"), table(document, "project")
    settings, members = [table(tool, "uv")], dict[Path, str]()
    locks, pins, below = list[Path](), list[Path](), list[Path]()
    if path := given.path:
        root = next((one for one in path.parents if path in disk.once(_workspace_at, one).members), path.parent)
        uv, members = disk.once(_workspace_at, root)
        settings, pins = [uv, *settings], pins_near(path.parent, disk)
        locks = [one for one in pins if one.name.lower() in LOCKS]
        locks = locks or list(filter(None, [disk.file(root, "uv.lock")]))
        below = [one for one in members if root == path.parent and one != path]
    asks = list(_asks(document, settings, {name: file.parent for file, name in members.items()}))
    if not (asks or project or below or "poetry" in tool):
        return None
    dynamic = set(_listed(project.get("dynamic", []), "dynamic")) & {"dependencies", "optional-dependencies"}
    used = (disk.file(ask.member, "pyproject.toml") for ask in asks if ask.member)
    files: list[tuple[Path, Format | None]] = [(one, None) for one in locks or used if one]
    faults, includes = [], []
    for field, written in _dynamic_files(document):
        dynamic.discard(field)
        found = disk.find(path.parent, written) if path else []
        files += [(one, "requirements") for one in found]
        includes += found if field == "dependencies" else []
        faults += [] if found else [unresolved_file(written, f"{given.name} includes it, and it is not there", PYPI)]
    scripts = [one for name in ("setup.py", "setup.cfg") if path and (one := disk.file(path.parent, name))]
    is_told = any(re.search(r"install.requires|extras_require|\*\*|pbr", decode(content_of(one))) for one in scripts)
    is_computed = dynamic and not is_told and "poetry" not in tool
    overridden = [ask_of(text).name for uv in settings for text in _listed(uv.get("override-dependencies", []), "uv")]
    overridden += map(PYPI.fold, table(tool, "pdm", "resolution", "overrides"))
    declared = Declared(
        asks,
        admits,
        doubts=[unresolved_file(given.name, "its build computes its requirements; lock it", PYPI)] * bool(is_computed),
        overrides=dict.fromkeys(overridden, ("",)),
        locks=locks,
        pins=pins,
        members=below,
    )
    tools = _listed(table(document, "build-system").get("requires", []), "build-system.requires")
    return Contents(
        "pyproject.toml",
        faults,
        notes=left_out("being tools that build the project", (ask_of(text).name for text in tools)),
        sources=_sources(tool, settings),
        declared=declared,
        leads_to=[*files, *((one, None) for one in scripts)],
        includes=includes,
    )


def _sources(tool: dict[str, Any], settings: list[dict[str, Any]]) -> list[str]:
    """The indexes that may serve any package."""
    listed = [one for uv in settings for one in _tables(uv.get("index", []))]
    listed += (one for name in ("poetry", "pdm") for one in _tables(table(tool, name).get("source", [])))
    general = (one for one in listed if "url" in one and not one.get("explicit") and one.get("priority") != "explicit")
    return list(dict.fromkeys(without_secrets(str(one["url"])) for one in general))


def read_pipfile(given: Given) -> Contents:
    document = parse_toml(given.text)
    indexes, asks = pipfile_indexes(document.get("source")), []
    for category in (key for key in document if key not in _NO_PACKAGES):
        for written, value in table(document, category).items():
            one = {"version": value} if isinstance(value, str) else table(value)
            name, place, request = ask_of(written).name, pipfile_place(one), str(one.get("version", "")).strip()
            place = place or (request if "://" in request else "")
            entry = from_place(name, place) if place else entry_of(name, request)
            is_plain = one.keys() <= {"version", "extras", "index"} and "://" not in request
            remote = indexes.get(str(one["index"]) if "index" in one else None, "")
            if place.rstrip("/") != ".":
                need: Need = "always" if is_plain else "sometimes"
                asks.append(Ask(name, place or request, entry, scope_of(category), need, remote=remote))
    lock = given.disk.file(given.path.parent, "Pipfile.lock") if given.path else None
    declared = Declared(asks, admits, locks=[lock] if lock else [])
    return Contents("Pipfile", (), declared=declared, leads_to=[(one, None) for one in declared.locks])
