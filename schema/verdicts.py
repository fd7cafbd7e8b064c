"""What we say about a package version, and the record that tells subscribers."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from licensestream.schema.identity.ecosystems import NUGET, ecosystem_of
from licensestream.schema.identity.nuget import MAX_ID_LENGTH
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.leaves import Origin
from licensestream.schema.record import Model, Record
from licensestream.schema.releases import MAX_NAME_LENGTH, ReleaseEcosystem
from licensestream.schema.timestamps import Timestamp

Classification = Literal["open_source", "proprietary", "unknown"]
Signal = Literal["override", "expression", "file", "url", "license_db", "none"]
UnknownReason = Literal[
    "nothing_declared", "bad_expression", "unrecognised_url", "unrecognised_text", "fetch_failed", "not_found"
]

FETCH_PENDING = "fetch_pending"
"""The flag of a verdict that may change when a document arrives. It takes no part in a relicensing."""


class Evidence(Model):
    """The document or link that decided, or that could not be read."""

    origin: Origin
    location: str
    sha256: str | None = None
    quote: str | None = None
    """The deciding clause, as it stands in the readable text, with white space collapsed."""
    fetched_at: str | None = None


class Finding(Model):
    """A verdict without its package, which many versions can share."""

    classification: Classification
    license: str | None = None
    signal: Signal
    reasoning: str
    flags: tuple[str, ...] = ()
    unknown_reason: UnknownReason | None = None
    evidence: Evidence | None = None


class Subject(Model):
    purl: str
    ecosystem: str = NUGET.name
    name: str
    version: str | None
    """Null only where the latest version was asked for and none was found."""

    @property
    def wanted(self) -> Wanted:
        return Wanted(ecosystem_of(self.ecosystem), self.name, self.version)


class Verdict(Finding, Subject):
    listed: bool = True
    deleted: bool = False

    @staticmethod
    def of(wanted: Wanted, finding: Finding, *, listed: bool = True) -> "Verdict":
        """For a version that no catalog event describes."""
        ecosystem, name, version = wanted
        return Verdict(
            purl=wanted.purl, ecosystem=ecosystem.name, name=name, version=version, listed=listed, **dict(finding)
        )


class Generation(NamedTuple):
    """The rules that a verdict was made under. Later ones compare greater."""

    revision: int
    rules_offset: int


class SourceEvent(Model):
    """The event that a verdict was made from."""

    created: Timestamp
    """When the version was uploaded. A delete has the year 1, so it never displaces a verdict."""
    documents: Literal[-1, 0, 1, 2]
    """2 if the event has all its documents, 1 if some, 0 if none, and -1 for a delete or another change of state."""
    commit: Timestamp
    partition: int = Field(ge=0, lt=2**31)
    offset: int = Field(ge=0, lt=2**63)
    live: bool
    read_at: Timestamp | None = None
    """When its licence link was read. The earliest text of a version stays."""


class VerdictRecord(Verdict, Record):
    """A record of the verdicts topic. docs/subscribing.md says which of a version's records wins."""

    name: str = Field(min_length=1, max_length=MAX_ID_LENGTH)
    version: str
    event: SourceEvent
    generation: Generation
    rests_on: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...] | None = None
    """A key for each SPDX entry, URL and text that was looked up on the way. It tells which replays bear on this."""
    digest: int = Field(0, ge=0, lt=2**53)
    """Of the finding and `rests_on`."""


class ReleaseVerdictRecord(VerdictRecord):
    """A record of the release-verdicts topic. Its event's `commit` is when the registry was asked."""

    ecosystem: ReleaseEcosystem
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
