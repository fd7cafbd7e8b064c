"""The lock files of uv, Poetry, PDM and Pipenv, and the standard pylock.toml."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import Field

from licensestream.gate.manifests.dependencies import NOT_HELD, unresolved, without_secrets
from licensestream.gate.manifests.graph import Hash, Node, hashes_of
from licensestream.gate.manifests.locking import Held, Lock
from licensestream.gate.manifests.manifest import Contents, Format, Given, own_projects
from licensestream.gate.manifests.pypi.documents import parse_toml, table
from licensestream.gate.manifests.pypi.requests import ask_of, entry_of, exact, from_place, scope_of
from licensestream.licensing.policy.decisions import Scope
from licensestream.registries.syntax import parse_json
from licensestream.schema.identity.ecosystems import PYPI
from licensestream.schema.record import Model

_VCS = ("git", "hg", "svn", "bzr")
_HASHED_PATH = re.compile(r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/")
_MOST_VERSIONS = 50
"""Of one name that a need is taken to lead to. Any more still ship."""


def _node(name: str, version: str, place: str = "", remote: str = "", groups: Iterable[str] = ()) -> Node:
    scopes = set(map(scope_of, groups))
    return Node(
        from_place(name, place) if place else exact(name, version),
        scope="runtime" if "runtime" in scopes else "development" if scopes else None,
        remote="" if place else without_secrets(remote),
    )


def _hashes(files: object) -> tuple[Hash, ...]:
    """A file is a table with its name or address, and `hash` or `hashes`, or else only `sha256:...`."""
    found: list[Hash] = []
    for one in filter(None, files) if isinstance(files, list) else ():
        file = one if isinstance(one, dict) else {"hash": one}
        address = next((str(file[key]) for key in ("name", "file", "filename", "url", "path") if key in file), "")
        name = address.partition("#")[0].partition("?")[0].rpartition("/")[2]
        several = file.get("hashes")
        pairs = several.items() if isinstance(several, dict) else [str(file.get("hash")).partition(":")[::2]]
        found += (own for algorithm, value in pairs for own in hashes_of(algorithm, value, name))
    return tuple(found)


def _is_root(path: object) -> bool:
    return isinstance(path, str) and bool(path) and posixpath.normpath(path.replace("\\", "/")) == "."


def _host_of(files: Sequence[dict[str, Any]]) -> str:
    """Where only a file's address is known. The public index and its mirrors keep files under their hashes."""
    address = next((str(one.get("url") or one.get("path") or "") for one in files), "")
    if not address or _HASHED_PATH.search(address):
        return ""
    return found[0] if (found := re.match(r"https?://[^/]++", address)) else posixpath.dirname(address) or "."


def _shared(
    format: Format, listed: list[tuple[str, Node, Iterable[str]]], command: str, groups: Iterable[str] | None = None
) -> Contents:
    """From each entry's name, its node, and the names that it needs."""
    named: dict[str, list[Node]] = defaultdict(list)
    for name, node, _ in listed:
        named[PYPI.fold(name)].append(node)
    for _, node, needs in listed:
        others = (other for name in needs for other in named.get(PYPI.fold(name), [])[:_MOST_VERSIONS])
        node.needs = [(other, "") for other in others]
    held = [Held(name, node) for name, nodes in named.items() for node in nodes]
    lock = Lock(command, shared=held, groups=None if groups is None else set(map(PYPI.fold, groups)))
    return Contents(format, [node for _, node, _ in listed], lock=lock)


class _UvNeed(Model):
    name: str
    version: str = ""
    source: dict[str, Any] | None = None


class _UvMetadata(Model):
    requires: list[_UvNeed] = Field([], alias="requires-dist")
    groups: dict[str, list[_UvNeed]] = Field({}, alias="requires-dev")


class _UvPackage(Model):
    name: str
    version: str = ""
    source: dict[str, Any]
    dependencies: list[_UvNeed] = Field(default_factory=list)
    extras: dict[str, list[_UvNeed]] = Field({}, alias="optional-dependencies")
    groups: dict[str, list[_UvNeed]] = Field({}, alias="dev-dependencies")
    metadata: _UvMetadata = _UvMetadata()
    sdist: Any = None
    wheels: Any = None


class _UvManifest(Model):
    members: frozenset[str] = frozenset()
    requirements: list[_UvNeed] = Field(default_factory=list)
    groups: dict[str, list[_UvNeed]] = Field({}, alias="dependency-groups")


class _UvFile(Model):
    version: int
    manifest: _UvManifest = _UvManifest()
    package: list[_UvPackage] = Field(default_factory=list)
    distribution: None = None
    """The layout of the first previews, which is refused."""


