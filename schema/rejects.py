"""Input that a stage could not use, kept with its origin and reason."""

from typing import Self

from pydantic import Field

from licensestream.schema.record import Record, explain
from licensestream.schema.timestamps import Timestamp, now

EXCERPT_BYTES = 2000


class Reject(Record):
    stage: str
    origin: str
    """A URL, `topic/partition/offset` or `file:line`."""
    reason: str
    package: str | None = None
    excerpt: str | None = None
    retry: dict[str, str] | None = None
    """For a catalog leaf, what is needed to ask for it again."""
    at: Timestamp = Field(default_factory=now)

    @property
    def key(self) -> bytes:
        return (self.package or self.origin).encode()

    @classmethod
    def of_record(cls, stage: str, origin: str, value: bytes | None, error: ValueError) -> Self:
        excerpt = (value or b"")[:EXCERPT_BYTES].decode(errors="replace")
        return cls(stage=stage, origin=origin, reason=explain(error), excerpt=excerpt)
