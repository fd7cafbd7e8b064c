"""pom.xml, with the parents, imports and modules that lie on disk. Every profile counts."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from licensestream.gate.manifests import names
from licensestream.gate.manifests.dependencies import Package, outside, unresolved, unresolved_file, without_secrets
from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.locking import Ask, Declared, Need
from licensestream.gate.manifests.manifest import Contents, Format, Given, Note, left_out
from licensestream.gate.manifests.maven.requests import admits, entry_of, scope_of
from licensestream.registries.maven.poms import MAX_PARENTS
from licensestream.registries.syntax import content_of, decode, parse_loose_xml
from licensestream.schema.identity.ecosystems import MAVEN

_REFERENCE = re.compile(r"\$\{([^${}]++)\}")
_DEFINITION = re.compile(r"(?:^|\s)(?:-D|--define[=\s])\s*+([^\s=]++)=(\S*+)")
_MAX_VALUE_LENGTH = 1000
_MAX_EVALUATED = 200_000
"""Of dependencies, over all of one project's profiles and imports."""

_Fields = dict[str, str]


def _fields(element: Element | None) -> _Fields:
    return {} if element is None else {child.tag: (child.text or "").strip() for child in element}


class _Section(NamedTuple):
    """What a POM or one of its profiles says."""

    properties: _Fields
    dependencies: list[_Fields]
    managed: list[_Fields]
    is_default: bool

    @classmethod
    def of(cls, element: Element) -> "_Section":
        return cls(
            _fields(element.find("properties")),
            list(map(_fields, element.findall("dependencies/dependency"))),
            list(map(_fields, element.findall("dependencyManagement/dependencies/dependency"))),
            element.tag != "profile" or element.findtext("activation/activeByDefault", "").strip() == "true",
        )


class _Pom:
    def __init__(self, text: str, file: Path | None) -> None:
        self.root, self.file = parse_loose_xml(text), file
        if self.root.tag != "project":
            raise ValueError(f"its root is <{self.root.tag[:40]}>, not <project>")
        self.parent, own = _fields(self.root.find("parent")), _fields(self.root)
        self.fields = {key: own.get(key) or self.parent.get(key, "") for key in ("groupId", "artifactId", "version")}
        self.sections = list(map(_Section.of, [*self.root.findall("profiles/profile"), self.root]))

    @property
    def name(self) -> str:
        return f"{self.fields['groupId']}/{self.fields['artifactId']}"

    def texts(self, path: str) -> list[str]:
        found = (*self.root.findall(path), *self.root.findall(f"profiles/profile/{path}"))
        return list(dict.fromkeys(text for one in found if (text := (one.text or "").strip())))

    def modules(self, disk: Disk) -> Iterator[tuple[str, Path | None]]:
        for written in (*self.texts("modules/module"), *self.texts("subprojects/subproject")):
            yield written, _pom_at(self.file, written, disk) if self.file else None


def _pom_at(file: Path, written: str, disk: Disk) -> Path | None:
    return next(iter(disk.find(file.parent, f"{written}/pom.xml") or disk.find(file.parent, written)), None)


def _load(file: Path, _disk: Disk) -> _Pom | None:
    """One that cannot be read is reported when it is read itself."""
    with suppress(OSError, ValueError):
        return _Pom(decode(content_of(file)), file)
    return None


def _reactor_of(top: Path, disk: Disk) -> dict[str, _Pom]:
    """A project and its modules at any depth, by name."""
    found, waiting, seen = {}, [top], {disk.real(top)}
    for file in waiting:
        if pom := disk.once(_load, file):
            found[pom.name] = pom
            inner = {one for _, one in pom.modules(disk) if one and disk.real(one) not in seen}
            seen.update(map(disk.real, inner))
            waiting += sorted(inner)
    return found


def _top_of(pom: _Pom, disk: Disk) -> Path | None:
    tops = (disk.file(folder, "pom.xml") for folder in reversed(pom.file.parents if pom.file else ()))
    return next((one for one in tops if one and pom.name in disk.once(_reactor_of, one)), None)


def _given_properties(config: Path, _disk: Disk) -> _Fields:
    return dict(_DEFINITION.findall(decode(content_of(config))))