def read_uv(given: Given) -> Contents:
    file = _UvFile.model_validate(parse_toml(given.text))
    named: dict[str, list[tuple[_UvPackage, Held]]] = defaultdict(list)
    nodes = []
    for package in file.package:
        source, name = package.source, PYPI.fold(package.name)
        folder = str(source.get("editable") or source.get("virtual") or source.get("directory") or "")
        if folder and (_is_root(folder) or package.name in file.manifest.members):
            named[name].append((package, Held(name, None, member=posixpath.normpath(folder))))
        else:
            place = "" if "registry" in source else str(next(iter(source.values()), "?"))
            nodes.append(node := _node(name, package.version, place, str(source.get("registry", ""))))
            node.direct, node.hashes = False, _hashes([package.sdist]) + _hashes(package.wheels)
            named[name].append((package, Held(name, node)))

    def held(needs: Iterable[_UvNeed], scope: Scope) -> Iterator[Held]:
        for need in needs:
            if not (choices := named.get(name := PYPI.fold(need.name))):
                nodes.append(node := Node(unresolved(name, need.version, NOT_HELD, PYPI), scope=None))
                yield Held(name, node, scope=scope)
            for package, one in (choices or [])[:_MOST_VERSIONS]:
                if need.version in ("", package.version) and need.source in (None, package.source):
                    yield one._replace(scope=scope)

    def grouped(groups: dict[str, list[_UvNeed]]) -> list[Held]:
        return [one for title, needs in groups.items() for one in held(needs, scope_of(title))]

    # A script, or a workspace whose root is no project, has its needs in the manifest.
    loose = file.manifest.groups | {"": file.manifest.requirements}
    members = {".": grouped({title: [one for one in needs if one.name in named] for title, needs in loose.items()})}
    for package, own in [one for choices in named.values() for one in choices]:
        needs = [*held(package.dependencies, "runtime"), *grouped(package.extras)]
        if own.node:
            own.node.needs = [(one.node, "") for one in needs if one.node]
            continue
        needs += grouped(package.groups)
        # uv has seen these, and found that no environment which it locks for needs them.
        asked = (*package.metadata.requires, *(one for listed in package.metadata.groups.values() for one in listed))
        idle = {PYPI.fold(one.name) for one in asked} - {one.name for one in needs}
        members.setdefault(own.member or ".", []).extend([*needs, *(Held(name, None) for name in sorted(idle))])
    notes = own_projects(sorted(file.manifest.members))
    return Contents("uv.lock", nodes, notes=notes, lock=Lock("uv lock", members))


class _PoetrySource(Model):
    type: str = ""
    url: str = ""
    resolved_reference: str = ""


class _PoetryPackage(Model):
    name: str
    version: str = ""
    category: str = ""
    groups: list[str] = Field(default_factory=list)
    source: _PoetrySource = _PoetrySource()
    dependencies: dict[str, Any] = Field(default_factory=dict)
    files: Any = None


class _PoetryFile(Model):
    package: list[_PoetryPackage] = Field(default_factory=list)
    metadata: dict[str, Any] | None = None


def _files_by_name(metadata: dict[str, Any], versions: Counter[str]) -> dict[str, object]:
    """Early lock files keep the files apart, where those of two versions of a name are mixed."""
    files = metadata.get("files")
    return {name: one for name, one in files.items() if versions[name] == 1} if isinstance(files, dict) else {}


def read_poetry(given: Given) -> Contents:
    file = _PoetryFile.model_validate(parse_toml(given.text))
    if file.metadata is None:
        raise ValueError("it has no [metadata] at its end, so it is cut off; run `poetry lock`")
    files = _files_by_name(file.metadata, Counter(one.name for one in file.package))
    listed: list[tuple[str, Node, Iterable[str]]] = []
    for one in file.package:
        is_index = one.source.type.lower() in ("", "legacy", "pypi")
        place = "" if is_index else f"{one.source.url}#{one.source.resolved_reference}".rstrip("#") or one.source.type
        # The category calls every group but the main one `dev`, so only the project can tell.
        groups = one.groups or ["main"] * (one.category == "main")
        node = _node(one.name, one.version, place, one.source.url, groups)
        node.hashes = _hashes(one.files or files.get(one.name))
        listed.append((one.name, node, one.dependencies))
    return _shared("poetry.lock", listed, "poetry lock")


class _PdmPackage(Model, extra="allow"):
    name: str
    version: str = ""
    groups: list[str] = Field(default_factory=list)
    dependencies: list[str] | dict[str, Any] = Field(default_factory=list)
    files: list[dict[str, Any]] = Field(default_factory=list)


class _PdmMetadata(Model):
    groups: list[str] | None = None
    files: Any = None


class _PdmFile(Model):
    package: list[_PdmPackage] = Field(default_factory=list)
    metadata: _PdmMetadata


