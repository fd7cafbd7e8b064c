"""What every registry answers about one package."""

from typing import NamedTuple, Protocol

from licensestream.schema.leaves import Declaration, Document, MissingDocument


class Release(NamedTuple):
    """All that a verdict on one version depends on. The first three are the classifier's arguments."""

    declaration: Declaration
    documents: tuple[Document, ...]
    missing: tuple[MissingDocument, ...]
    raw: bytes
    """The registry's own record, byte for byte."""


class Registry(Protocol):
    """A server that fails raises `Unavailable`, and is never taken for one that lacks the package."""

    async def versions(self, name: str) -> list[str]:
        """Normalised, lowest first, and unlisted ones included."""

    async def release(self, name: str, version: str) -> Release | None:
        """None if there is no such version."""
