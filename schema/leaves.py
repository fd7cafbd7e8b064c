"""A catalog leaf, the documents fetched for it, and the event that carries both."""

import base64
import codecs
import hashlib
import json
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from licensestream.schema.identity.nuget import MAX_ID_LENGTH, fold, normalise_version
from licensestream.schema.record import Model, Record, parse
from licensestream.schema.timestamps import Timestamp, to_datetime

Origin = Literal["declared_file", "package_file", "url"]

_LEAF_FIELD = b',"leaf":'


def _as_text(value: object) -> object:
    # A licence field of another type becomes text that no rule recognises, so the version is unknown, not lost.
    return (value.strip() or None) if isinstance(value, str) else None if value is None else json.dumps(value)


Declared = Annotated[str | None, BeforeValidator(_as_text)]


class Declaration(Model):
    """What a package version says about its licence, under the catalog's own field names."""

    id: str = Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=r"^[^\x00]+$")
    version: Annotated[str, AfterValidator(normalise_version)]
    license_expression: Declared = Field(None, alias="licenseExpression")
    license_file: Declared = Field(None, alias="licenseFile")
    license_url: Declared = Field(None, alias="licenseUrl")
    types: str | tuple[str, ...] = Field("PackageDetails", alias="@type")
    listed: bool | None = None
    published: Timestamp | None = None

    @property
    def is_delete(self) -> bool:
        return "PackageDelete" in self.types

    @property
    def is_listed(self) -> bool:
        if self.is_delete:
            return False
        if self.listed is not None:
            return self.listed
        return not (self.published or "").startswith("1900")  # Old leaves have no other sign of unlisting.


class Leaf(Declaration):
    """The fields of a catalog leaf that a verdict depends on."""

    commit: Timestamp = Field(alias="catalog:commitTimeStamp")
    created: Timestamp | None = None
    last_edited: object = Field(None, alias="lastEdited", exclude=True)

    @property
    def is_late_edit(self) -> bool:
        """Whether the leaf only changes a version uploaded over a week before, as a deprecation does."""
        try:
            return datetime.fromisoformat(str(self.last_edited)) - to_datetime(self.created or "") > timedelta(days=7)
        except (ValueError, TypeError):
            return False

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        return parse(cls, raw)


class Document(Model):
    """A licence file or the body behind a licence URL: `text`, or `base64` where it is not UTF-8."""

    origin: Origin
    location: str
    """The path in the archive, or the URL as the package declares it."""
    text: str | None = None
    base64: str | None = None
    final_url: str | None = None
    """Where a URL led, after redirects."""
    fetched_at: Timestamp | None = None
    """When a URL was read. Files in an archive never change, so they have none."""
    first_fetched_at: Timestamp | None = None
    """Where `refetch` replaced a text that was not recognised: when the first was read. This one takes its rank."""

    @classmethod
    def of(
        cls, origin: Origin, location: str, content: bytes, final_url: str | None = None, fetched_at: str | None = None
    ) -> Self:
        try:
            text, encoded = content.decode(), None
        except UnicodeDecodeError:
            text, encoded = None, base64.b64encode(content).decode()
        return cls(
            origin=origin, location=location, text=text, base64=encoded, final_url=final_url, fetched_at=fetched_at
        )

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("a document needs either text or base64")
        if self.base64 is not None:
            _ = self.content  # Bad base64 is refused here, not in the classifier.
        return self

    @cached_property
    def content(self) -> bytes:
        return self.text.encode() if self.text is not None else base64.b64decode(self.base64 or "")

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


class MissingDocument(Model):
    """A document that the verdict may depend on, and why the event lacks it."""

    origin: Origin
    location: str
    state: Literal["pending", "failed", "over_limit", "not_followed"]
    """Only `pending` is tried again by itself."""
    detail: str


def leaf_start(value: bytes, after: int = 0) -> int:
    start = value.find(_LEAF_FIELD, after)  # Quotes inside strings are escaped, so the first match is the field.
    if start < 0:
        raise ValueError("not a leaf event: it has no leaf field")
    return start


class LeafEvent(Record):
    """A record of the leaves topic. Its last field, `leaf`, is the catalog's document byte for byte.

    `facts` repeats the few fields that a verdict needs, so that no later stage parses a leaf of megabytes.
    """

    live: bool
    """False for history: a backfill, a neighbour or a fetch on demand."""
    url: str
    facts: Leaf
    documents: tuple[Document, ...] = ()
    missing: tuple[MissingDocument, ...] = ()

    @property
    def key(self) -> bytes:
        return fold(self.facts.id).encode()

    @property
    def read_at(self) -> str | None:
        """Ranks a version's events, the earliest highest, since what a link shows can change after the release.

        In an event that lacks a document, a file counts as read at the commit, so that no retry loses it.
        """
        if not self.documents:
            return None
        of_file = self.facts.commit if self.missing else None
        return min(filter(None, (d.first_fetched_at or d.fetched_at or of_file for d in self.documents)), default=None)

    def encode_with(self, raw_leaf: bytes) -> bytes:
        head = self.model_dump_json(exclude_none=True).encode()
        return b"".join((head[:-1], _LEAF_FIELD, raw_leaf.removeprefix(codecs.BOM_UTF8), b"}"))

    @classmethod
    def decode(cls, value: bytes) -> Self:
        return cls.model_validate_json(value[: leaf_start(value)] + b"}")


def raw_leaf(value: bytes) -> bytes:
    """The catalog's document, from an encoded event."""
    return value.partition(_LEAF_FIELD)[2][:-1]