def read_pdm(given: Given) -> Contents:
    file = _PdmFile.model_validate(parse_toml(given.text))
    apart = file.metadata.files if isinstance(file.metadata.files, dict) else {}
    listed: list[tuple[str, Node, Iterable[str]]] = []
    for one in file.package:
        more = one.model_extra or {}
        place = next((str(more[key]) for key in (*_VCS, "url", "path") if key in more), "")
        node = _node(one.name, one.version, place, _host_of(one.files), one.groups)
        node.hashes = _hashes(one.files or apart.get(f"{one.name} {one.version}"))
        if place and "revision" in more:
            node.dependency = from_place(one.name, f"{place}#{more['revision']}")
        if _is_root(place):
            node.dependency, node.label = None, one.name
        listed.append((one.name, node, [ask_of(need.removeprefix("-e ")).name for need in one.dependencies]))
    return _shared("pdm.lock", listed, "pdm lock", file.metadata.groups)


class _PylockPackage(Model):
    name: str
    version: str = ""
    marker: str = ""
    index: str = ""
    vcs: dict[str, Any] | None = None
    directory: dict[str, Any] | None = None
    archive: dict[str, Any] | None = None
    sdist: dict[str, Any] | None = None
    wheels: list[dict[str, Any]] = Field(default_factory=list)
    dependencies: list[dict[str, Any]] = Field(default_factory=list)
    tool: dict[str, dict[str, Any]] = Field(default_factory=dict)


class _PylockFile(Model):
    version: str = Field(alias="lock-version", pattern=r"^1(\.|$)")
    extras: list[str] = Field(default_factory=list)
    groups: list[str] = Field([], alias="dependency-groups")
    packages: list[_PylockPackage] = Field(default_factory=list)


_IN_GROUP = r"""["']([^"']++)["']\s*+in\s++(?:dependency_groups|extras)\b"""


def _groups_in(marker: str) -> list[str]:
    """Those of which one must be installed for the marker to hold. Empty if that is not plain to see."""
    rest = re.sub(_IN_GROUP, "@", marker)
    found = re.fullmatch(r"(?:[^@]*\band\s++)?(?:@|\(@(?: or @)*+\))(?:\s++and\b[^@]*+)?|@(?: or @)++", rest[:2000])
    others = re.sub(r"\([^()]*+\)", "", rest) if "and" in rest else ""
    return re.findall(_IN_GROUP, marker) if found and len(rest) <= 2000 and " or " not in others else []


def read_pylock(given: Given) -> Contents:
    file = _PylockFile.model_validate(parse_toml(given.text))
    listed: list[tuple[str, Node, Iterable[str]]] = []
    for one in file.packages:
        place = ""
        if (source := one.vcs or one.directory or one.archive) is not None:
            place = f"{source.get('url') or source.get('path')}#{source.get('commit-id', '')}".rstrip("#")
        remote = one.index or _host_of([*one.wheels, *filter(None, [one.sdist])])
        node = _node(one.name, one.version, place, remote, _groups_in(one.marker))
        node.hashes = _hashes([one.archive, one.sdist, *one.wheels])
        node.scope = node.scope or ("runtime" if file.groups or file.extras else None)
        if one.directory and _is_root(place):
            node.dependency, node.label = None, one.name
        by_pdm = one.tool.get("pdm", {}).get("dependencies")
        needs = [ask_of(str(need)).name for need in by_pdm] if isinstance(by_pdm, list) else []
        listed.append((one.name, node, [*needs, *(str(need.get("name")) for need in one.dependencies)]))
    if not any(one.dependencies or "pdm" in one.tool for one in file.packages):  # It tells no one's needs.
        for _, node, _ in listed:
            node.scope = node.scope or "runtime"
    return _shared("pylock.toml", listed, "", [*file.extras, *file.groups])


def pipfile_place(entry: dict[str, Any]) -> str:
    place = next((str(entry[key]) for key in (*_VCS, "file", "path") if key in entry), "")
    return f"{place}#{entry['ref']}" if place and "ref" in entry else place


def pipfile_indexes(sources: object) -> dict[object, str]:
    """By name. None gives the first, which serves a package that names none."""
    listed = [table(one) for one in sources] if isinstance(sources, list) else []
    found: dict[object, str] = {str(one.get("name")): without_secrets(str(one.get("url", ""))) for one in listed}
    return {None: next(iter(found.values()), "")} | found


def read_pipfile_lock(given: Given) -> Contents:
    document = table(parse_json(given.text))
    if not document.keys() & {"_meta", "default"}:
        raise ValueError("it has neither _meta nor default; run `pipenv lock`")
    indexes = pipfile_indexes(table(document, "_meta").get("sources"))
    listed: list[tuple[str, Node, Iterable[str]]] = []
    for category in (key for key in document if key != "_meta"):
        for name in table(document, category):
            entry = table(document, category, name)
            index = str(entry["index"]) if "index" in entry else None
            node = _node(name, "", place := pipfile_place(entry), indexes.get(index, index or ""), [category])
            node.hashes = _hashes(entry.get("hashes"))
            if _is_root(place):
                node.dependency, node.label = None, name
            elif not place:
                request = str(entry.get("version", ""))
                node.dependency = entry_of(name, f"=={request}" if request[:1].isdigit() else request)
            listed.append((name, node, ()))
    return _shared("Pipfile.lock", listed, "pipenv lock")
