"""Holds a project against its restore: which references that settles, and whether it is out of date."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from licensestream.gate.manifests.dependencies import Package, is_known, nuget, unresolved_file
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Manifest, Note, Project, Reference
from licensestream.gate.manifests.nuget.ranges import request
from licensestream.schema.identity.nuget import fold

_Chosen = Mapping[str, list[tuple[Node, str]]]
"""A restore's nodes and their versions, by folded name."""


def _chosen(restore: Manifest) -> _Chosen:
    found = defaultdict(list)
    for node in restore.nodes:
        if isinstance(node.dependency, Package):
            found[fold(node.dependency.name)].append((node, node.dependency.version))
        elif not node.dependency:
            found[fold(node.label)].append((node, ""))
    return found


def _answers(chosen: _Chosen, name: str, wanted: str) -> bool:
    """Whether a restore of this request could have given what the file holds."""
    held = chosen.get(fold(name), ())
    if not wanted or not is_known(wanted) or any(not node.dependency for node, _ in held):  # A project wins.
        return bool(held)
    asked = request(wanted)
    for node, version in held:
        if asked.admits(version) and asked in map(request, node.requested):
            return True
        if asked.leads_to(version) and ("*" not in wanted or not node.requested):
            return True
        if not node.requested and not isinstance(nuget(name, wanted), Package) and "*" not in wanted:
            return asked.admits(version)
    return False


def _lacking(project: Project, chosen: _Chosen) -> list[str]:
    """What every build of the project asks for, and the restore does not hold."""
    asked: dict[str, list[Reference]] = defaultdict(list)
    for reference in project.references:
        asked[fold(reference.name)].append(reference)
    lacking = [
        f"{references[0].name} {references[0].versions[0]}".strip()
        for name, references in asked.items()
        if is_known(name)
        and any(one.certain for one in references)
        and not any(_answers(chosen, name, version) for one in references for version in one.versions)
    ]
    for name, held in chosen.items() if project.pinned else ():
        pins = project.pinned(name) if project.pinned and name not in asked and held[0][1] else ()
        if pins and all(pin and is_known(pin) and not any(request(pin).admits(v) for _, v in held) for pin in pins):
            lacking.append(f"{held[0][0].name.rpartition(' ')[0]} {pins[0]}")
    # A direct reference can hold a package below what another one needs, until it is removed.
    for node, wanted in (need for held in chosen.values() for parent, _ in held for need in parent.needs):
        package = node.dependency
        is_dropped = node.direct and not node.implicit and package and fold(package.name) not in asked
        if is_dropped and isinstance(package, Package) and wanted and not request(wanted).admits(package.version):
            lacking.append(f"{package.name} {wanted}")
    return lacking


def against(manifest: Manifest, restores: Sequence[Manifest]) -> Manifest:
    project = manifest.project or Project()
    chosen = [_chosen(restore) for restore in restores]
    nodes, uncovered, unfollowed = list(manifest.nodes), [], [one.name for one in project.doubts]
    for name, versions, scope, certain in project.references:
        for version in versions:
            entry = nuget(name, version)
            answered = any(_answers(one, name, version) for one in chosen) if is_known(name) else certain
            if answered and not (version and is_known(name + version)):
                unfollowed.append(f"{name} {version}".strip())
            held = [version.lower() for one in chosen for _, version in one.get(fold(name), ())]
            if not answered or (isinstance(entry, Package) and entry.version.lower() in held):
                nodes.append(Node(entry, direct=True, scope=scope))
            if not answered and not (certain and len(versions) == 1):
                uncovered.append(name)
    for restore, one in zip(restores, chosen, strict=True):
        if lacking := _lacking(project, one):
            problem = f"it is out of date, so run `dotnet restore`: the project asks for {', '.join(lacking)}"
            nodes.append(Node(unresolved_file(restore.path, problem)))
    notes = [
        Note(text, tuple(dict.fromkeys(names)))
        for text, names in {
            "Under a condition that the restore did not meet, so checked without their dependencies": uncovered,
            "Not followed, so only the restore tells what they bring in": unfollowed,
        }.items()
        if names
    ]
    return replace(manifest, nodes=nodes, transitive=True, has_restore=True, notes=(*manifest.notes, *notes))
