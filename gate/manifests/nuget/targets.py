"""What lock and assets files share: a graph of versions for each target framework."""

from pydantic import BeforeValidator

from licensestream.gate.manifests.dependencies import Dependency, key_of, printable
from licensestream.gate.manifests.graph import Node
from licensestream.schema.identity.nuget import fold

ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

Needs = dict[str, str | None]


class Graph:
    """One node for each version, however many target frameworks list it."""

    def __init__(self) -> None:
        self.nodes: dict[object, Node] = {}
        self.targets: dict[str, dict[str, Node]] = {}
        self._needs: list[tuple[str, Node, Needs]] = []

    def add(self, target: str, name: str, dependency: Dependency | None, needs: Needs | None = None) -> Node:
        key = key_of(dependency) if dependency else fold(name)
        if (node := self.nodes.get(key)) is None:
            node = self.nodes[key] = Node(dependency, "" if dependency else printable(name), direct=False, scope=None)
        self.targets.setdefault(target, {})[fold(name)] = node
        self._needs.append((target, node, needs or {}))
        return node

    def linked(self) -> list[Node]:
        for target, node, needs in self._needs:
            # A target such as net8.0/win-x64 may list only what differs from net8.0.
            own, general = self.targets[target], self.targets.get(target.partition("/")[0], {})
            for name, requested in needs.items():
                if child := own.get(fold(name)) or general.get(fold(name)):
                    node.needs.append((child, requested or ""))
        return list(self.nodes.values())
