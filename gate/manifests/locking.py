"""What a project of npm, Python or Maven asks for, and what its lock file holds."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from licensestream.gate.manifests.dependencies import Dependency, Unresolved
from licensestream.gate.manifests.graph import Node
from licensestream.licensing.policy.decisions import Scope

Need = Literal["always", "sometimes", "supplied"]
"""Whether a current lock file must hold it. What is `supplied`, such as a peer, is not installed unless it does."""


class Ask(NamedTuple):
    name: str
    """As the project knows it, so an alias is its own name."""
    requested: str
    entry: Dependency | None
    """What it is without a lock file. None for a member of the workspace."""
    scope: Scope = "runtime"
    need: Need = "always"
    group: str = ""
    """Where a lock file may leave whole groups out."""
    remote: str = ""
    member: Path | None = None
    """The folder of the member that it names."""


@dataclass(frozen=True)
class Declared:
    asks: Sequence[Ask]
    admits: Callable[[str, str], bool]
    """Whether a request allows a version."""
    name: str = ""
    doubts: Sequence[Unresolved] = ()
    """What only a lock file can tell."""
    overrides: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By name, the requests that may take the place of the project's own. An empty one allows any version."""
    index: str = ""
    """The one that it names in place of the default."""
    locks: Sequence[Path] = ()
    """Those that should hold all that it asks for."""
    pins: Sequence[Path] = ()
    """Files that settle a request if they hold it, and are not out of date if they do not."""
    members: Sequence[Path] = ()
    """The manifests of its workspace, or of its modules."""
    own: Set[tuple[str, str]] = frozenset()
    """The names and versions of the projects that are built with it, where its lock file does not mark them.

    One with no version stands only for an entry that the lock file needs and lacks.
    """


class Held(NamedTuple):
    name: str
    node: Node | None
    """None for a member of the workspace, and for a request that was seen and needs nothing."""
    requested: str | None = None
    scope: Scope | None = None
    member: str | None = None
    """The key of the member that it leads to."""
    is_direct: bool = True
    """False where a project's list does not tell."""


@dataclass(frozen=True)
class Lock:
    command: str
    """What brings it up to date, where that is known."""
    members: Mapping[str, Sequence[Held]] = field(default_factory=dict)
    """The direct dependencies of each project: by its folder from the lock file's, or for Maven by its name."""
    shared: Sequence[Held] = ()
    """What any project may be using, where the file does not say which."""
    groups: Set[str] | None = None
    """None if it holds them all."""

    @cached_property
    def shared_by_name(self) -> dict[str, list[Held]]:
        return by_name(self.shared)


def by_name(held: Iterable[Held]) -> dict[str, list[Held]]:
    found: dict[str, list[Held]] = {}
    for one in held:
        found.setdefault(one.name, []).append(one)
    return found


def mark_direct(node: Node, scope: Scope | None, asked_by: str = "") -> None:
    """A project that ships it outranks one that does not."""
    ships = scope != "development"
    if not node.direct or not node.asked_by or (ships and node.scope != "runtime"):
        node.asked_by = asked_by
    node.direct = True
    node.scope = "runtime" if ships or node.scope == "runtime" else "development"


def mark_recorded(lock: Lock) -> None:
    """For a lock file with no folder around it."""
    for held in (one for recorded in lock.members.values() for one in recorded):
        if held.node and held.is_direct:
            mark_direct(held.node, held.scope)


def standing_alone(asks: Iterable[Ask], doubts: Iterable[Unresolved]) -> list[Node]:
    nodes = [Node(one.entry, direct=True, scope=one.scope, remote=one.remote) for one in asks if one.entry]
    return [*nodes, *map(Node, doubts)]
