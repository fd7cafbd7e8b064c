"""Input that a stage could not use, kept with its origin and reason."""

from typing import Self

from confluent_kafka import Message
from pydantic import Field

from licensestream.schema.errors import Refused
from licensestream.schema.record import Record, explain
from licensestream.schema.settings import Settings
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

    @classmethod
    def of_message(cls, stage: str, message: Message, error: ValueError) -> Self:
        origin = f"{message.topic()}/{message.partition()}/{message.offset()}"
        return cls.of_record(stage, origin, message.value(), error)


class RejectSettings(Settings):
    max_rejects_in_a_row: int = Field(1000, ge=1, description="A longer unbroken run of rejects stops the stage.")


class RejectRun:
    """One bad record is data; a long unbroken run of them is our bug."""

    def __init__(self) -> None:
        self._limit = RejectSettings().max_rejects_in_a_row
        self.length = 0

    def end(self) -> None:
        self.length = 0

    def add(self, reject: Reject) -> None:
        self.length += 1
        if self.length > self._limit:
            raise Refused(
                f"Stopped after {self._limit} rejects in a row, the last from {reject.origin}: {reject.reason}. "
                "Fix the cause, or raise LICENSESTREAM_MAX_REJECTS_IN_A_ROW to pass over them."
            )
