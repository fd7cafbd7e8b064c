"""Reads a leaf event in two halves: what was fetched for it is long, and the same in many events.

Each function may raise ValueError for a good event whose fields are not in the order of `LeafEvent.encode_with`.
"""

from pydantic import ConfigDict, Field

from licensestream.schema.leaves import Document, LeafEvent, MissingDocument, leaf_start
from licensestream.schema.record import Model

NOTHING_FETCHED = b',"documents":[],"missing":[]'


class Glance(Model):
    """A `Declaration` as it was written, unchecked."""

    id: str
    version: str
    license_expression: str | None = Field(None, alias="licenseExpression")
    license_file: str | None = Field(None, alias="licenseFile")
    license_url: str | None = Field(None, alias="licenseUrl")
    types: str | tuple[str, ...] = Field(alias="@type")


class _Head(Model):
    facts: Glance


class _Fetched(Model):
    model_config = ConfigDict(extra="forbid")

    documents: tuple[Document, ...]
    missing: tuple[MissingDocument, ...]


def split(value: bytes) -> tuple[bytes, bytes]:
    """The event without what was fetched, and those fields."""
    middle = value.index(b',"documents":')
    return value[:middle] + b"}", value[middle : leaf_start(value, middle)]


def glance(head: bytes) -> Glance:
    read: _Head = _Head.__pydantic_validator__.validate_json(head)
    return read.facts


def read(head: bytes) -> LeafEvent:
    event: LeafEvent = LeafEvent.__pydantic_validator__.validate_json(head)
    return event


def joined(event: LeafEvent, fetched: bytes) -> LeafEvent:
    return event.model_copy(update=vars(_Fetched.model_validate_json(b"{%s}" % fetched[1:])))
