"""What a POM says of its licence, once its relocation, its parents and its properties are applied as Maven does."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, Self
from xml.etree.ElementTree import Element

from licensestream.registries.origins import About, about
from licensestream.registries.syntax import decode, parse_loose_xml
from licensestream.schema.identity.ecosystems import MAVEN
from licensestream.schema.releases import NamedLicense, Statement

MAX_PARENTS = 32
MAX_RELOCATIONS = 8
MAX_EXPANSION = 2**16
MAX_REFERENCES = 1000

_REFERENCE = re.compile(r"\$\{([^${}]+)\}")
_OF_THE_MODEL = re.compile(r"^(?:project|pom)\.")
_NOT_INHERITED = ("name", "artifactId", "packaging")
_GROUPS = ("parent", "organization", "scm")


class Coordinates(NamedTuple):
    group: str
    artifact: str
    version: str

    @classmethod
    def of(cls, name: str, version: str) -> Self:
        group, _, artifact = MAVEN.fold(name).rpartition("/")
        return cls(group, artifact, version)

    def __str__(self) -> str:
        return ":".join(part[:200] for part in self)


class Pom(NamedTuple):
    """One file, with nothing filled in."""

    text: str
    fields: Mapping[str, str]
    """The model's simple values, such as `version` and `parent.groupId`."""
    properties: Mapping[str, str]
    licenses: tuple[tuple[str, str], ...]
    relocation: Coordinates | None
    """A part that stays the same is empty."""

    @classmethod
    def parse(cls, content: bytes) -> Self:
        """Raises ValueError."""
        root = parse_loose_xml(text := decode(content))
        if root.tag not in ("project", "model"):
            raise ValueError(f"its root is <{root.tag[:40]}>, not <project>")
        fields = _values(root)
        for group in _GROUPS:
            fields |= {f"{group}.{key}": value for key, value in _values(*root.findall(group)).items()}
        moved = root.find("distributionManagement/relocation")
        return cls(
            text,
            fields,
            _values(*root.findall("properties")),
            tuple(map(_licence, root.findall("licenses/license"))),
            None if moved is None else _coordinates(_values(moved)),
        )


Source = Callable[[Coordinates], Pom | None]
"""None if there is no such POM. Raises ValueError for one that cannot be read."""


class Described(NamedTuple):
    statement: Statement
    raw: str
    delivered: Coordinates
    """Whose archive a build gets: another's, after a relocation."""
    packaging: str
    about: About


class _Unread(Exception):
    """The message is a clause for `Statement.unread`."""


def described(at: Coordinates, source: Source, *, with_origin: bool = False) -> Described | None:
    """Asks `source` only for the POMs that bear on what is asked. Raises ValueError if the first cannot be read."""
    if (first := source(at)) is None:
        return None
    model, unread = _Model(at, first, source), None
    licenses: tuple[NamedLicense, ...] = ()
    holder = at
    try:
        model = _relocated(model, source)
        holder, entries = next(((where, pom.licenses) for where, pom in model.lineage() if pom.licenses), (at, ()))
        filled = (NamedLicense(name=model.fill(name) or None, url=model.fill(url) or None) for name, url in entries)
        licenses = tuple(dict.fromkeys(one for one in filled if one.name or one.url))
        if unset := next(filter(None, (_REFERENCE.search(one.name or one.url or "") for one in licenses)), None):
            unread = model.broken or f"its licence refers to the property {unset[1][:100]}, which no POM sets"
    except _Unread as error:
        unread = str(error)
    statement = Statement(
        ecosystem="maven",
        name=f"{at.group}/{at.artifact}",
        version=at.version,
        licenses=licenses,
        inherited_from=":".join(holder) if licenses and holder != at else None,
        unread=unread,
    )
    origin = _origin(model) if with_origin else About()
    return Described(statement, first.text, model.at, model.pom.fields.get("packaging") or "jar", origin)


def _origin(model: "_Model") -> About:
    """An inherited address stays the parent's, which is a page that exists. Maven would add the child's name."""

    def value(field: str) -> str | None:
        with suppress(_Unread):
            return None if "${" in (filled := model.fill(f"${{project.{field}}}")) else filled
        return None

    return about(value("url"), value("scm.url") or value("scm.connection"), None, [value("organization.name")])


