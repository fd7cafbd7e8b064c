"""Project and props files, evaluated as far as they can be without MSBuild. Every conditional branch counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from licensestream.gate.manifests.manifest import Contents, Dependency, left_out, nuget, unresolved
from licensestream.gate.manifests.properties import Properties
from licensestream.gate.manifests.syntax import MAX_BYTES, MAX_DEPTH, attribute, children, decode, parse_xml, tag
from licensestream.schema.identity.nuget import fold

_REFERENCES = ("packagereference", "globalpackagereference", "packagedownload", "dotnetclitoolreference")
_FILE_ABOVE = re.compile(r"GetPathOfFileAbove\(\W*([\w.-]+)|GetDirectoryNameOfFileAbove\([^,]*,\W*([\w.-]+)")
_TOOLSET = re.compile(r"\$\((MSBuild(Tools|Bin|Extensions|SDKs)Path|VSToolsPath|VCTargetsPath)", re.IGNORECASE)


@dataclass
class _Item:
    name: str
    own: bool
    """Whether the file that was asked for declares it, and not an import."""
    versions: dict[str, dict[str, None]] = field(default_factory=dict)
    """The values of `version` and of `versionoverride`, as ordered sets."""


def _above(folder: Path, name: str) -> list[Path]:
    """The nearest file of that name, in any letter case, since repositories are often made on Windows."""
    pattern = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in name)
    nearest = (path for parent in (folder, *folder.parents) for path in sorted(parent.glob(pattern)) if path.is_file())
    return [path] if (path := next(nearest, None)) else []


class _Evaluation:
    """MSBuild's two passes: properties and imports in document order, and then items."""

    def __init__(self, root: Element, path: Path | None) -> None:
        self._path = path
        self._properties = Properties()
        self._seen = {path}
        self._elements: list[tuple[Element, bool, bool]] = []
        self._items: dict[str, dict[str, list[_Item]]] = {kind: {} for kind in (*_REFERENCES, "packageversion")}
        self._others: list[Dependency] = []
        self.unread: list[str] = []
        if path:
            self._properties.assign("MSBuildProjectDirectory", str(path.parent))
            self._properties.assign("MSBuildProjectName", path.stem)
        self._import_implicit("Directory.Build.props", "Directory.Packages.props")
        self._walk(root, path, conditional=False, depth=0)
        self._import_implicit("Directory.Build.targets")
        for element, conditional, own in self._elements:
            self._apply(element, conditional, own)

    def _import_implicit(self, *names: str) -> None:
        for name in names:
            for file in _above(self._path.parent, name) if self._path else ():
                self._load(file, conditional=False, depth=0)

    def _load(self, file: Path, conditional: bool, depth: int) -> None:
        if (file := file.resolve()) in self._seen:
            return
        self._seen.add(file)
        try:
            with file.open("rb") as stream:
                root = parse_xml(decode(stream.read(MAX_BYTES + 1)).lstrip())
        except ValueError as error:
            raise ValueError(f"it imports {file}, and {error}") from None
        self._walk(root, file, conditional, depth)

    def _walk(self, parent: Element, file: Path | None, conditional: bool, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ValueError(f"its imports are nested more than {MAX_DEPTH} levels deep")
        for sdk in attribute(parent, "sdk").split(";") if tag(parent) == "project" else ():
            if "/" in sdk:
                self._others.append(nuget(*sdk.split("/", 1)))
        for element in parent:
            name, condition = tag(element), attribute(element, "condition")
            maybe = conditional or bool(condition) or name in ("otherwise", "target")
            if file:
                self._properties.assign("MSBuildThisFileDirectory", f"{file.parent}/")
            if tag(parent) == "propertygroup":
                self._properties.assign(name, element.text or "", condition, conditional=conditional)
            elif name in self._items:
                self._elements.append((element, maybe, file == self._path))
            elif name == "sdk" or (name == "import" and attribute(element, "sdk")):
                if version := attribute(element, "version"):
                    self._others.append(nuget(attribute(element, "name") or attribute(element, "sdk"), version))
            elif name == "import":
                self._import(element, file, maybe, depth + 1)
            elif name not in ("itemdefinitiongroup", "projectextensions"):
                self._walk(element, file, maybe, depth + 1)

    def _import(self, element: Element, file: Path | None, conditional: bool, depth: int) -> None:
        wanted = attribute(element, "project")
        if "paket.restore.targets" in wanted.lower():
            self._others.append(unresolved("paket.references", "", "Paket is not read; check project.assets.json"))
            return
        if not file:
            self.unread += [] if _TOOLSET.match(wanted) else [wanted]
            return
        for target in self._properties.expand(wanted):
            if above := _FILE_ABOVE.search(target[:1000]):
                found = _above(file.parent.parent, above[1] or above[2])
            else:
                path = file.parent / target.replace("\\", "/")
                found = sorted(path.parent.glob(path.name)) if path.name.count("*") == 1 else [path]
            found = [path for path in found if path.is_file()]
            for path in found:
                self._load(path, conditional, depth)
            # An import with a condition is usually there only if its file is.
            if not found and not _TOOLSET.match(target) and (not conditional or ("$(" in target and not above)):
                self.unread.append(wanted)

    def _names(self, element: Element, operation: str) -> list[str]:
        lists = self._properties.expand(attribute(element, operation))
        return [name.strip() for names in lists for name in names.split(";") if name.strip()]

    def _apply(self, element: Element, conditional: bool, own: bool) -> None:
        items = self._items[tag(element)]
        removed = self._names(element, "remove")
        if not conditional and len(self._properties.expand(attribute(element, "remove"))) == 1:
            for name in removed:
                items.pop(fold(name), None)
        for name in self._names(element, "include"):
            items.setdefault(fold(name), []).append(item := _Item(name, own))
            self._set_versions(item, element, conditional)
        for name in self._names(element, "update"):
            for item in items.get(fold(name), ()):
                self._set_versions(item, element, conditional)
            if own and fold(name) not in items:  # The SDK includes some packages itself, such as FSharp.Core.
                self._set_versions(item := _Item(name, own), element, conditional)
                if item.versions:
                    items[fold(name)] = [item]

    def _set_versions(self, item: _Item, element: Element, conditional: bool) -> None:
        for key in ("version", "versionoverride"):
            given = [(attribute(element, key), "")]
            given += [((child.text or "").strip(), attribute(child, "condition")) for child in children(element, key)]
            for text, condition in given:
                if not text:
                    continue
                values = dict.fromkeys(self._properties.expand(text))
                if condition or (conditional and attribute(element, "update")):
                    # The empty value stands for the builds in which the condition does not hold.
                    item.versions.setdefault(key, {"": None}).update(values)
                else:
                    item.versions[key] = values

    def dependencies(self) -> Iterator[Dependency]:
        central = self._items["packageversion"]
        for kind in _REFERENCES:
            for key, items in self._items[kind].items():
                pinned = [version for item in central.get(key, ()) for version in item.versions.get("version", ())]
                for item in items:
                    versions = list(item.versions.get("versionoverride", [""]))
                    for fallback in (item.versions.get("version", [""]), pinned):
                        if "" in versions:
                            versions = [*filter(None, versions), *fallback]
                    yield from (nuget(item.name, version) for version in [*filter(None, versions)] or [""])
        is_props = self._path is not None and self._path.suffix.lower() == ".props"
        for item in (item for items in central.values() for item in items if item.own or is_props):
            versions = [*filter(None, item.versions.get("version", ()))]
            yield from (nuget(item.name, version) for version in versions or [""])
        yield from self._others


def read_project(root: Element, path: Path | None) -> Contents:
    """With a path, the files that MSBuild would import are read too. Without one, the disk is never touched."""
    evaluation = _Evaluation(root, path and path.resolve())
    found = list(evaluation.dependencies())
    if not path and any(attribute(element, "include").lower() == "packages.config" for element in root.iter()):
        found.append(unresolved("packages.config", "", "the project lists its packages there; check that file"))
    notes = left_out("being imports that could not be read", evaluation.unread)
    return Contents("msbuild", found, transitive=False, notes=notes)
