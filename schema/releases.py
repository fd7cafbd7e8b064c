"""What a version of npm, PyPI or Maven states, what was seen of it, and which of their packages are tracked."""

from typing import Literal

from pydantic import Field

from licensestream.schema.identity.ecosystems import PackageKey, ecosystem_of
from licensestream.schema.identity.orders import MAX_VERSION_LENGTH
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.leaves import Document, MissingDocument
from licensestream.schema.record import Model, Record
from licensestream.schema.timestamps import BEGINNING, Timestamp

MAX_NAME_LENGTH = 512

ReleaseEcosystem = Literal["npm", "pypi", "maven"]


class NamedLicense(Model):
    name: str | None = None
    url: str | None = None


class Statement(Model):
    """Each value is as the publisher wrote it. Only the classifier says what it means."""

    ecosystem: ReleaseEcosystem
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]+$")
    """As the ecosystem folds it: `@angular/core`, `zope-interface`, `org.slf4j/slf4j-api`."""
    version: str = Field(min_length=1, max_length=MAX_VERSION_LENGTH, pattern=r"^[^\x00]+$")
    expression: str | None = None
    """A field that is meant to hold an SPDX expression: npm's `license` as a string, PyPI's `License-Expression`."""
    licenses: tuple[NamedLicense, ...] = ()
    """A choice: npm's object and array forms, and a POM's entries with their properties filled in."""
    text: str | None = None
    """PyPI's `License`, which may be a name or a whole licence."""
    classifiers: tuple[str, ...] = ()
    """PyPI's that begin `License ::`."""
    files: tuple[str, ...] = ()
    """PyPI's `License-File` entries."""
    inherited_from: str | None = None
    """The parent POM that `licenses` come from, as `group:artifact:version`."""
    unread: str | None = None
    """Why some of the metadata could not be read, such as a parent POM that the repository lacks. A clause."""

    @property
    def wanted(self) -> Wanted:
        return Wanted(ecosystem_of(self.ecosystem), self.name, self.version)


class ReleaseEvent(Record):
    """A record of the releases topic."""

    kind: Literal["details", "state"] = "details"
    """A `state` event has only the name and version in its statement, and never displaces a verdict."""
    live: bool
    """True for a version that appeared while its package was tracked or its feed followed."""
    observed_at: Timestamp
    """When the registry was asked. These registries have no commit times, so it orders a version's states."""
    uploaded: Timestamp | None = None
    listed: bool = True
    """False if it is yanked or deleted."""
    deleted: bool = False
    statement: Statement
    documents: tuple[Document, ...] = ()
    missing: tuple[MissingDocument, ...] = ()
    raw: str = ""
    """The registry's own record: JSON, core metadata or a POM."""

    @property
    def key(self) -> bytes:
        return self.statement.wanted.key.stored.encode()

    @property
    def read_at(self) -> str | None:
        """Files count as read at the upload, so an event without the archive's never displaces one that has them."""
        return (self.uploaded or BEGINNING) if any(one.origin != "url" for one in self.documents) else None


class Tracked(Record):
    """A package that is asked for new versions."""

    ecosystem: ReleaseEcosystem
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]+$")
    """Folded."""
    since: Timestamp
    public: bool
    """Whether it was found in the ecosystem's public registry, and not in a company's."""
    versions: tuple[str, ...] | None
    """Those that it had then, which are history. Null if the registry gave no list."""

    @property
    def package(self) -> PackageKey:
        return PackageKey(self.ecosystem, self.name)

    @property
    def key(self) -> bytes:
        return self.package.stored.encode()
