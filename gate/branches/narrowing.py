"""Narrows an inventory to what its base lacks. Where the base cannot tell, an entry counts as new."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from licensestream.gate.branches.git import Base
from licensestream.gate.branches.untracked import held_before
from licensestream.gate.inventory import Entry, Inventory, entries_of
from licensestream.gate.manifests.dependencies import Key, Package
from licensestream.gate.manifests.disk import absolute
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.report import counted
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import PackageKey


def _earlier(base: Base, paths: Sequence[Path], exclude: Sequence[str], notes: list[str]) -> dict[str, Manifest]:
    """By their paths in git."""
    inside = [one for path in paths if (one := base.inside(absolute(path)))]
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        base.write_to(root, set(inside))
        surveyor = Surveyor(exclude, working_folder=root / (base.inside(Path.cwd()) or "."), may_be_empty=True)
        try:
            manifests = surveyor.survey([root / one for one in inside if (root / one).exists()]).manifests
        except Refused as error:
            notes.append(
                f"The base is unreadable, so everything counts as new. {error}".replace(f"{root.as_posix()}/", "")
            )
            return {}
    return {
        one.file.relative_to(root).as_posix(): one for one in manifests if one.file and one.file.is_relative_to(root)
    }


def _origins(entry: Entry) -> set[tuple[str, str]]:
    """The content hashes and the sources that manifests give it."""
    nodes = [one.use.node for one in entry.found]
    return {("digest", node.digest) for node in nodes if node.digest} | {
        ("remote", n.remote) for n in nodes if n.remote
    }


def _is_same(entry: Entry, old: Entry) -> bool:
    known = _origins(old)
    return all(one in known for one in _origins(entry) if any(kind == one[0] for kind, _ in known))


def narrowed(inventory: Inventory, ref: str, paths: Sequence[Path], exclude: Sequence[str] = ()) -> Inventory:
    if Path("-") in paths:
        raise Refused("--base compares files with their earlier selves, so it needs paths. Give a path, not -.")
    first = absolute(paths[0])
    base, notes = Base(ref, first if first.is_dir() else first.parent), list(inventory.notes)
    earlier = _earlier(base, paths, exclude, notes)
    old = entries_of(earlier.values())
    held: dict[Key, Scope] = {
        key: entry.scope for key, entry in old.items() if _is_same(inventory.entries.get(key, entry), entry)
    }
    inferred, sources_changed = 0, any(path.lower().endswith("nuget.config") for path in base.changed)
    for manifest in inventory.manifests:
        head = manifest.owner or manifest
        before = earlier.get(base.inside(head.file) or "") if head.file else None
        if before and before.project and head.project:
            sources_changed |= before.project.overrides[1:3] != head.project.overrides[1:3]
            if manifest.format == "project.assets.json" and not before.transitive:
                inferred += 1
                held |= {key: scope for key, scope in held_before(manifest, before) if held.get(key) != "runtime"}
    if sources_changed:
        held = {}
        notes.append("The branch changes where packages come from, so every package counts as changed.")
    elif inferred:
        notes.append(
            f"git holds no lock file for {counted(inferred, 'project')}, "
            "so what only a new or changed reference brings in counts as added."
        )
    versions: dict[PackageKey, list[Package]] = {}
    for package in (entry.dependency for entry in old.values() if isinstance(entry.dependency, Package)):
        versions.setdefault(package.key, []).append(package)
    entries = {
        key: _changed(entry, versions, inventory)
        for key, entry in inventory.entries.items()
        if held.get(key) not in ("runtime", entry.scope)
    }
    unread = [one for one in inventory.unread if not (one.file and base.has_unchanged(one.file))]
    same = [one.path for one in inventory.unread if one not in unread]
    notes.append(f"Not judged, being as in {ref}: {counted(len(inventory.entries) - len(entries), 'package')}.")
    notes += [f"Not read, and as in {ref}: {', '.join(same)}."] * bool(same)
    return replace(inventory, entries=entries, unread=unread, notes=notes, is_partial=True, base=ref)


def _changed(entry: Entry, versions: dict[PackageKey, list[Package]], inventory: Inventory) -> Entry:
    """With the version that it replaces: itself, one that is gone, or else any."""
    package = entry.dependency
    if not isinstance(package, Package) or not (earlier := versions.get(package.key)):
        return replace(entry, change="changed" if package.key in versions else "added")
    own = [one for one in earlier if one.version_key == package.version_key]
    choices = own or [one for one in earlier if one.version_key not in inventory.entries] or earlier
    highest = package.ecosystem.highest(one.version for one in choices)
    return replace(entry, change="changed", before=next((one for one in choices if one.version == highest), choices[0]))
