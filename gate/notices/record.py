"""The notices, as JSON gives them and as a template sees them."""

import hashlib
from functools import cached_property
from typing import Literal, NamedTuple

from licensestream.gate.report import MadeWith, counted
from licensestream.licensing.notices.files import Kind
from licensestream.schema.record import Model


class Text(Model):
    location: str
    kind: Kind | Literal["standard", "supplied"]
    """`standard` is SPDX's text, which the package does not ship. `supplied` is the user's."""
    text: str

    @cached_property
    def id(self) -> str:
        """The same for identical texts. No text can hold its own, so none can forge the line that ends it."""
        return hashlib.sha256(self.text.strip().encode(errors="replace")).hexdigest()[:12]


class Package(Model):
    purl: str
    name: str
    version: str
    license: str | None
    """Of a choice, what the policy allows."""
    offered: str | None = None
    """The whole expression, where `license` is a choice from it."""
    declared: str | None = None
    """What the metadata alone says, where no licence is known."""
    classification: str
    homepage: str | None = None
    repository: str | None = None
    authors: tuple[str, ...] = ()
    copyrights: tuple[str, ...] = ()
    """From the metadata and every text."""
    own_copyrights: tuple[str, ...] = ()
    """Those of the metadata, its own licence and its NOTICE."""
    offer_source: bool = False
    texts: tuple[Text, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def terms(self) -> str:
        """The licence in words."""
        if self.license:
            return self.license + (f", chosen from {self.offered}" if self.offered else "")
        said = {"open_source": "Open source, with no SPDX id", "proprietary": "Terms with no SPDX id"}
        declared = f"; it declares {self.declared}" if self.declared else ""
        return said.get(self.classification, "Not established") + declared


class Gap(Model):
    purl: str | None = None
    """Null for a file, or a dependency with no exact version."""
    name: str
    cause: str


class Use(NamedTuple):
    package: Package
    location: str


class Shared(NamedTuple):
    id: str
    text: str
    uses: list[Use]


class Notices(Model):
    packages: tuple[Package, ...]
    incomplete: tuple[Gap, ...]
    base: str | None = None
    """Where only what a branch changes is listed: the git reference that it is held against."""
    made_with: MadeWith

    @cached_property
    def texts(self) -> list[Shared]:
        """Each distinct one, in the order of its first package."""
        found: dict[str, Shared] = {}
        for package in self.packages:
            for one in package.texts:
                found.setdefault(one.id, Shared(one.id, one.text, [])).uses.append(Use(package, one.location))
        return list(found.values())

    @property
    def source_offers(self) -> list[Package]:
        return [one for one in self.packages if one.offer_source]

    @property
    def summary(self) -> str:
        gaps = len({one.purl or one.name for one in self.incomplete})
        state = f"Incomplete for {gaps:,}" if gaps else "Complete"
        return f"{state}: {counted(len(self.packages), 'package')}, with {counted(len(self.texts), 'distinct text')}."
