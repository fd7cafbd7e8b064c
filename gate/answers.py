"""The questions that `lookup` and `check` ask. `app` supplies who answers them."""

from collections.abc import Callable, Sequence
from typing import Protocol

from pydantic import Field

from licensestream.schema.identity.purls import Wanted
from licensestream.schema.record import Model
from licensestream.schema.rules import Override
from licensestream.schema.verdicts import Finding, Verdict

NOT_INDEXED = "not_indexed"
"""The flag of a `not_found` verdict that no registry has confirmed: it was not asked, or the answer is to come."""

PRIVATE = "private"
"""The flag of a `not_found` verdict for a private name, which no public source was asked about."""


class SourcedVerdict(Verdict):
    """On a package that is not the public source's."""

    source: str


def _revision() -> int:
    from licensestream.licensing.classifier import REVISION  # A server's client needs no classifier.

    return REVISION


class InForce(Model):
    revision: int | None = Field(
        default_factory=_revision, description="The classifier's. Null if a server does not tell."
    )
    change: int | None = Field(None, description="The number of the index's latest change of overrides or SPDX list.")
    spdx_lists: tuple[str, ...] = Field(description="The version of each SPDX list that was used.")


def lacking(reasoning: str, *flags: str) -> Finding:
    return Finding(
        classification="unknown", signal="none", reasoning=reasoning, flags=flags, unknown_reason="not_found"
    )


def not_found(wanted: Wanted, reasoning: str, *flags: str) -> Verdict:
    return Verdict.of(wanted, lacking(reasoning, *flags), listed=False)


class Answers(Protocol):
    def verdicts(self, purls: Sequence[str], private: Sequence[str] = ()) -> list[Verdict]:
        """One for each purl, in order. Only overrides answer for a name that matches a `private` pattern.

        Raises `Refused` for a malformed purl, and `Unavailable` if a registry is needed and does not answer.
        """

    def completed(self, purls: Sequence[str], seconds: float, on_progress: Callable[[int], None]) -> list[Verdict]:
        """The verdicts on indexed versions, after waiting up to `seconds` for the documents that they lack.

        `on_progress` hears how many of them are no longer waited for.
        """

    def histories(self, names: Sequence[str]) -> list[list[Verdict]]:
        """For each package, by purl or NuGet name, its versions, lowest first, unlisted and deleted ones included.

        Where the registry cannot be asked for the rest, they are the ones that the index holds.
        """

    def leaf(self, purl: str) -> bytes | None:
        """The registry's record behind an indexed version's verdict, byte for byte."""

    def text(self, purl: str) -> str | None:
        """The licence text behind an indexed version's verdict, if it rests on one."""


class IndexAnswers(Answers, Protocol):
    def evidence_overrides(self) -> list[Override]:
        """Those of a licence URL or a text, for packages that are read outside the index."""

    def rules(self) -> InForce: ...
