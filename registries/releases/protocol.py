"""What a registry of npm, PyPI or Maven answers, and what its feed does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from licensestream.registries.origins import About
from licensestream.schema.leaves import Document, MissingDocument
from licensestream.schema.releases import Statement


@dataclass(frozen=True)
class Address:
    """A registry. Credentials go to addresses under it, and to no other."""

    url: str
    """It ends in a slash, and holds no password."""
    authorization: str | None = field(default=None, repr=False)
    """The value of the header."""


class Listed(NamedTuple):
    version: str
    listed: bool = True
    """False if it is yanked."""
    uploaded: str | None = None
    """A padded timestamp, where the registry tells."""


@dataclass(frozen=True)
class Listing:
    name: str
    """Folded."""
    versions: Sequence[Listed]
    """Lowest first, by the ecosystem's `sort_key`."""
    validator: str | None = None
    """Makes the next request for the listing conditional."""
    revision: int | None = None
    """Comparable with `Changed.revision`: npm's counter in `_rev`, PyPI's last serial."""
    details: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The registry's own, by version, so that `release` need not ask again."""
    modified: str | None = field(default=None, compare=False)
    """When the package last changed in any way, where the registry tells."""


class Unchanged(Exception):
    """The listing is as it was when it had that validator."""


class Unusable(Exception):
    """The registry has the package, but its record is damaged or past a limit. Asking again cannot help."""


class Fetched(NamedTuple):
    """All that a verdict on one version depends on. The first three are the classifier's arguments."""

    statement: Statement
    documents: tuple[Document, ...] = ()
    missing: tuple[MissingDocument, ...] = ()
    raw: str = ""
    """The registry's own record of this version: JSON, core metadata or a POM."""
    listed: bool = True
    uploaded: str | None = None
    about: About = About()
    """Filled in only for the notices."""


class ReleaseRegistry(Protocol):
    """Each method may raise `Unusable`. A server that fails, or refuses the credentials, raises `Unavailable` with a
    sentence that names it, and is never taken for one that lacks the package.
    """

    async def listing(self, name: str, validator: str | None = None) -> Listing | None:
        """None if there is no such package, or it is unpublished. Raises `Unchanged` only if given a validator."""

    async def release(self, name: str, version: str, listing: Listing | None = None) -> Fetched | None:
        """None if there is no such version. A listing saves requests; a version that it lacks may still exist."""


class Changed(NamedTuple):
    name: str
    position: int
    revision: int | None = None
    """A listing with a lower one is stale."""
    at: str | None = None
    """A padded timestamp, where the feed tells."""


class ChangeFeed(Protocol):
    """Each method may raise `Unavailable`, and `Refused` where the server has no such feed."""

    async def head(self) -> int:
        """The newest position. It may trail the feed a little."""

    async def after(self, position: int) -> list[Changed]:
        """The next page of changes, in order, with every entry of the feed. Empty at the head."""
