"""The records of the rules topic, and the rules that they add up to."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from licensestream.schema.identity import VersionRange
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
    """An operator's decision on a package's versions, a URL or a text."""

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

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if sum(target is not None for target in (self.package, self.url, self.sha256)) != 1:
            raise ValueError("an override names exactly one of a package, a URL and a text hash")
        VersionRange(self.versions)
        return self


_RULE: TypeAdapter[SpdxList | Override] = TypeAdapter(
    Annotated[SpdxList | Override, Field(discriminator="kind")], config={"defer_build": True}
)


def decode_rule(value: bytes) -> SpdxList | Override:
    return _RULE.validate_json(value)


@dataclass(frozen=True)
class Rules:
    """The rules topic up to `offset`."""

    spdx: SpdxList | None = None
    overrides: dict[str, Override] = field(default_factory=dict)
    offset: int = -1

    def apply(self, rule: SpdxList | Override, offset: int) -> "Rules":
        if isinstance(rule, SpdxList):
            return replace(self, spdx=rule, offset=offset)
        others = {key: override for key, override in self.overrides.items() if key != rule.id}
        return replace(self, overrides=others if rule.removed else others | {rule.id: rule}, offset=offset)
