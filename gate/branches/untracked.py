"""What a base would have restored, where git does not hold its restore."""

from collections.abc import Iterator

from licensestream.gate.manifests.dependencies import Package, is_known
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Manifest, Project, Reference
from licensestream.gate.manifests.nuget.ranges import request
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.nuget import fold


def _asked(project: Project) -> dict[str, set[Reference]]:
    asked: dict[str, set[Reference]] = {}
    for reference in project.references:
        asked.setdefault(name := fold(reference.name), set()).add(reference._replace(name=name))
    return asked


def _pins(project: Project, name: str) -> list[str]:
    return list(project.pinned(name)) if project.pinned else []


def held_before(restore: Manifest, earlier: Manifest) -> Iterator[tuple[str, Scope]]:
    """The versions in a project's restore that its unchanged references lead to by themselves.

    `earlier` is that project in the base. A reference that is not wholly understood may have changed.
    """
    owner, old = restore.owner, earlier.project
    if not (owner and (new := owner.project) and old) or old.targets != new.targets:
        return
    asked, asked_before = _asked(new), _asked(old)

    def follows(node: Node, requests: list[str]) -> bool:
        if not isinstance(package := node.dependency, Package):
            return False
        name = package.key.name
        if asked.get(name) != asked_before.get(name) or _pins(new, name) != _pins(old, name):
            return False
        if name not in asked and package.version_key in owner.uses and package.version_key not in earlier.uses:
            return False
        return any(request(one).leads_to(package.version) for one in (*requests, *_pins(new, name)))

    def is_root(node: Node) -> bool:
        if not (node.direct and isinstance(package := node.dependency, Package)):
            return False
        if not (references := asked.get(package.key.name)):
            return node.implicit and follows(node, [package.version])
        versions = [version for one in references for version in one.versions]
        is_fixed = (len(versions) == 1 and all(one.certain for one in references)) or old.switches == new.switches
        return is_fixed and all(one and is_known(one) for one in versions) and follows(node, versions)

    seen: set[Node] = set()
    scopes: tuple[Scope, ...] = ("runtime", "development")
    for scope in scopes:
        waiting = [node for node in restore.nodes if node not in seen and node.scope == scope and is_root(node)]
        seen.update(waiting)
        for node in waiting:
            assert isinstance(node.dependency, Package)
            shipped = not earlier.for_tests and "runtime" in (scope, node.scope)
            yield node.dependency.version_key, "runtime" if shipped else "development"
            for child, requested in node.needs:
                if child not in seen and follows(child, [requested]):
                    seen.add(child)
                    waiting.append(child)
