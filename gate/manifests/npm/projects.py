"""package.json, and the workspace that it belongs to."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from licensestream.gate.manifests import names
from licensestream.gate.manifests.disk import Disk, Members, absolute
from licensestream.gate.manifests.locking import Ask, Declared, Need
from licensestream.gate.manifests.manifest import Contents, Given
from licensestream.gate.manifests.npm.documents import parse_object, parse_yaml
from licensestream.gate.manifests.npm.requests import admits, entry_of, is_place, split
from licensestream.licensing.policy.decisions import Scope
from licensestream.registries.syntax import MAX_DEPTH, content_of, decode
from licensestream.schema.record import Model, explain

LOCKS = ("package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock")

Requests = Annotated[dict[str, str], BeforeValidator(lambda value: value or {})]
"""Old packages write an empty list for none."""
Text = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, str) else "")]

_LAST_NAME = re.compile(r"(?:^|[/>])((?:@[^/@>]++/)?[^/@>]++)(?:@[^/>]*+)?$")


class Asking(Model):
    """The part of a package.json that lock files repeat."""

    name: Text = ""
    version: Text = ""
    dependencies: Requests = Field(default_factory=dict)
    optionalDependencies: Requests = Field(default_factory=dict)
    peerDependencies: Requests = Field(default_factory=dict)
    devDependencies: Requests = Field(default_factory=dict)
    workspaces: Any = None

    def requests(self) -> Iterator[tuple[str, str, Scope, Need]]:
        for name, request in (self.dependencies | self.optionalDependencies).items():
            yield name, request, "runtime", "always"
        for name, request in self.devDependencies.items():
            if name not in self.dependencies and name not in self.optionalDependencies:
                yield name, request, "runtime" if name in self.peerDependencies else "development", "always"
        for name, request in self.peerDependencies.items():
            if not any(name in one for one in (self.dependencies, self.optionalDependencies, self.devDependencies)):
                yield name, request, "runtime", "supplied"

    @property
    def patterns(self) -> list[str]:
        return _texts(self.workspaces.get("packages") if isinstance(self.workspaces, dict) else self.workspaces)


def _texts(value: object) -> list[str]:
    return [one for one in value if isinstance(one, str)] if isinstance(value, list) else []


def _table(holder: object, key: str) -> dict[str, Any]:
    return value if isinstance(holder, dict) and isinstance(value := holder.get(key), dict) else {}


class _Workspace(NamedTuple):
    members: dict[Path, Asking]
    """By the path of each package.json. One that cannot be read is empty here, and is reported when it is read."""
    settings: list[dict[str, Any]]
    """Where catalogs and overrides may stand."""


def _read_file(file: Path, _disk: Disk) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return parse_object(decode(content_of(file)))
    return {}


def asking_in(file: Path, disk: Disk) -> Asking:
    with suppress(ValueError):
        return Asking.model_validate(disk.once(_read_file, file))
    return Asking()


def _workspace_at(folder: Path, disk: Disk) -> _Workspace:
    settings, patterns = [], []
    if file := disk.file(folder, "package.json"):
        root = disk.once(_read_file, file)
        settings, patterns = [root, _table(root, "workspaces"), _table(root, "pnpm")], asking_in(file, disk).patterns
    if file := disk.file(folder, "pnpm-workspace.yaml"):
        try:
            settings += parse_yaml(decode(content_of(file)))
        except ValueError as error:
            raise ValueError(f"its workspace has a pnpm-workspace.yaml, and {explain(error)}") from None
        patterns = _texts(settings[-1].get("packages") if settings else None) or patterns
    files = Members(patterns).below(folder, "package.json", disk)
    return _Workspace({one: asking_in(one, disk) for one in files}, settings)


def _roots_of(file: Path, disk: Disk) -> list[Path]:
    """Its own folder, and then that of each workspace around it. A workspace may be a member of another."""
    roots = [file.parent]
    for inner, folder in pairwise(file.parents):
        if ".git" in disk.listing(inner) and not (inner / ".git").is_file():  # A submodule can be a member.
            break
        if roots[-1] / "package.json" in disk.once(_workspace_at, folder).members:
            roots.append(folder)
    return roots


def members_of(root: Path, disk: Disk) -> dict[str, tuple[Path, str]]:
    """The folder and the version of each, by name."""
    found, waiting, seen = {}, [root], {root}
    for folder in waiting:
        for file, member in disk.once(_workspace_at, folder).members.items():
            found[member.name] = file.parent, member.version
            if member.patterns and file.parent not in seen:
                seen.add(file.parent)
                waiting.append(file.parent)
    return found


def _overrides(table: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each name with what takes its place, under whichever parent or range."""
    for key, value in table.items():
        name = found[1] if (found := _LAST_NAME.search(key[-500:])) else split(key)[0]
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from ((name if inner == "." else inner, one) for inner, one in _overrides(value, depth + 1))
        elif isinstance(value, str):
            yield name, value


