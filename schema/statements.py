"""What a release of npm, PyPI or Maven says about its licence, in one form for the three."""

from typing import Literal

from pydantic import Field

from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.identity.orders import MAX_VERSION_LENGTH
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.record import Model

MAX_NAME_LENGTH = 512

ReleaseEcosystem = Literal["npm", "pypi", "maven"]


class NamedLicense(Model):
    name: str | None = None
    url: str | None = None


class Statement(Model):
    """Each value is as the publisher wrote it. Only the classifier says what it means."""

    ecosystem: ReleaseEcosystem
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]+$")
    """As the ecosystem folds it: `@angular/core`, `zope-interface`, `org.slf4j/slf4j-api`."""
    version: str = Field(min_length=1, max_length=MAX_VERSION_LENGTH, pattern=r"^[^\x00]+$")
    expression: str | None = None
    """A field that is meant to hold an SPDX expression: npm's `license` as a string, PyPI's `License-Expression`."""
    licenses: tuple[NamedLicense, ...] = ()
    """A choice: npm's object and array forms, and a POM's entries with their properties filled in."""
    text: str | None = None
    """PyPI's `License`, which may be a name or a whole licence."""
    classifiers: tuple[str, ...] = ()
    """PyPI's that begin `License ::`."""
    files: tuple[str, ...] = ()
    """PyPI's `License-File` entries."""
    inherited_from: str | None = None
    """The parent POM that `licenses` come from, as `group:artifact:version`."""
    unread: str | None = None
    """Why some of the metadata could not be read, such as a parent POM that the repository lacks. A clause."""

    @property
    def wanted(self) -> Wanted:
        return Wanted(ecosystem_of(self.ecosystem), self.name, self.version)
