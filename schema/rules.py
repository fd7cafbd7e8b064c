"""The records of the rules topic, and the rules that they add up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Annotated, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from licensestream.schema.identity.ecosystems import NUGET, Ecosystem, PackageKey, ecosystem_of
from licensestream.schema.record import Model, Record
from licensestream.schema.timestamps import Timestamp

MIN_OSI_APPROVED = 100


class SpdxLicense(Model):
    id: str
    name: str
    osi_approved: bool
    fsf_libre: bool | None = None
    deprecated: bool = False
    links: tuple[str, ...] = ()


class SpdxList(Record):
    """The whole list is one record, so that an update is atomic."""

    kind: Literal["spdx"] = "spdx"
    version: str
    source: str
    licenses: tuple[SpdxLicense, ...]
    exceptions: tuple[str, ...]

    @property
    def key(self) -> bytes:
        return b"spdx"

    @property
    def osi_approved(self) -> int:
        return sum(entry.osi_approved for entry in self.licenses)

    @model_validator(mode="after")
    def _is_plausible(self) -> Self:
        if self.osi_approved < MIN_OSI_APPROVED:
            raise ValueError(f"it has {self.osi_approved} OSI-approved licences, fewer than {MIN_OSI_APPROVED}")
        return self


class Override(Record):
    """An operator's decision on a NuGet package's versions, a URL or a text."""

    kind: Literal["override"] = "override"
    id: str
    package: str | None = None
    versions: str = "*"
    url: str | None = None
    sha256: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    license: str
    author: str = Field(min_length=1)
    reason: str = Field(min_length=1)
    created_at: Timestamp
    removed: bool = False
    """A flag, because Faust's recovery cannot be trusted with tombstones."""

    @property
    def key(self) -> bytes:
        return f"override/{self.id}".encode()

    @property
    def package_ecosystem(self) -> Ecosystem:
        return NUGET

    @property
    def package_key(self) -> PackageKey | None:
        return self.package_ecosystem.key(self.package) if self.package else None

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if sum(target is not None for target in (self.package, self.url, self.sha256)) != 1:
            raise ValueError("an override names exactly one of a package, a URL and a text hash")
        self.package_ecosystem.range(self.versions)
        return self


class ReleaseOverride(Override):
    """On a package of npm, PyPI or Maven. Its own kind keeps an older worker from applying it to a NuGet namesake."""

    kind: Literal["release_override"] = "release_override"  # type: ignore[assignment]
    ecosystem: Literal["npm", "pypi", "maven"]
    package: str

    @property
    def package_ecosystem(self) -> Ecosystem:
        return ecosystem_of(self.ecosystem)


Rule = SpdxList | Override

_RULE: TypeAdapter[Rule] = TypeAdapter(
    Annotated[Rule | ReleaseOverride, Field(discriminator="kind")], config={"defer_build": True}
)


def decode_rule(value: bytes) -> Rule:
    return _RULE.validate_json(value)


@dataclass(frozen=True)
class Rules:
    """The rules topic up to `offset`."""

    spdx: SpdxList | None = None
    overrides: dict[str, Override] = field(default_factory=dict)
    offset: int = -1

    def after(self, records: Iterable[tuple[int, Rule]]) -> "Rules":
        """The rules once these later records apply. Each comes with its offset, in any order."""
        spdx, overrides, last = self.spdx, dict(self.overrides), self.offset
        for offset, rule in sorted(records, key=itemgetter(0)):
            last = offset
            if isinstance(rule, SpdxList):
                spdx = rule
            elif rule.removed:
                overrides.pop(rule.id, None)
            else:
                overrides[rule.id] = rule
        return Rules(spdx, overrides, last)
