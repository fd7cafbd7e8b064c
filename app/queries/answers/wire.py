"""The bodies that the API and its client exchange."""

from typing import Annotated

from pydantic import ConfigDict, Field

from licensestream.registries.papers.record import Papers
from licensestream.schema.identity.nuget import MAX_ID_LENGTH
from licensestream.schema.record import Model
from licensestream.schema.rules import Override
from licensestream.schema.verdicts import Verdict

MAX_BATCH = 5000
MAX_NAMES = 50
MAX_PAPERS = 100
MAX_PATTERNS = 500
MAX_WAIT_SECONDS = 86_400
WAIT_SECONDS_A_REQUEST = 20


class Batch(Model):
    # A misspelt `private` would send those names to nuget.org. FastAPI warns of a body whose build is deferred.
    model_config = ConfigDict(extra="forbid", defer_build=False)

    purls: list[str] = Field(max_length=MAX_BATCH, examples=[["pkg:nuget/Newtonsoft.Json@13.0.3"]])
    private: list[Annotated[str, Field(max_length=MAX_ID_LENGTH)]] = Field(
        [], max_length=MAX_PATTERNS, description="Patterns of names that only overrides may answer for."
    )
    offline: bool = Field(False, description="Answer from the index alone.")
    wait_seconds: float = Field(
        0,
        ge=0,
        le=MAX_WAIT_SECONDS,
        description="How long the caller will wait in all for the documents of verdicts with `fetch_pending`. "
        f"One request waits {WAIT_SECONDS_A_REQUEST} seconds of it, and has `Retry-After` if another can help.",
    )


class Verdicts(Model):
    verdicts: list[Verdict] = Field(description="One for each purl, in the order asked.")


class Versions(Model):
    versions: list[Verdict] = Field(description="Lowest first.")


class Names(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    names: list[str] = Field(max_length=MAX_NAMES, examples=[["Serilog", "Polly"]])
    offline: bool = Field(False, description="Answer from the index alone.")


class Histories(Model):
    histories: list[list[Verdict]] = Field(description="For each name, in the order asked, its versions, lowest first.")


class Purls(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    purls: list[str] = Field(max_length=MAX_PAPERS, examples=[["pkg:nuget/Newtonsoft.Json@13.0.3"]])
    offline: bool = Field(False, description="Answer from what the server has kept.")


class ManyPapers(Model):
    papers: list[Papers] = Field(description="One for each purl, in the order asked.")


class EvidenceOverrides(Model):
    overrides: list[Override] = Field(description="Each has a `url` or a `sha256`.")


class Problem(Model):
    detail: str = Field(description="The cause, and the cure.")