def _from_catalog(name: str, request: str, settings: list[dict[str, Any]]) -> str:
    if request.startswith("catalog:"):
        title = request.removeprefix("catalog:").strip() or "default"
        for one in settings:
            listed = _table(_table(one, "catalogs"), title) or (_table(one, "catalog") if title == "default" else {})
            if isinstance(found := listed.get(name), str):
                return found
    return request


def read_project(given: Given) -> Contents | None:
    document, disk = parse_object(given.text), given.disk
    if "unity" in document:  # Unity's packages use the name for another registry.
        return None
    project = Asking.model_validate(document)
    settings, members, locks, files = [document, _table(document, "pnpm")], {}, [], []
    if given.path:
        *_, root = roots = _roots_of(given.path, disk)
        settings, members = [*disk.once(_workspace_at, root).settings, *settings], disk.once(members_of, root)
        beside = (disk.files(one, lambda file: names.by_name(file) in LOCKS) for one in roots)
        locks = next(filter(None, beside), [])
        below = disk.once(members_of, given.path.parent).values()
        files = [*disk.once(_workspace_at, given.path.parent).members, *(one / "package.json" for one, _ in below)]
    overrides: dict[str, list[str]] = {}
    tables = [_table(one, key) for one in settings for key in ("overrides", "resolutions")]
    for table in tables:
        for name, request in _overrides(table):
            overrides.setdefault(name, []).append(_from_catalog(name, request, settings))
    folders = {folder for folder, _ in members.values()}

    def ask(name: str, request: str, scope: Scope, need: Need) -> Ask:
        request = _from_catalog(name, request.strip(), settings)
        folder, version = members.get(name, (None, ""))
        if given.path and request.startswith(("file:", "link:", "portal:", ".")) and "\0" not in request:
            folder = absolute(given.path.parent / request.rpartition(":")[2])
            is_own = folder in folders
        else:
            is_own = request.startswith("workspace:") or bool(folder and admits(request, version or "0.0.0"))
        if is_own and not request.startswith("npm:"):
            return Ask(name, request, None, scope, need, member=folder)
        replaced = _texts([table.get(name) for table in tables])
        entry = entry_of(name, next((one for one in replaced if is_place(one)), request))
        is_optional = request.startswith("link:") or "-" in replaced  # pnpm can leave either out.
        return Ask(name, request, entry, scope, "sometimes" if is_optional else need)

    declared = Declared(
        [ask(*one) for one in project.requests()],
        admits,
        project.name,
        overrides={name: ["" if re.search("^[$-]|:", one) else one for one in all] for name, all in overrides.items()},
        locks=locks,
        members=list(dict.fromkeys(files)),
        own={(name, "") for name in members if files},
    )
    used = (given.disk.file(ask.member, "package.json") for ask in declared.asks if ask.member)
    return Contents("package.json", (), declared=declared, leads_to=[(one, None) for one in locks or used if one])
