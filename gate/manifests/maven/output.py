"""What `mvn dependency:tree` and `dependency:list` print, or write to a file."""

import re
from dataclasses import dataclass, field

from licensestream.gate.manifests.dependencies import Package, outside, unresolved, unresolved_file
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.locking import Held, Lock
from licensestream.gate.manifests.manifest import Contents, Given, own_projects
from licensestream.gate.manifests.maven.requests import entry_of, scope_of
from licensestream.schema.identity.ecosystems import MAVEN

COMMAND = "mvn compile dependency:tree -DoutputFile=dependency-tree.txt"

_COLOUR = re.compile(r"\x1b\[[\d;]*+[A-Za-z]")
_LEVEL = re.compile(r"\[(INFO|WARN|WARNING|ERROR|DEBUG)\] ?|\b(INFO) {1,3}\S++ - ")
_ENTRY = re.compile(r"([ \t|│]*+)((?:[+\\]-|[├└]─++) ?)?(\(?)([\w.+-]++(?::[^\s:()]*+){3,}+)(.*)")
_BRANCH = re.compile(r"[ \t|│]*+(?:[+\\]-|[├└]─++) ")
_HEADING = re.compile(r"-++< ([\w.-]++):([\w.-]++) >-")
_BUILDING = re.compile(r"Building (?!\w+: ).* (\S++)")
_GOAL = re.compile(r"--- \S++ \(\S++\) @ ([\w.-]++) ---")
_UNREAD_POM = re.compile(r"The POM for ([\w.-]++):([\w.-]++):\S++ is (?:missing|invalid)")
_SCOPES = ("compile", "runtime", "test", "provided", "system", "import", "compile-only", "test-only", "test-runtime")
_MAX_LINE = 2000


@dataclass
class _Module:
    name: str = ""
    version: str = ""
    held: list[Held] = field(default_factory=list)
    nodes: dict[str, Node] = field(default_factory=dict)
    """By name."""
    omitted: list[tuple[Node | None, str, Node]] = field(default_factory=list)
    """What a verbose tree shows as giving way to another entry, each with its parent and its name."""


