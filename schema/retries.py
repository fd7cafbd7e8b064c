"""The records of the retries topic."""

from collections.abc import Iterable
from typing import Literal

from licensestream.schema.identity.nuget import version_key
from licensestream.schema.leaves import Document, Leaf, MissingDocument
from licensestream.schema.record import Record
from licensestream.schema.timestamps import Timestamp

DELAYED = "delayed: "
"""Begins the `detail` of a document that is likely to arrive within moments."""


def worth_asking_again(missing: Iterable[MissingDocument]) -> bool:
    """Whether asking at once may help: yes for a link still loading or a passing fault, no for 404 or a dead host."""
    return any(miss.state == "pending" and miss.detail.startswith(DELAYED) for miss in missing)


class Retry(Record):
    """What is still to be fetched for one event. A tombstone ends it."""

    kind: Literal["documents", "neighbours"] = "documents"
    url: str
    live: bool
    facts: Leaf
    root_file: str | None = None
    """What `DocumentFetcher.root_file` said, so that asking again needs no leaf."""
    documents: tuple[Document, ...] = ()
    """Those that the event has, which the next one keeps."""
    missing: tuple[MissingDocument, ...] = ()
    attempts: int = 0
    postponements: int = 0
    """Turns since the last attempt in which no request could be made. They use no attempt up."""
    due: Timestamp

    @property
    def key(self) -> bytes:
        return f"{version_key(self.facts.id, self.facts.version)}/{self.facts.commit}/{self.kind}".encode()

    @property
    def passing(self) -> bool:
        """Whether the fault is likely to end within moments."""
        return self.kind == "neighbours" or worth_asking_again(self.missing)
