"""What an external licence database says, in slices, and what we make of it. No record is tied to one source."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.record import Model, Record
from licensestream.schema.verdicts import Classification, Generation

MAX_TERM_LENGTH = 256
CHECKPOINT_PREFIX = "license-db/"

# Postgres holds no NUL, and indexes no key longer than 2,700 bytes.
_Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Name = Annotated[_Text, StringConstraints(min_length=1, max_length=512)]
Version = Annotated[_Text, StringConstraints(min_length=1, max_length=256)]
Term = Annotated[_Text, StringConstraints(min_length=1, max_length=MAX_TERM_LENGTH)]
Terms = Annotated[tuple[Term, ...], Field(min_length=1)]
Row = tuple[Name, Version, Term]
Holds = Literal["versions", "packages"]


def normal_name(purl_type: str, name: str) -> str:
    """The one spelling of `namespace/name` in an ecosystem."""
    return ecosystem_of(purl_type).fold(name)


class OtherLicenses(Model):
    licenses: Terms
    versions: tuple[Version, ...]


class PackageLicenses(Model):
    """The licences of a whole package: those of a range of versions, and of the versions that differ."""

    name: Name
    default_licenses: Terms
    lowest_version: Version | None = None
    highest_version: Version | None = None
    """Both bounds are inclusive, and an absent one is open."""
    other_licenses: tuple[OtherLicenses, ...] = ()
    rank: tuple[Annotated[int, Field(ge=0, lt=2**63)], ...] = Field(min_length=1, max_length=8)
    """Of a package's records, the highest rank stands."""

    @property
    def terms(self) -> set[str]:
        return set(self.default_licenses).union(*(other.licenses for other in self.other_licenses))


class Slice(Record):
    """A record of the imports topic: about a thousand entries of one ecosystem."""

    origin: str
    """Where the first entry came from, as `file:line`."""
    purl_type: str = Field(pattern=r"^[a-z][a-z0-9.+-]{0,31}$")
    versions: tuple[Row, ...] = ()
    """Name, version and licence. A version's licences add up."""
    packages: tuple[PackageLicenses, ...] = ()

    @property
    def named_terms(self) -> set[str]:
        return {term for _, _, term in self.versions}.union(*(package.terms for package in self.packages))


class TermVerdict(Model):
    """The class of one licence, which every row that names it shares."""

    classification: Classification
    license: _Text | None
    flags: tuple[_Text, ...]


class SliceVerdict(Slice):
    """A record of the import-verdicts topic: the slice with its names normalised, and a verdict on each licence.

    A version's licences may lie in several slices, so only a query can put them together.
    """

    terms: dict[Term, TermVerdict]
    generation: Generation


class FileProgress(Model):
    """How much of a file the imports topic holds."""

    size: int
    """The file's size when it was read."""
    lines: int = 0
    crc: int = 0
    """Of those lines, to tell a file that grew from one that was replaced."""
    state: Literal["reading", "waiting", "whole"] = "reading"
    """`waiting` holds back a last line that may be cut."""


class Checkpoint(Record):
    """A record of the cursors topic: where the import of one source, format and ecosystem stands."""

    kind: Literal["license_db"] = "license_db"
    name: str
    source: str
    format: str
    purl_type: str
    holds: Holds
    position: tuple[int, int] | None = None
    """The sequence and chunk of the last whole file."""
    files: dict[str, FileProgress] = Field(default_factory=dict)
    """The last few files, and every unfinished one, by `sequence/chunk.suffix`."""
    forgotten: tuple[int, int] | None = None
    """The last position dropped from `files`."""
    changed_ns: int = 0
    """A forgotten file that changed after this time is read again."""