class _Model:
    """A POM with its parents, and with at most one profile that is not active by default."""

    def __init__(self, pom: _Pom, reactor: Mapping[str, _Pom], disk: Disk, profile: _Section | None = None) -> None:
        self._reactor, self._disk = reactor, disk
        self.lineage = [pom]
        self.absent: list[str] = []
        """The parent and the imports that are not on disk."""
        self.used: set[str] = set()
        while self.lineage[-1].parent and (parent := self._parent_of(self.lineage[-1])):
            if len(self.lineage) > MAX_PARENTS:
                raise ValueError(f"it has more than {MAX_PARENTS} parents, or is its own")
            self.lineage.append(parent)
        self.sections = [one for each in self.lineage for one in each.sections if one.is_default or one is profile]
        version = next((one.fields["version"] for one in self.lineage if one.fields["version"]), "")
        fields = pom.fields | {"version": version} | {f"parent.{key}": value for key, value in pom.parent.items()}
        config = disk.above(pom.file.parent, ".mvn/maven.config") if pom.file else None
        self._values = ChainMap(
            {f"{prefix}.{key}": value for key, value in fields.items() for prefix in ("project", "pom")},
            disk.once(_given_properties, config) if config else {},
            *(one.properties for one in self.sections),
            fields,
        )

    def _parent_of(self, pom: _Pom) -> _Pom | None:
        written, wanted = pom.parent.get("relativePath", ".."), pom.parent
        name = f"{wanted.get('groupId')}/{wanted.get('artifactId')}"
        file = _pom_at(pom.file, written, self._disk) if pom.file and written else None
        for other in filter(None, (self._disk.once(_load, file) if file else None, self._reactor.get(name))):
            versions = {wanted.get("version") or "$", other.fields["version"] or "$"}
            is_meant = other.name == name or "artifactId" not in wanted
            if is_meant and (len(versions) == 1 or "$" in "".join(versions)):
                return other
        self.absent.append(":".join(wanted.get(key, "") for key in ("groupId", "artifactId", "version")))
        return None

    def fill(self, text: str) -> str:
        """A reference that nothing defines stays as it is written."""

        def value(found: re.Match[str]) -> str:
            self.used.add(found[1])
            return self._values.get(found[1], found[0])[:_MAX_VALUE_LENGTH]

        for _ in range(MAX_PARENTS):
            if len(text) > _MAX_VALUE_LENGTH or text == (text := _REFERENCE.sub(value, text)):
                break
        return text

    def _key(self, entry: _Fields) -> tuple[str, ...]:
        parts = (
            entry.get("groupId", ""),
            entry.get("artifactId", ""),
            entry.get("type", "jar"),
            entry.get("classifier", ""),
        )
        return tuple(self.fill(one) if "$" in one else one for one in parts)

    def is_own(self, name: str, version: str) -> bool:
        if not (other := self._reactor.get(name)):
            return False
        return version in ("", other.fields["version"]) or version == _version_of(other, self._reactor, self._disk)

    def managed(self, imported: set[str]) -> dict[tuple[str, ...], tuple["_Model", _Fields]]:
        """The nearest entry wins, and any that a POM states wins over one that it imports."""
        found: dict[tuple[str, ...], tuple[_Model, _Fields]] = {}
        entries = [one for section in self.sections for one in section.managed]
        for entry in (one for one in entries if one.get("scope") != "import"):
            found.setdefault(self._key(entry), (self, entry))
        is_hidden = False
        for entry in (one for one in entries if one.get("scope") == "import"):
            name, version = "/".join(self._key(entry)[:2]), self.fill(entry.get("version", ""))
            if not self.is_own(name, version):
                self.absent.append(f"{name.replace('/', ':')}:{version}")
                is_hidden = True  # It may hold any entry, and would win over the imports after it.
            elif name not in imported and len(imported) < MAX_PARENTS:
                imported.add(name)
                other = _Model(self._reactor[name], self._reactor, self._disk)
                inner = other.managed(imported)
                found = {key: one for key, one in inner.items() if not is_hidden} | found
                self.absent += other.absent
        return found

    def asks(self) -> Iterator[Ask]:
        managed, seen = self.managed(set()), set()
        for entry in (one for section in self.sections for one in section.dependencies):
            if (key := self._key(entry)) in seen:
                continue
            seen.add(key)
            owner, general = managed.get(key, (self, {}))
            version, scope = (
                self.fill(entry.get(one, "")) or owner.fill(general.get(one, "")) for one in ("version", "scope")
            )
            name, found = "/".join(key[:2]), entry_of(key[0], key[1], version)
            if scope == "system":
                found = outside(name, version, MAVEN)
            elif not version and self.absent:
                problem = f"its version is set by a POM that is not here: {', '.join(self.absent)}"
                found = unresolved(name, "", problem, MAVEN)
            # A tree may have been asked for without the test scope.
            need: Need = "sometimes" if "$" in name or scope_of(scope) == "development" else "always"
            own = self.is_own(name, version) and scope != "system"
            yield Ask(name, version, None if own else found, scope_of(scope), need)


