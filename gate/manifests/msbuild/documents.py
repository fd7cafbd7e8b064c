"""A project or props file as a list of steps. A file that thousands of projects import is parsed once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element

from licensestream.gate.manifests.dependencies import is_known
from licensestream.registries.syntax import attribute, tag
from licensestream.schema.identity.nuget import fold

REFERENCES = ("packagereference", "globalpackagereference", "packagedownload", "dotnetclitoolreference")
PROJECTS = ("projectreference", "projectfile")
KINDS = frozenset({*REFERENCES, *PROJECTS, "packageversion", "reference"})

_OPERATIONS = ("include", "update", "remove")
_METADATA = frozenset(
    {"version", "versionoverride", "privateassets", "includeassets", "excludeassets", "publish", "hintpath", "exclude"}
)


class Assignment(NamedTuple):
    name: str
    text: str
    condition: str


class Import(NamedTuple):
    project: str
    condition: str


class Sdk(NamedTuple):
    name: str
    version: str
    part: str = ""
    """`sdk.props` or `sdk.targets`, where the project says at which point each is imported."""


class Item(NamedTuple):
    operation: str
    names: str
    condition: str
    metadata: tuple[Assignment, ...]


@dataclass
class Items:
    """Neighbouring items of one kind, by name, so that a project pays only for the central versions that it uses."""

    kind: str
    by_name: dict[str, list[Item]] = field(default_factory=dict)
    included: list[str] = field(default_factory=list)

    @cached_property
    def plain_versions(self) -> dict[str, str]:
        """Of the names that are included once, with no condition and no variable."""
        single = {key: items[0] for key, items in self.by_name.items() if len(items) == 1}
        return {
            key: text
            for key, item in single.items()
            if item.operation == "include" and not item.condition and len(item.metadata) == 1
            for name, text, condition in item.metadata
            if name == "version" and not condition and is_known(text)
        }

    def add(self, item: Item, names: Iterable[str]) -> None:
        for name in filter(None, map(str.strip, names)):
            self.by_name.setdefault(key := fold(name), []).append(item._replace(names=name))
            if item.operation == "include":
                self.included.append(key)


class OpenItem(NamedTuple):
    """One whose names hold a variable or a wildcard."""

    kind: str
    item: Item


class Block(NamedTuple):
    condition: str | None
    """None for what runs only sometimes, whatever its condition: a target, or a later branch of a choice."""
    steps: "list[Step]"


Step = dict[str, list[str]] | Assignment | Import | Sdk | Items | OpenItem | Block
"""A dictionary holds neighbouring properties that have plain values and no conditions."""


def _item(element: Element) -> Item | None:
    if len(element.attrib) == 1 and not len(element) and (names := element.get("Include", "").strip()):
        return Item("include", names, "", ())  # As most are, under central versions.
    given = {key.lower(): value.strip() for key, value in element.items()}
    metadata = [Assignment(key, text, "") for key, text in given.items() if key in _METADATA and text]
    for child in element:
        if tag(child) in _METADATA and (text := (child.text or "").strip()):
            metadata.append(Assignment(tag(child), text, attribute(child, "condition")))
    operation = next((one for one in _OPERATIONS if given.get(one)), None)
    return Item(operation, given[operation], given.get("condition", ""), tuple(metadata)) if operation else None


class _Steps:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._runs: dict[str, Items] = {}

    def _append(self, step: Step) -> None:
        """Such a step may hold items, which later ones must follow."""
        self.steps.append(step)
        self._runs = {}

    def add(self, parent: Element) -> "_Steps":
        in_properties, branches = tag(parent) == "propertygroup", 0
        for element in parent:
            name = tag(element)
            if in_properties:
                self._add_property(name, (element.text or "").strip(), attribute(element, "condition"))
            elif name in KINDS:
                self._add_item(name, element)
            elif name == "sdk" or (name == "import" and attribute(element, "sdk")):
                version = attribute(element, "version") or attribute(element, "minimumversion")
                named = sdk(attribute(element, "name") or attribute(element, "sdk"), version)
                self._append(named._replace(part=attribute(element, "project").lower()))
            elif name == "import":
                self._append(Import(attribute(element, "project"), attribute(element, "condition")))
            elif len(element) and name not in ("itemdefinitiongroup", "projectextensions"):
                sometimes = name in ("otherwise", "target") or (name == "when" and branches > 0)
                self._add_group(element, None if sometimes else attribute(element, "condition"))
            branches += name == "when"
        return self

    def _add_group(self, element: Element, condition: str | None) -> None:
        if condition == "":
            self.add(element)
        elif steps := _Steps().add(element).steps:
            self._append(Block(condition, steps))

    def _add_property(self, name: str, text: str, condition: str) -> None:
        if condition or not text or "$(" in text:
            self.steps.append(Assignment(name, text, condition))
        elif self.steps and isinstance(last := self.steps[-1], dict):
            last[name] = [text]
        else:
            self.steps.append({name: [text]})

    def _add_item(self, kind: str, element: Element) -> None:
        if not (item := _item(element)) or (kind == "reference" and not item.metadata):
            return None
        if not is_known(item.names) or "*" in item.names or "?" in item.names:
            return self._append(OpenItem(kind, item))
        if kind not in self._runs:
            self.steps.append(self._runs.setdefault(kind, Items(kind)))
        return self._runs[kind].add(item, item.names.split(";"))


def sdk(text: str, version: str = "") -> Sdk:
    name, _, own = text.partition("/")
    return Sdk(name.strip(), own.strip().removeprefix("min=") or version)


def steps_of(root: Element) -> list[Step]:
    sdks: list[Step] = [sdk(text) for text in attribute(root, "sdk").split(";") if text.strip()]
    return sdks + _Steps().add(root).steps
