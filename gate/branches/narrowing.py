"""Narrows an inventory to what its base lacks. Where the base cannot tell, an entry counts as new."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.branches.git import Base
from licensestream.gate.branches.untracked import held_before
from licensestream.gate.inventory import Entry, Inventory, entries_of
from licensestream.gate.manifests.dependencies import Key, Package
from licensestream.gate.manifests.disk import absolute
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.report import counted
from licensestream.licensing.policy.decisions import Scope
from licensestream.registries.nuget.config import routing_in
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import PackageKey


class _Earlier(NamedTuple):
    manifests: dict[str, Manifest]
    """By their paths in git."""
    has_other_sources: bool = False
    notes: Sequence[str] = ()


def _earlier(base: Base, paths: Sequence[Path], exclude: Sequence[str]) -> _Earlier:
    inside = [one for path in paths if (one := base.inside(absolute(path)))]
    configs = [path for path in base.changed if path.lower().rpartition("/")[2] == "nuget.config"]
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        base.write_to(root, set(inside))
        surveyor = Surveyor(exclude, working_folder=root / (base.inside(Path.cwd()) or "."), may_be_empty=True)
        try:
            manifests = surveyor.survey([root / one for one in inside if (root / one).exists()]).manifests
            has_other_sources = any(routing_in(root / one) != routing_in(base.root / one) for one in configs)
        except Refused as error:
            cause = str(error).replace(f"{root.as_posix()}/", "")
            return _Earlier({}, notes=[f"The base is unreadable, so everything counts as new. {cause}"])
    files = ((one.file, one) for one in manifests if one.file and one.file.is_relative_to(root))
    return _Earlier({file.relative_to(root).as_posix(): one for file, one in files}, has_other_sources)


def _origins(entry: Entry) -> set[tuple[str, str]]:
    """The content hashes and the sources that manifests give it."""
    nodes = [one.use.node for one in entry.found]
    return {("digest", node.digest) for node in nodes if node.digest} | {
        ("remote", n.remote) for n in nodes if n.remote
    }


def _is_same(entry: Entry, old: Entry) -> bool:
    known = _origins(old)
    return all(one in known for one in _origins(entry) if any(kind == one[0] for kind, _ in known))


def _held(inventory: Inventory, base: Base, earlier: _Earlier, old: dict[Key, Entry]) -> tuple[dict[Key, Scope], str]:
    """What the base has already, each in its scope there, and a note on how that is known."""
    held = {key: entry.scope for key, entry in old.items() if _is_same(inventory.entries.get(key, entry), entry)}
    inferred, has_other_sources = 0, earlier.has_other_sources
    for manifest in inventory.manifests:
        head = manifest.owner or manifest
        before = earlier.manifests.get(base.inside(head.file) or "") if head.file else None
        if before and before.project and head.project:
            has_other_sources |= before.project.overrides[1:3] != head.project.overrides[1:3]
            if manifest.format == "project.assets.json" and not before.has_restore:
                inferred += 1
                held |= {key: scope for key, scope in held_before(manifest, before) if held.get(key) != "runtime"}
    if has_other_sources:
        return {}, "The branch changes where packages come from, so every package counts as changed."
    lacking = f"git holds no lock file for {counted(inferred, 'project')}"
    return held, f"{lacking}, so what only a new or changed reference brings in counts as added." if inferred else ""


def narrowed(inventory: Inventory, ref: str, paths: Sequence[Path], exclude: Sequence[str] = ()) -> Inventory:
    if Path("-") in paths:
        raise Refused("--base compares files with their earlier selves, so it needs paths. Give a path, not -.")
    first = absolute(paths[0])
    base = Base(ref, first if first.is_dir() else first.parent)
    earlier = _earlier(base, paths, exclude)
    old = entries_of(earlier.manifests.values())
    held, how = _held(inventory, base, earlier, old)
    versions: dict[PackageKey, list[Package]] = {}
    for package in (entry.dependency for entry in old.values() if isinstance(entry.dependency, Package)):
        versions.setdefault(package.key, []).append(package)
    entries = {
        key: _changed(entry, versions.get(entry.dependency.key, []), inventory, is_known=key in held)
        for key, entry in inventory.entries.items()
        if held.get(key) not in ("runtime", entry.scope)
    }
    same = {one.path: None for one in inventory.unread if one.file and base.has_unchanged(one.file)}
    skipped = f"Not judged, being as in {ref}: {counted(len(inventory.entries) - len(entries), 'package')}."
    notes = [
        *inventory.notes,
        *earlier.notes,
        how,
        skipped,
        f"Not read, and as in {ref}: {', '.join(same)}." * bool(same),
    ]
    unread = [one for one in inventory.unread if one.path not in same]
    return replace(inventory, entries=entries, unread=unread, notes=[*filter(None, notes)], is_partial=True, base=ref)


def _changed(entry: Entry, earlier: list[Package], inventory: Inventory, *, is_known: bool) -> Entry:
    """With the version that it replaces. Its own is no guide if that now has another source or other content."""
    package = entry.dependency
    if not isinstance(package, Package) or not (earlier or is_known):
        return replace(entry, change="changed" if earlier else "added")
    if is_known or any(one.version_key == package.version_key for one in earlier):
        return replace(entry, change="changed", before=package if is_known else None)
    choices = [one for one in earlier if one.version_key not in inventory.entries] or earlier
    highest = package.ecosystem.highest(one.version for one in choices)
    return replace(entry, change="changed", before=next((one for one in choices if one.version == highest), choices[0]))
