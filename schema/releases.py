"""What was seen of a version of npm, PyPI or Maven, and which of their packages are tracked."""

from typing import Literal

from pydantic import Field

from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.leaves import Document, MissingDocument
from licensestream.schema.record import Record
from licensestream.schema.statements import MAX_NAME_LENGTH, ReleaseEcosystem, Statement
from licensestream.schema.timestamps import BEGINNING, Timestamp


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
