"""Which entry of a manifest brings in which, and so whether each one ships."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.manifests.dependencies import Dependency, Key, Package, key_of, printable
from licensestream.licensing.policy.decisions import Scope

MAX_CHAIN = 30
_DIGITS = {"MD5": 32, "SHA-1": 40} | {
    f"{family}-{bits}": bits // 4 for family in ("SHA", "SHA3", "BLAKE2b") for bits in (256, 384, 512)
}
_ALGORITHMS = {name.replace("-", "").lower(): name for name in _DIGITS}
_HEX = re.compile(r"[0-9a-f]+")


class Hash(NamedTuple):
    algorithm: str
    """As CycloneDX spells it."""
    value: str
    of: str = ""
    """The file's name, where a release may have several."""


def hashes_of(algorithm: object, value: object, of: str = "") -> tuple[Hash, ...]:
    """One, or none if it is malformed or of a kind that not both SBOM formats have."""
    name = _ALGORITHMS.get(str(algorithm).strip().lower().replace("-", "").replace("_", ""))
    digits = str(value).strip().lower()
    return (
        (Hash(name, digits, printable(of)),) if name and len(digits) == _DIGITS[name] and _HEX.fullmatch(digits) else ()
    )


@dataclass(eq=False, slots=True)
class Node:
    dependency: Dependency | None
    """None for a project of the user's own, which only leads to others."""
    label: str = ""
    """Of such a project."""
    direct: bool | None = None
    scope: Scope | None = "runtime"
    """None where it follows from what needs it."""
    requested: set[str] = field(default_factory=set)
    """The ranges that the project asked for, where a restore records them."""
    needs: "list[tuple[Node, str]]" = field(default_factory=list)
    """Each with the range that this one asks for."""
    implicit: bool = False
    """Whether the SDK asked for it."""
    digest: str = ""
    """NuGet's content hash, or npm's `integrity`."""
    remote: str = ""
    """The feed, registry or index that the manifest says it came from. Never an address to fetch."""
    installed: Path | None = None
    """Its folder in a node_modules, or its .dist-info or .egg-info, where that is what was listed."""
    asked_by: str = ""
    """The path of the project that names it, where one lock file serves several."""
    hashes: tuple[Hash, ...] = ()
    """Of its files, besides `digest`. They are only passed on to an SBOM, and so is `copyright`."""
    copyright: str = ""
    is_private: bool = False
    """Whether an SBOM of ours says that `remote` is no mirror, so that no public registry may answer."""

    @property
    def name(self) -> str:
        if isinstance(self.dependency, Package):
            return f"{self.dependency.name} {self.dependency.version}"
        return self.dependency.name if self.dependency else self.label


class Use(NamedTuple):
    """How one manifest brings one entry in."""

    node: Node
    scope: Scope
    parent: "Use | None"
    top: Node
    """Where its chain begins."""

    @property
    def chain(self) -> list[str]:
        """From a direct dependency or a project down to this one. Empty where the manifest does not tell."""
        names, use = [self.node.name], self
        while use.parent and len(names) < MAX_CHAIN:
            use = use.parent
            names.append(use.node.name)
        names += ["…", self.top.name] if use.parent else []
        return names[::-1] if self.top.direct or self.parent else []


def _spread(starts: Iterable[Node], scope: Scope, found: dict[Node, Use]) -> None:
    """Breadth first, so that each chain is a shortest one."""
    waiting = deque(found.setdefault(node, Use(node, scope, None, node)) for node in starts if node not in found)
    while waiting:
        use = waiting.popleft()
        for node, _ in use.node.needs:
            if node not in found:
                found[node] = Use(node, scope, use, use.top)
                waiting.append(found[node])


def reached(starts: Iterable[Node]) -> set[Node]:
    found: dict[Node, Use] = {}
    _spread(starts, "runtime", found)
    return set(found)


def trace(nodes: Sequence[Node]) -> dict[Key, Use]:
    """An entry ships if anything that ships needs it, and also if nothing says why it is there."""
    needed = {child for node in nodes for child, _ in node.needs}
    tops = [node for node in nodes if node.direct or node not in needed]
    ordered: dict[Node, Use] = {}
    _spread((node for node in tops if node.scope != "development"), "runtime", ordered)
    _spread(tops, "development", ordered)
    _spread(nodes, "runtime", ordered)  # What is left is a circle.
    shipped: dict[Node, Use] = {}
    _spread((node for node, use in ordered.items() if (node.scope or use.scope) == "runtime"), "runtime", shipped)
    uses: dict[Key, Use] = {}
    for node, use in ordered.items():
        if node.dependency:
            scope: Scope = "runtime" if node in shipped else "development"
            key = key_of(node.dependency)
            if key not in uses or (scope == "runtime" and uses[key].scope != scope):
                uses[key] = use if use.scope == scope else use._replace(scope=scope)
    return uses
