"""Narrows an inventory to what its base lacks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from licensestream.gate.branches.git import Base
from licensestream.gate.branches.holdings import Holdings
from licensestream.gate.inventory import Entry, Inventory
from licensestream.gate.manifests.dependencies import Package
from licensestream.gate.manifests.disk import absolute
from licensestream.gate.report import counted
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import PackageKey


def narrowed(inventory: Inventory, ref: str, paths: Sequence[Path], exclude: Sequence[str] = ()) -> Inventory:
    if Path("-") in paths:
        raise Refused("--base compares files with their earlier selves, so it needs paths. Give a path, not -.")
    first = absolute(paths[0])
    base = Base(ref, first if first.is_dir() else first.parent)
    holdings = Holdings(base, paths, exclude, inventory.manifests)
    versions: dict[PackageKey, list[Package]] = {}
    for package in (entry.dependency for entry in holdings.entries.values() if isinstance(entry.dependency, Package)):
        versions.setdefault(package.key, []).append(package)
    entries = {}
    for key, entry in inventory.entries.items():
        scopes = holdings.scopes(entry)
        if None in scopes or any(
            old != "runtime" == now.use.scope for old, now in zip(scopes, entry.found, strict=True)
        ):
            entries[key] = _changed(
                entry, versions.get(entry.dependency.key, []), inventory, is_known=None not in scopes
            )
    same = {one.path: None for one in inventory.unread if one.file and base.has_unchanged(one.file)}
    skipped = f"Not judged, being as in {ref}: {counted(len(inventory.entries) - len(entries), 'package')}."
    notes = [
        *inventory.notes,
        *holdings.notes,
        skipped,
        *[f"Not read, and as in {ref}: {', '.join(same)}."] * bool(same),
    ]
    unread = [one for one in inventory.unread if one.path not in same]
    return replace(inventory, entries=entries, unread=unread, notes=notes, is_partial=True, base=ref)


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
