"""What the notices need of one package version."""

from pydantic import Field

from licensestream.licensing.notices.files import Kind
from licensestream.schema.record import Model
from licensestream.schema.verdicts import Finding


class Paper(Model):
    location: str = Field(description="A path in the package, a licence URL, or a field of the metadata.")
    kind: Kind = Field(description="`other` is a further licence file, most often of a bundled component.")
    text: str


class Papers(Model):
    declared: str | None = Field(None, description="The SPDX expression that the metadata alone gives.")
    flags: tuple[str, ...] = Field((), description="Those that the metadata alone gives.")
    weighed: Finding | None = Field(None, description="With its licence files, where they ask more than the metadata.")
    homepage: str | None = None
    repository: str | None = None
    copyright: str | None = Field(None, description="The metadata's own statement.")
    authors: tuple[str, ...] = Field((), description="As the metadata names them. They need not hold the copyright.")
    texts: tuple[Paper, ...] = ()
    links: tuple[str, ...] = Field((), description="Licence URLs that are still to be followed.")
    faults: tuple[str, ...] = Field((), description="A sentence for each thing that could not be read.")
    can_pass: bool = Field(False, description="Whether a later try may end a fault.")

    @classmethod
    def lacking(cls, why: str, *, can_pass: bool = False) -> "Papers":
        return cls(faults=(why,), can_pass=can_pass)

    def joined(self, linked: "Papers") -> "Papers":
        """With what its links gave."""
        more = {"texts": (*linked.texts, *self.texts), "faults": (*self.faults, *linked.faults), "links": ()}
        return self.model_copy(update=more | {"can_pass": self.can_pass or linked.can_pass})
