"""What a base has already. Where it cannot tell, it does not have it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from licensestream.gate.branches.git import Base
from licensestream.gate.branches.routing import ecosystem_of_file, is_rerouted, routed_by, routing_files
from licensestream.gate.branches.untracked import held_before
from licensestream.gate.inventory import Entry, entries_of
from licensestream.gate.manifests.dependencies import Key, Package, Unresolved, key_of
from licensestream.gate.manifests.disk import Disk, absolute
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.report import counted
from licensestream.licensing.policy.decisions import Scope
from licensestream.registries.nuget.config import routing_in
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NUGET, Ecosystem


def _origins(entry: Entry) -> set[tuple[str, str]]:
    """The content hashes and the sources that manifests give it."""
    pairs = (pair for one in entry.found for pair in (("digest", one.use.node.digest), ("remote", one.use.node.remote)))
    # NuGet's lock files name no source. In the others, naming none means the default one.
    is_told = entry.dependency.ecosystem != NUGET
    return {(kind, value) for kind, value in pairs if value or (kind == "remote" and is_told)}


def _fault_at(path: str | None, entry: Unresolved) -> object:
    """Without the folders in its name, which differ between the base and the work tree."""
    return path, entry.name.rpartition("/")[2]


class Holdings:
    def __init__(self, base: Base, paths: Sequence[Path], exclude: Sequence[str], now: Sequence[Manifest]) -> None:
        self._ecosystems = [NUGET.name, *{one.ecosystem.name for one in now if one.ecosystem}]
        self._base, self._disk = base, Disk()
        self._root = base.root
        """Of the base's files, while they were on disk."""
        self._other_sources = False
        self._rerouted: set[Ecosystem] = set()
        self._touched = {ecosystem_of_file(PurePosixPath(path)) for path in base.changed}
        self._held: dict[Key, dict[object, Scope]] = {}
        """For each way to choose sources under which the base has it."""
        self._listed: set[Key] = set()
        self._choices: dict[Manifest, object] = {}
        self.notes: list[str] = []
        earlier = self._read(paths, exclude)
        self.entries = entries_of(one for one in earlier.values() if not one.is_central)
        self._faults = {_fault_at(path, gap) for path, one in earlier.items() for gap in one.unresolved if gap.is_file}
        self._add(earlier, now)

    def _read(self, paths: Sequence[Path], exclude: Sequence[str]) -> dict[str, Manifest]:
        """By their paths in git."""
        base = self._base
        inside = [one for path in paths if (one := base.inside(absolute(path)))]
        with tempfile.TemporaryDirectory() as scratch:
            root = self._root = Path(scratch).resolve()
            base.write_to(root, set(inside))
            whole = (base.inside(Path(one)) for one in exclude if Path(one).is_absolute())
            patterns = [*exclude, *((root / one).as_posix() for one in whole if one)]
            here = root / (base.inside(Path.cwd()) or ".")
            surveyor = Surveyor(patterns, working_folder=here, may_be_empty=True, ecosystems=self._ecosystems)
            try:
                manifests = surveyor.survey([root / one for one in inside if (root / one).exists()]).manifests
            except Refused as error:
                cause = str(error).replace(f"{root.as_posix()}/", "")
                self.notes.append(f"The base is unreadable, so everything counts as new. {cause}")
                return {}
            configs = (path for path in base.changed if path.lower().endswith(".config"))
            self._other_sources = any(routing_in(root / one) != routing_in(base.root / one) for one in configs)
            self._rerouted = {
                ecosystem
                for path in base.changed
                if (ecosystem := routed_by(PurePosixPath(path)))
                if is_rerouted(root / path, base.root / path)
            }
        files = ((one.file, one) for one in manifests if one.file and one.file.is_relative_to(root))
        return {file.relative_to(root).as_posix(): one for file, one in files}

    def _choice(self, manifest: Manifest, root: Path) -> object:
        """Equal for two projects whose packages come from the same sources."""
        head, path = manifest.head, None
        if head.file and root == self._base.root:
            path = self._base.inside(head.file)
        elif head.file and head.file.is_relative_to(root):
            path = head.file.relative_to(root).as_posix()
        folder = (self._base.root / (path or "-")).parent
        if manifest.ecosystem not in (None, NUGET):
            return tuple(manifest.sources), routing_files(folder, self._base.root, self._disk)
        nearest = self._disk.above(folder, "nuget.config")
        overrides = head.project.overrides._replace(package_folders=()) if head.project else ()
        return nearest, repr([one for one in overrides if one]).replace(root.as_posix(), "")

    def _hold(self, key: Key, choice: object, scope: Scope) -> None:
        if (held := self._held.setdefault(key, {})).get(choice) != "runtime":
            held[choice] = scope

    def _add(self, earlier: dict[str, Manifest], now: Sequence[Manifest]) -> None:
        current = {path: one for one in now if one.file and (path := self._base.inside(one.file))}
        for path, manifest in earlier.items():
            if manifest.is_central:
                self._listed.update(manifest.uses)
                continue
            # Only a restore shows some test projects for what they are.
            choice, for_tests = self._choice(manifest, self._root), path in current and current[path].for_tests
            for key, use in manifest.uses.items():
                self._hold(key, choice, "development" if for_tests else use.scope)
        inferred = 0
        for manifest in (one for one in now if one.format == "project.assets.json"):
            owner = self._base.inside(manifest.owner.file) if manifest.owner and manifest.owner.file else None
            if (before := earlier.get(owner or "")) and not before.has_restore:
                inferred, choice = inferred + 1, self._choice(before, self._root)
                for key, scope in held_before(manifest, before):
                    self._hold(key, choice, scope)
        archives = [path.lower().rpartition("/")[2] for path in self._base.changed if path.lower().endswith(".nupkg")]
        kept = (
            (one for manifest in now for one in manifest.packages if one.version_key in self._held) if archives else ()
        )
        if self._other_sources or any(self._is_replaced(package, archives) for package in kept):
            self._held, self._listed = {}, set()
            self.notes.append("The branch changes where packages come from, so every package counts as changed.")
            return
        for name in sorted(one.name for one in self._rerouted):
            self.notes.append(f"The branch changes where packages of {name} come from, so each counts as changed.")
        if inferred:
            lacking = f"git holds no lock file for {counted(inferred, 'project')}"
            self.notes.append(f"{lacking}, so what only a new or changed reference brings in counts as added.")

    @staticmethod
    def _is_replaced(package: Package, archives: Sequence[str]) -> bool:
        prefix, own = f"{package.key.name}.", package.ecosystem.spelling(package.version)
        versions = (name[len(prefix) : -len(".nupkg")] for name in archives if name.startswith(prefix))
        return own in map(package.ecosystem.spelling, versions)

    def scopes(self, entry: Entry) -> list[Scope | None]:
        """For each of its uses now, the scope in which the base has it from the same source."""
        key = key_of(dependency := entry.dependency)
        if dependency.ecosystem in self._rerouted:
            return [None]
        if isinstance(dependency, Unresolved) and dependency.is_file and dependency.ecosystem not in (None, NUGET):
            # What a file brings in unseen may have changed with any other of its ecosystem.
            places = (one.file and _fault_at(self._base.inside(one.file), dependency) for one, _ in entry.found)
            is_same = dependency.ecosystem not in self._touched and self._faults.issuperset(places)
            return [use.scope if is_same else None for _, use in entry.found]
        known = _origins(self.entries[key]) if key in self.entries else set()
        if any(one not in known for one in _origins(entry) if any(kind == one[0] for kind, _ in known)):
            return [None]
        held = self._held.get(key, {})
        return [
            "runtime" if manifest.is_central and (held or key in self._listed) else held.get(self._choice_now(manifest))
            for manifest, _ in entry.found
        ]

    def _choice_now(self, manifest: Manifest) -> object:
        if manifest not in self._choices:
            self._choices[manifest] = self._choice(manifest, self._base.root)
        return self._choices[manifest]