class _Model:
    """A POM with its parents, which are loaded as they are needed."""

    def __init__(self, at: Coordinates, pom: Pom, source: Source) -> None:
        self.at, self.pom, self._source = at, pom, source
        self.broken: str | None = None
        """Why a property could not be looked for in every parent."""
        self._loaded, self._references, self._expansion = [(at, pom)], 0, 0

    def lineage(self) -> Iterator[tuple[Coordinates, Pom]]:
        for depth in range(MAX_PARENTS + 1):
            if depth == len(self._loaded):
                self._loaded.append(self._parent_of(self._loaded[-1][1]))
            yield self._loaded[depth]
            if "parent.artifactId" not in self._loaded[depth][1].fields:
                return
        raise _Unread(f"it has more than the limit of {MAX_PARENTS} parent POMs")

    def _parent_of(self, pom: Pom) -> tuple[Coordinates, Pom]:
        written = _coordinates(pom.fields, "parent.")
        own = (_REFERENCE.sub(lambda key: pom.properties.get(key[1], key[0])[:256], part[:512]) for part in written)
        at = Coordinates(*own)
        if any(at == seen for seen, _ in self._loaded):
            raise _Unread(f"its parent POM {at} is its own ancestor")
        return at, _load(self._source, at, "its parent POM")

    def fill(self, text: str, inside: tuple[str, ...] = ()) -> str:
        """A reference that nothing defines stays as it is written."""

        def value(reference: re.Match[str]) -> str:
            found = None if reference[1] in inside else self._value(reference[1])
            self._references += 1
            self._expansion += len(found or "")
            if self._references > MAX_REFERENCES or len(inside) > MAX_PARENTS or self._expansion > MAX_EXPANSION:
                raise _Unread("its properties expand past the limit")
            return reference[0] if found is None else self.fill(found, (*inside, reference[1]))

        return _REFERENCE.sub(value, text).strip()

    def _value(self, key: str) -> str | None:
        """The nearest POM's value wins, also where a parent refers to it."""
        field = _OF_THE_MODEL.sub("", key)
        own = dict(zip(("groupId", "artifactId", "version"), self.at, strict=True))

        def in_model() -> str | None:
            if field in own or field in _NOT_INHERITED or field.startswith("parent."):
                return own.get(field) or self.pom.fields.get(field)
            return next((pom.fields[field] for _, pom in self.lineage() if field in pom.fields), None)

        try:
            if field != key and (found := in_model()) is not None:
                return found
            found = next((pom.properties[key] for _, pom in self.lineage() if key in pom.properties), None)
            return in_model() if found is None else found
        except _Unread as error:
            self.broken = str(error)
            return None


def _relocated(model: _Model, source: Source) -> _Model:
    for _ in range(MAX_RELOCATIONS):
        if not (moved := model.pom.relocation):
            return model
        at = Coordinates(*(model.fill(new) or old for new, old in zip(moved, model.at, strict=True)))
        if at == model.at:
            return model
        model = _Model(at, _load(source, at, "its relocation's POM"), source)
    raise _Unread(f"it has more than the limit of {MAX_RELOCATIONS} relocations")


def _load(source: Source, at: Coordinates, role: str) -> Pom:
    named = f"{role} {at}"
    if re.search(r"[\[(,]|\$\{", "".join(at)):
        raise _Unread(f"{named} is named by a range or a property")
    try:
        pom = source(at)
    except ValueError as error:
        raise _Unread(f"{named} cannot be read: {error}") from None
    if pom is None:
        raise _Unread(f"{named} is not in the repository")
    return pom


def _licence(entry: Element) -> tuple[str, str]:
    """Its name and URL. Words that stand in the entry itself count as its name."""
    name, url = ("".join(word for one in entry.findall(key) for word in one.itertext()) for key in ("name", "url"))
    return name.strip() or (entry.text or "").strip(), url.strip()


def _values(*parents: Element) -> dict[str, str]:
    return {child.tag: (child.text or "").strip() for parent in parents for child in parent if not len(child)}


def _coordinates(values: Mapping[str, str], prefix: str = "") -> Coordinates:
    return Coordinates(*(values.get(prefix + key, "") for key in ("groupId", "artifactId", "version")))
