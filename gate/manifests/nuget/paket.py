"""Paket's lock file, and the two files that say what it should hold."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from licensestream.gate.manifests.dependencies import Dependency, Package, nuget, unresolved, unresolved_file
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, Manifest
from licensestream.schema.identity.nuget import fold, version_order

LOCK_START = re.compile(r"(NUGET|GITHUB|GIST|GIT|HTTP)\s*[\r\n]|GROUP \S|[A-Z][A-Z_-]+: \S.*[\r\n]")
DEPENDENCY_LINE = re.compile(r"^[ \t]*+(?:nuget|clitool)[ \t]++(\S++)([^\r\n]*+)", re.IGNORECASE | re.MULTILINE)

_ENTRY = re.compile(r"(\S++)(?: \(([^)]*+)\))?")
_OTHER_LINE = re.compile(r"^[ \t]*+(?:github|gist|git|http)[ \t]++(\S++)", re.IGNORECASE | re.MULTILINE)
_CONSTRAINT = re.compile(r"(~>|==|>=|<=|[=<>])?\s*(\d[\w.+-]*)")
_OPTION = re.compile(r"\w+:|//|#|(?<![\w.-])[a-z]", re.IGNORECASE)
_NOT_SHIPPED = re.compile(r"(net(core)?)?(build|tests?|testing|docs?|tools?|analyzers)", re.IGNORECASE)
_NO_PACKAGE = "Paket takes it from outside NuGet, so no licence can be looked up"


def read_lock(text: str) -> Contents:
    found: list[Node | Dependency] = []
    group: dict[str, Node] = {}
    needs: list[tuple[Node, dict[str, Node], str, str]] = []
    section = remote = ""
    ships, margin = True, 0
    for line in filter(str.strip, text.expandtabs(2).splitlines()):
        words, indent = line.strip(), len(line) - len(line.lstrip())
        if words.startswith("GROUP "):
            group, ships = {}, not _NOT_SHIPPED.fullmatch(words[6:].strip())
        elif re.fullmatch(r"[A-Z]+", words) and not indent:
            section = words
        elif words.lower().startswith("remote:"):
            remote, margin = words[7:].strip(), 0
            found += [] if section == "NUGET" else [unresolved(remote, "", _NO_PACKAGE)]
        elif not indent and not re.match(r"[A-Z_-]+:", words):
            raise ValueError(f"the line {words[:60]!r} has no place in a paket.lock")
        elif indent and section == "NUGET" and words != "specs:" and (entry := _ENTRY.match(words)):
            if margin and indent > margin and isinstance(last := found[-1], Node):
                needs.append((last, group, entry[1], entry[2] or ""))
            else:
                margin = indent
                node = Node(nuget(entry[1], entry[2]), scope="runtime" if ships else "development", remote=remote)
                group.setdefault(fold(entry[1]), node)
                found.append(node)
    for node, others, name, requested in needs:
        node.needs += [(others[fold(name)], requested)] if fold(name) in others else []
    return Contents("paket.lock", found)


class _Asked(NamedTuple):
    name: str
    constraint: str

    def admits(self, version: str) -> bool:
        try:
            return all(_meets(version, *pair) for pair in _CONSTRAINT.findall(self.constraint))
        except ValueError:
            return True


def _meets(version: str, operator: str, bound: str) -> bool:
    own, other = version_order(version), version_order(bound)
    if operator == "~>":
        kept = bound.partition("-")[0].split(".")[:-1] or [bound.partition("-")[0]]
        return own >= other and list(map(int, version.partition("-")[0].split(".")[: len(kept)])) == list(
            map(int, kept)
        )
    return {">=": own >= other, ">": own > other, "<=": own <= other, "<": own < other}.get(operator, own == other)


def _asked(text: str) -> Iterator[_Asked]:
    for name, rest in DEPENDENCY_LINE.findall(text):
        yield _Asked(name, _OPTION.split(rest[:200], maxsplit=1)[0].strip(" \t!@"))


def read_dependencies(text: str) -> Contents:
    """As it stands without its lock file."""
    found: list[Node | Dependency] = [unresolved(name, "", _NO_PACKAGE) for name in _OTHER_LINE.findall(text)]
    for name, constraint in _asked(text):
        entry = nuget(name, constraint.lstrip("= "))
        problem = "there is no paket.lock; run `paket install`"
        found.append(Node(entry if isinstance(entry, Package) else unresolved(name, constraint, problem), direct=True))
    return Contents("paket.dependencies", found, transitive=False)


def read_references(text: str) -> Contents:
    """As it stands without a lock file."""
    lines = (line.split() for line in text.splitlines())
    names = [words[0] for words in lines if words and not re.match(r"(?i)group$|file:|exclude$|alias$|//|#", words[0])]
    return Contents("paket.references", [unresolved(name, "", "no paket.lock gives its version") for name in names])


def settle(asking: Manifest, lock: Manifest) -> Manifest:
    """A paket.dependencies or paket.references, less what its lock file answers. The lock learns what is direct."""
    held: dict[str, list[Node]] = {}
    for node in lock.nodes:
        held.setdefault(fold(node.dependency.name) if node.dependency else "", []).append(node)
    if asking.format == "paket.references":
        left = [node for node in asking.nodes if node.dependency and fold(node.dependency.name) not in held]
        return replace(asking, nodes=left)
    asked = list(_asked(asking.text))
    names = {fold(one.name) for one in asked}
    for name, nodes in held.items():
        for node in nodes:
            node.direct = name in names
    versions = {name: [n.dependency.version for n in held[name] if isinstance(n.dependency, Package)] for name in held}
    stale = {fold(one.name): one for one in asked if not any(map(one.admits, versions.get(fold(one.name), ())))}
    left = [node for node in asking.nodes if isinstance(node.dependency, Package) and node.dependency.key.name in stale]
    if stale:
        lacking = ", ".join(f"{name} {constraint}".strip() for name, constraint in stale.values())
        left.append(Node(unresolved_file(lock.path, f"it is out of date, so run `paket install`: it lacks {lacking}")))
    outside = any(one.problem == _NO_PACKAGE for one in lock.unresolved)
    left += [] if outside else [node for node in asking.nodes if node.direct is None]
    return replace(asking, nodes=left, transitive=True)