class _Reading:
    def __init__(self, label: str) -> None:
        self._label = label
        self.modules = [_Module()]
        self.nodes: list[Node] = []
        self.listed: list[tuple[_Module, Held]] = []
        self.has_output = False
        self._above: list[tuple[int, Node]] = []
        self._is_logged = self._has_ended = False

    def _fault(self, problem: str) -> None:
        self.nodes.append(Node(unresolved_file(self._label, problem, MAVEN)))

    def read(self, text: str) -> None:
        for whole in _COLOUR.sub("", text).splitlines():
            level = _LEVEL.search(whole[:200])
            line = whole[level.end() if level else 0 :][:_MAX_LINE].rstrip()
            if not level or (level[1] or level[2]) == "INFO":
                self._line(line)
            elif found := _UNREAD_POM.search(line):
                problem = "Maven could not read its POM, so what it needs is not listed"
                self.nodes.append(Node(unresolved(f"{found[1]}/{found[2]}", "", problem, MAVEN)))
            if line.strip() == "BUILD FAILURE" or (line.startswith("Failed to execute goal") and not self._has_ended):
                self._has_ended = True
                self._fault("the build that printed it failed, so it may lack modules; mend that and run it again")
        if self._is_logged and not self._has_ended:
            self._fault("it ends before the build did, so it may lack packages; run Maven again")

    def _line(self, line: str) -> None:
        module, words = self.modules[-1], line.strip()
        self._is_logged |= words.startswith("Scanning for projects")
        self._has_ended |= words.startswith("BUILD SUCCESS")
        self.has_output |= words.startswith("The following files have been resolved")
        if found := _HEADING.match(words):
            self.modules.append(_Module(f"{found[1]}/{found[2]}"))
        elif (found := _BUILDING.fullmatch(re.sub(r" \[\d++/\d++\]$", "", " ".join(words.split())))) and module.name:
            module.version = module.version or found[1]
        elif (found := _GOAL.match(words)) and module.name.rpartition("/")[2] != found[1]:
            self.modules.append(_Module(found[1]))  # Before 3.5, Maven printed no heading.
        elif found := _ENTRY.fullmatch(line):
            self._entry(len(found[1].expandtabs(3)), bool(found[2]), bool(found[3]), found[4].split(":"), found[5])
        elif _BRANCH.match(line) and ":" in line:
            self.nodes.append(Node(unresolved(words.lstrip("|+\\- "), "", "these are not Maven's coordinates", MAVEN)))

    def _entry(self, indent: int, is_branch: bool, is_omitted: bool, parts: list[str], rest: str) -> None:
        """Its parts are group, artifact, type, perhaps a classifier, version, scope, and perhaps a path."""
        place = next((number for number in (4, 5) if parts[number : number + 1] and parts[number] in _SCOPES), None)
        name = f"{parts[0]}/{parts[1]}"
        if place is None and not is_branch and not indent:
            if not rest.strip() and len(parts) <= 5:
                self._root(name, parts[-1])
            return
        if place is None and not (is_branch or self.has_output):
            return
        place = place or (len(parts) - 1 if len(parts) > 4 and not parts[-1][:1].isdigit() else len(parts))
        version, scope = parts[place - 1], "".join(parts[place : place + 1])
        entry = outside(name, version, MAVEN) if scope == "system" else entry_of(parts[0], parts[1], version)
        node, module = Node(entry, direct=False if is_branch else None, scope=scope_of(scope)), self.modules[-1]
        self.has_output = True
        while self._above and self._above[-1][0] >= indent:
            self._above.pop()
        parent = self._above[-1][1] if self._above and is_branch else None
        if is_omitted and "omitted" in rest:
            module.omitted.append((parent, name, node))
            return
        self.nodes.append(node)
        module.nodes.setdefault(name, node)
        if not is_branch:
            self.listed.append((module, Held(name, node)))
            return
        self._above.append((indent, node))
        self._attach(module, parent, name, node)

    def _root(self, name: str, version: str) -> None:
        if self.modules[-1].name not in (name, name.rpartition("/")[2]) or self.modules[-1].nodes:
            self.modules.append(_Module())
        self.modules[-1].name, self.modules[-1].version = name, version
        self._above, self.has_output = [], True

    @staticmethod
    def _attach(module: _Module, parent: Node | None, name: str, node: Node) -> None:
        if parent:
            parent.needs.append((node, ""))
        else:
            module.held.append(Held(name, node, scope=node.scope))

    def finish(self) -> None:
        for module in self.modules:
            for parent, name, node in module.omitted:
                if name not in module.nodes:  # Some releases of the plugin show the winner as omitted too.
                    module.nodes[name] = node
                    self.nodes.append(node)
                self._attach(module, parent, name, module.nodes[name])
        own = {(module.name, module.version) for module in self.modules}
        for node in self.nodes:
            if isinstance(node.dependency, Package) and node.dependency[1:] in own:
                node.label, node.dependency = node.dependency.name, None


def read_output(given: Given) -> Contents:
    reading = _Reading(given.name)
    reading.read(given.text)
    if not reading.has_output:
        raise ValueError(f"it holds no dependency tree or list as text; run `{COMMAND}`")
    reading.finish()
    members: dict[str, list[Held]] = {}
    for module in (one for one in reading.modules if one.name or one.held):
        members.setdefault(module.name, []).extend(module.held)
    for module, held in reading.listed:
        members.get(module.name, []).append(held._replace(is_direct=False))
    shared = [held for module, held in reading.listed if not module.name]
    notes = own_projects(node.label.replace("/", ":") for node in reading.nodes if node.label)
    return Contents("maven-output", reading.nodes, notes=notes, lock=Lock(COMMAND, members, shared))
