"""Holds the projects of npm, Python and Maven against their lock files, of which one may serve a whole workspace."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.manifests.dependencies import NOT_HELD, Package, Unresolved, is_outside, unresolved_file
from licensestream.gate.manifests.disk import Disk, absolute
from licensestream.gate.manifests.graph import Node, reached
from licensestream.gate.manifests.locking import Ask, Declared, Held, by_name, mark_direct, standing_alone
from licensestream.gate.manifests.manifest import Format, Manifest, Note, left_out
from licensestream.licensing.policy.decisions import Scope

_MEMBER_FILES: dict[Format, str] = {
    "package-lock.json": "package.json",
    "yarn.lock": "package.json",
    "pnpm-lock.yaml": "package.json",
    "bun.lock": "package.json",
    "uv.lock": "pyproject.toml",
}

_WITHOUT_SOURCES: tuple[Format, ...] = ("pdm.lock", "pylock.toml", "requirements", "maven-output", "gradle.lockfile")
"""These need not say where a package came from, so it may be from any source that their project names."""


class _Pair(NamedTuple):
    lock: Path
    key: str
    """The project's, among the lock's members."""
    is_strict: bool = True


class _Use(NamedTuple):
    """Of a package or of another member, by one member."""

    target: Node | str
    scope: Scope | None
    asked_by: str = ""


_Way = tuple[str, Scope | None]
"""A member, and the scope in which another uses it. None if it is checked for its own sake."""


def _fits(ask: Ask, held: Held, declared: Declared, overrides: Sequence[str]) -> bool:
    package = held.node.dependency if held.node else None
    if not isinstance(package, Package):  # It is the user's own, or is reported whatever was asked for.
        return bool(held.node or held.member is not None or held.requested is None)
    if any(not one or declared.admits(one, package.version) for one in overrides):
        return True
    return bool(ask.entry and ask.entry.key == package.key) and declared.admits(ask.requested, package.version)


def _answers(ask: Ask, choices: Sequence[Held], declared: Declared, overrides: Sequence[str]) -> list[Held]:
    if is_outside(ask.entry):
        choices = [one for one in choices if not (one.node and isinstance(one.node.dependency, Package))]
    recorded = [one for one in choices if one.requested == ask.requested]
    return recorded or [one for one in choices if _fits(ask, one, declared, overrides)]


def _key(file: Path, lock: Path) -> str:
    return Path(os.path.relpath(file.parent, lock.parent)).as_posix()


class Workspaces:
    """`load` reads a member that is not checked itself, and `is_wanted` says whether one is.

    That is given the folders of the member and of the workspace.
    """

    def __init__(
        self,
        found: Mapping[Path, Manifest],
        disk: Disk,
        load: Callable[[Path], Manifest | None],
        is_wanted: Callable[[Path, Path], bool],
    ) -> None:
        self._found, self._disk, self._load, self._is_wanted = dict(found), disk, load, is_wanted
        self._locks = {real: one.lock for real, one in found.items() if one.lock and one.file}
        self._projects = {real: one for real, one in found.items() if one.declared and one.file}
        self._pairs: dict[Path, dict[Path, _Pair]] = defaultdict(dict)
        self._uses: dict[Path, dict[str, list[_Use]]] = defaultdict(lambda: defaultdict(list))
        self._claimed: set[tuple[Path, str, str]] = set()
        """The names under which a member's own manifest has spoken for what the lock file records."""
        self._owners: dict[Path, Path] = {}
        self._sources: dict[Path, dict[str, None]] = defaultdict(dict)
        self._disowned: set[tuple[Path, int]] = set()

    def settled(self) -> dict[Path, Manifest]:
        self._spread_includes()
        self._pair()
        projects = {real: self._hold(one, list(self._pairs[real].values())) for real, one in self._projects.items()}
        self._found |= {real: one for real, one in projects.items() if real in self._found}
        followed = {real: self._settle_lock(real) for real in self._locks}
        for real, project in projects.items():
            pairs = self._pairs[real].values()
            if project.nodes and any(pair.is_strict and pair.key in followed[pair.lock] for pair in pairs):
                self._found.setdefault(real, project)
        for real, sources in self._sources.items():
            self._found[real] = replace(self._found[real], sources=tuple(sources))
        for real, owner in self._owners.items():
            if owner in self._found and owner != real:
                self._found[real] = replace(self._found[real], owner=self._found[owner])
        return self._found

    def _spread_includes(self) -> None:
        """An included file ships if its includer does, and pip takes the indexes of either for both."""
        links = [
            (real, other)
            for real, manifest in self._projects.items()
            for other in map(self._disk.real, manifest.includes)
            if other in self._projects
        ]
        # Each pass reaches one file farther, and none takes anything back.
        while [link for link in links if self._inherit(*link) | self._inherit(*link[::-1], ships=False)]:
            pass

    def _inherit(self, giver: Path, taker: Path, *, ships: bool = True) -> bool:
        """False if that changes nothing."""
        one, other = self._found[giver], self._found[taker]
        assert one.declared and other.declared
        sources, index = (
            tuple(dict.fromkeys((*other.sources, *one.sources))),
            other.declared.index or one.declared.index,
        )
        for_tests = other.for_tests and (one.for_tests or not ships)
        if (set(sources), index, for_tests) == (set(other.sources), other.declared.index, other.for_tests):
            return False
        scope: Scope | None = None if for_tests == other.for_tests else "runtime"
        asks = [ask._replace(scope=scope or ask.scope, remote=ask.remote or index) for ask in other.declared.asks]
        for node in other.nodes:
            node.scope, node.remote = scope or node.scope, index
        declared = replace(other.declared, asks=asks, index=index)
        other = replace(other, sources=sources, for_tests=for_tests, declared=declared)
        self._found[taker] = self._projects[taker] = other
        return True

    def _pair(self) -> None:
        trees = [real for real in self._locks if self._found[real].format == "maven-output"]
        for real, project in list(self._projects.items()):
            assert project.declared and project.file
            pins = list(project.declared.pins)
            for file in pins:
                other = self._found.get(self._disk.real(file))
                pins += (one for one in (other.includes if other else ()) if one not in pins)
            for files, is_strict in ((pins, False), (project.declared.locks, True)):
                for file in files:
                    if (lock := self._disk.real(file)) in self._locks:
                        self._join(real, _Pair(lock, _key(project.file, file), is_strict))
            for lock in trees if project.format == "pom.xml" else ():
                name, members = project.declared.name, self._locks[lock].members
                if key := next((one for one in (name, name.rpartition("/")[2]) if one in members), None):
                    self._join(real, _Pair(lock, key))
                elif members:
                    self._pairs[real].pop(lock, None)
        for lock in self._locks:
            self._pair_members(lock)

    def _join(self, project: Path, pair: _Pair) -> None:
        self._pairs[project][pair.lock] = pair
        if pair.is_strict and pair.key == ".":
            self._owners.setdefault(pair.lock, project)

    def _pair_members(self, lock: Path) -> None:
        manifest = self._found[lock]
        if not (manifest.file and (name := _MEMBER_FILES.get(manifest.format))):
            return
        folder, listed = manifest.file.parent, self._locks[lock].members
        root = self._project(folder / name)
        files = [absolute(folder / key / name) for key in listed if "\0" not in key]
        for file in (folder / name, *files, *(root.declared.members if root and root.declared else ())):
            key, project = _key(file, manifest.file), self._project(file)
            if project and project.declared:
                # It may be only a path dependency, or have a lock file of its own.
                is_served = lock in map(self._disk.real, project.declared.locks)
                if is_served or (key in listed and key != "."):
                    self._join(self._disk.real(file), _Pair(lock, key, is_served))

    def _project(self, file: Path) -> Manifest | None:
        real = self._disk.real(file)
        if real not in self._projects and real not in self._found and (loaded := self._load(file)):
            self._projects[real] = loaded
        return self._projects.get(real)

    def _overrides(self, project: Declared, lock: Path) -> Mapping[str, Sequence[str]]:
        """The root's hold for every member."""
        owner = self._projects.get(self._owners.get(lock, lock))
        return {**project.overrides, **(owner.declared.overrides if owner and owner.declared else {})}

    def _ask(self, project: Manifest, pair: _Pair) -> Iterator[tuple[Ask, list[Held]]]:
        assert project.declared
        lock, lock_file = self._locks[pair.lock], self._found[pair.lock].file
        overrides = self._overrides(project.declared, pair.lock)
        own, uses = by_name(lock.members.get(pair.key, ())), self._uses[pair.lock][pair.key]
        for ask in project.declared.asks:
            choices = own.get(ask.name) or lock.shared_by_name.get(ask.name, [])
            answers = _answers(ask, choices, project.declared, overrides.get(ask.name, ()))
            if ask.member and lock_file and not answers:
                uses.append(_Use(_key(ask.member / "-", lock_file), ask.scope))
            self._claimed.add((pair.lock, pair.key, ask.name))
            # What a stale lock file holds under the name is what would be installed.
            for held in answers or choices:
                scope = "runtime" if held.scope == "runtime" else ask.scope
                uses += (_Use(one, scope, project.path) for one in (held.node, held.member) if one is not None)
            yield ask, answers

    def _hold(self, project: Manifest, pairs: Sequence[_Pair]) -> Manifest:
        assert project.declared and project.ecosystem
        declared, nodes, notes = project.declared, list(project.nodes), list(project.notes)
        answered: set[Ask] = set()
        stale: set[Ask] = set()
        for pair in pairs:
            lock, lacking = self._locks[pair.lock], []
            for ask, answers in self._ask(project, pair):
                is_due = ask.need == "always" and (lock.groups is None or not ask.group or ask.group in lock.groups)
                if answers:
                    answered.add(ask)
                elif pair.is_strict and is_due and ask.entry and not self._may_have_moved(ask, declared, pair):
                    lacking.append(ask)
            if lacking:
                stale.update(lacking)
                asked = ", ".join(f"{ask.name} {ask.requested}".strip() for ask in lacking)
                cure = f"run `{lock.command}`" if lock.command else "generate it again"
                problem = f"it is out of date, so {cure}: {project.path} asks for {asked}"
                nodes.append(Node(unresolved_file(self._found[pair.lock].path, problem, project.ecosystem)))
            for held in lock.shared if declared.doubts else ():  # What is not known may ship.
                if held.node:
                    held.node.scope = held.node.scope or "runtime"
            self._disown(pair.lock, declared)
            if project.sources and (other := self._found[pair.lock]).format in _WITHOUT_SOURCES:
                self._sources[pair.lock] |= dict.fromkeys((*other.sources, *project.sources))
        is_locked = any(pair.is_strict for pair in pairs)
        left = [ask for ask in declared.asks if ask.entry and ask not in answered]
        if is_locked:
            notes += left_out(
                "being asked for only where the lock file does not apply",
                (a.name for a in left if a.need == "supplied"),
            )
            left = [ask for ask in left if ask.need != "supplied"]
            if uncovered := tuple(ask.name for ask in left if ask not in stale and isinstance(ask.entry, Package)):
                notes.append(Note("Not in the lock file, so checked without their dependencies", uncovered))
        doubts = declared.doubts
        if doubts and any(pair.is_strict or self._ships_something(pair.lock, project) for pair in pairs):
            if not is_locked:
                notes.append(Note("What it computes is not followed, so only the pinned files near it are checked."))
            doubts = ()
        nodes += standing_alone(left, doubts)
        is_whole = is_locked or (project.transitive and not doubts and not any(ask.entry for ask in left))
        return replace(project, nodes=nodes, notes=tuple(notes), transitive=is_whole, has_restore=is_locked)

    def _may_have_moved(self, ask: Ask, declared: Declared, pair: _Pair) -> bool:
        """Maven shows a relocated artifact under its new name."""
        if self._found[pair.lock].format != "maven-output":
            return False
        lock, asked = self._locks[pair.lock], {one.name for one in declared.asks}
        held = lock.members.get(pair.key, lock.shared)
        others = (one for one in held if one.name not in asked and one.node)
        versions = [
            one.node.dependency.version for one in others if one.node and isinstance(one.node.dependency, Package)
        ]
        return all(one.name != ask.name for one in held) and any(declared.admits(ask.requested, v) for v in versions)

    def _ships_something(self, lock: Path, project: Manifest) -> bool:
        other = self._found[lock]
        asks = other.declared.asks if other.declared else ()
        scopes = (*(one.scope for one in other.nodes), *(one.scope for one in asks))
        return other.file != project.file and not other.for_tests and any(one != "development" for one in scopes)

    def _disown(self, lock: Path, declared: Declared) -> None:
        """A lock file takes a project that it does not know for a package."""
        if not declared.own or (lock, id(declared.own)) in self._disowned:
            return
        self._disowned.add((lock, id(declared.own)))  # A reactor's modules share one set.
        for node in self._found[lock].nodes:
            entry = node.dependency
            is_missing = isinstance(entry, Unresolved) and entry.problem == NOT_HELD
            version = entry.version if isinstance(entry, Package) else "" if is_missing else None
            if entry and (entry.name, version) in declared.own:
                node.dependency, node.label = None, entry.name

    def _settle_lock(self, real: Path) -> set[str]:
        """Gives the members whose packages are checked."""
        manifest, lock, uses = self._found[real], self._locks[real], self._uses[real]
        assert manifest.file
        for key, recorded in lock.members.items():
            for held in (one for one in recorded if one.is_direct and (real, key, one.name) not in self._claimed):
                uses[key] += (_Use(one, held.scope) for one in (held.node, held.member) if one is not None)
        wanted = list(uses)
        if manifest.format in _MEMBER_FILES:
            folder = manifest.file.parent
            wanted = [key for key in uses if key == "." or self._is_wanted(absolute(folder / key), folder)]
        if real in self._owners and manifest.format != "requirements":
            for node in manifest.nodes:
                node.direct = bool(node.direct)
        followed = _followed(wanted, uses)
        kept = sorted(_packages_of(followed, uses), key=lambda one: one[1] == "development")
        for node, scope, asked_by in kept:
            mark_direct(node, scope, asked_by)
        if others := sorted(uses.keys() - set(wanted)):
            used = reached(use.target for one in uses.values() for use in one if isinstance(use.target, Node))
            needed = reached([*(node for node, _, _ in kept), *(one for one in manifest.nodes if one not in used)])
            notes = left_out("what only these members of the workspace need", others)
            nodes = [node for node in manifest.nodes if node in needed]
            self._found[real] = replace(manifest, nodes=nodes, notes=(*manifest.notes, *notes), is_partial=True)
        return {key for key, _ in followed}


def _through(way: _Way, uses: Mapping[str, list[_Use]]) -> Iterator[_Use]:
    key, through = way
    for use in uses.get(key, ()):
        if not (through and use.scope == "development"):
            yield use._replace(scope="development" if through == "development" else use.scope or "runtime")


def _followed(wanted: Iterable[str], uses: Mapping[str, list[_Use]]) -> list[_Way]:
    """The wanted members, and each other that they lead to."""
    ways: list[_Way] = [(key, None) for key in wanted]
    seen = set(ways)
    for way in ways:
        for target, scope, _ in _through(way, uses):
            if isinstance(target, str) and seen.isdisjoint([(target, None), (target, scope)]):
                seen.add((target, scope))
                ways.append((target, scope))
    return ways


def _packages_of(ways: Iterable[_Way], uses: Mapping[str, list[_Use]]) -> Iterator[tuple[Node, Scope | None, str]]:
    found = (use for way in ways for use in _through(way, uses))
    return ((target, scope, asked_by) for target, scope, asked_by in found if isinstance(target, Node))
