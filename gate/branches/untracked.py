"""What a base would have restored, where git does not hold its restore."""

from collections.abc import Iterator

from licensestream.gate.manifests.dependencies import Package
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Manifest, Project
from licensestream.gate.manifests.nuget.ranges import request
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.nuget import fold


def _asked(project: Project) -> dict[str, set[object]]:
    asked: dict[str, set[object]] = {}
    for name, versions, scope, certain in project.references:
        asked.setdefault(fold(name), set()).add((versions, scope, certain))
    return asked


def held_before(restore: Manifest, earlier: Manifest) -> Iterator[tuple[str, Scope]]:
    """The versions in a project's restore that its unchanged references lead to by themselves.

    `earlier` is that project in the base.
    """
    owner, old = restore.owner, earlier.project
    if not (owner and (new := owner.project) and old) or (old.targets, old.for_tests) != (new.targets, new.for_tests):
        return
    asked, asked_before = _asked(new), _asked(old)

    def pins(project: Project, name: str) -> list[str]:
        return list(project.pinned(name)) if project.pinned else []

    def follows(node: Node, requests: list[str]) -> bool:
        if not isinstance(package := node.dependency, Package):
            return False
        name = package.key.name
        if asked.get(name) != asked_before.get(name) or pins(new, name) != pins(old, name):
            return False
        if name not in asked and package.version_key in owner.uses and package.version_key not in earlier.uses:
            return False
        return any(request(one).leads_to(package.version) for one in (*requests, *pins(new, name)))

    def is_root(node: Node) -> bool:
        """One that the project does not name is its SDK's, unless an import that was not followed may have added it."""
        if not (node.direct and isinstance(package := node.dependency, Package)):
            return False
        return (package.key.name in asked or not new.doubts) and follows(node, [*node.requested] or [package.version])

    seen: set[Node] = set()
    scopes: tuple[Scope, ...] = ("runtime", "development")
    for scope in scopes:
        waiting = [node for node in restore.nodes if node not in seen and node.scope == scope and is_root(node)]
        seen.update(waiting)
        for node in waiting:
            assert isinstance(node.dependency, Package)
            yield node.dependency.version_key, scope if scope == "runtime" else node.scope or scope
            for child, requested in node.needs:
                if child not in seen and follows(child, [requested]):
                    seen.add(child)
                    waiting.append(child)