def _version_of(pom: _Pom, reactor: Mapping[str, _Pom], disk: Disk) -> str:
    version = pom.fields["version"]
    return version if version and "$" not in version else _Model(pom, reactor, disk).fill("${project.version}")


def _own_in(top: Path, disk: Disk) -> set[tuple[str, str]]:
    reactor = disk.once(_reactor_of, top)
    return {(name, _version_of(pom, reactor, disk)) for name, pom in reactor.items()}


def _in_every_profile(model: _Model, reactor: Mapping[str, _Pom], disk: Disk) -> list[Ask]:
    usual = list(model.asks())
    others = [one for pom in model.lineage for one in pom.sections if not one.is_default]
    profiles = [one for one in others if one.dependencies or one.managed or not model.used.isdisjoint(one.properties)]
    size = sum(len(one.dependencies) + len(one.managed) + 1 for pom in model.lineage for one in pom.sections)
    if size * len(profiles) > _MAX_EVALUATED:
        raise ValueError("it has too many profiles and dependencies to follow; check Maven's dependency tree")
    more = dict.fromkeys(ask for one in profiles for ask in _Model(model.lineage[0], reactor, disk, one).asks())
    for ask in usual:
        more.pop(ask, None)
    varying = {ask.name for ask in more}
    settled = {ask.name for ask in more if isinstance(ask.entry, Package)}
    # A version that only profiles give is theirs to give.
    kept = [ask for ask in usual if ask.name not in settled or isinstance(ask.entry, Package) or model.absent]
    return [ask._replace(need="sometimes") if ask.name in varying else ask for ask in (*kept, *more)]


def _outputs(folder: Path, disk: Disk) -> list[Path]:
    return [file for one in (folder, folder / "target") for file in disk.files(one, names.is_maven_output_file)]


def _notes(model: _Model) -> Sequence[Note]:
    plugins = (
        one
        for path in ("plugins/plugin", "extensions/extension")
        for one in model.lineage[0].texts(f"build/{path}/artifactId")
    )
    return left_out("being tools that build the project", plugins)


def read_pom(given: Given) -> Contents:
    disk, pom = given.disk, _Pom(given.text, given.path)
    top = _top_of(pom, disk)
    reactor = disk.once(_reactor_of, top) if top else {}
    model = _Model(pom, reactor, disk)
    has_absent_parent = bool(model.absent)
    asks, modules = _in_every_profile(model, reactor, disk), list(pom.modules(disk))
    outputs = disk.once(_outputs, given.path.parent) if given.path else []
    files: list[tuple[Path, Format | None]] = [(one, "maven-output") for one in outputs]
    files += [(one, "pom.xml") for _, one in modules if one]
    used = (reactor[ask.name].file for ask in asks if not ask.entry and not outputs)
    files += [(one, "pom.xml") for one in used if one]
    cause = f"{given.name} has it as a module, and it is not {'there' if given.path else 'given'}"
    name = model.fill(pom.name)
    sources = (model.fill(url) for one in model.lineage for url in one.texts("repositories/repository/url"))
    return Contents(
        "pom.xml",
        [unresolved_file(f"{written}/pom.xml", cause, MAVEN) for written, file in modules if not file],
        transitive=not has_absent_parent,
        notes=_notes(model),
        sources=list(dict.fromkeys(map(without_secrets, sources))),
        declared=Declared(asks, admits, name, locks=outputs, own=disk.once(_own_in, top) if top else set()),
        leads_to=files,
    )
