"""The records of the projects and alerts topics."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from licensestream.schema.changes import Change
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import MAX_PURL_LENGTH
from licensestream.schema.record import Model, Record
from licensestream.schema.timestamps import Timestamp
from licensestream.schema.verdicts import Finding

MAX_PACKAGES = 20_000
NAME = r"^[\p{L}\p{N}_@]([\p{L}\p{N}_./@:+ -]{0,198}[\p{L}\p{N}_])?$"

Scope = Literal["runtime", "development"]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\p{C}]+$")]
_Words = Annotated[str, Field(max_length=2000)]


def check_name(name: str) -> None:
    try:
        TypeAdapter(Annotated[str, Field(pattern=NAME)]).validate_python(name)
    except ValueError:
        rule = "up to 200 letters, digits, spaces and . / @ : + - _, and end it in a letter or a digit"
        raise Refused(f"{name[:100]!r} is no project's name. Use {rule}.") from None
    if {".", "..", ""} & set(name.split("/")):
        raise Refused(f"{name[:100]!r} would be another name in an address. Take out its empty or dotted parts.")


class Use(Model):
    purl: str = Field(max_length=MAX_PURL_LENGTH, description="With its version.")
    scope: Scope = "runtime"
    direct: bool | None = None
    private: bool = Field(False, description="It is not the public registry's, so no registry is asked about it.")
    finding: Finding | None = Field(None, description="What its own feed or its installed copy says.")


class Gap(Model):
    """What a check could not look up. The policy judges it too."""

    kind: Literal["unresolved", "file", "unrestored", "unread"]
    name: _Words
    requested: _Words = ""
    ecosystem: str | None = Field(None, pattern=r"^[a-z][a-z0-9.+-]{0,99}$")
    scope: Scope = "runtime"
    private: bool = False


class Contents(Model):
    owner: Label | None = None
    commit: Label | None = None
    policy: tuple[str, ...] = Field((), max_length=16, description="As TOML, after those that it extends.")
    packages: tuple[Use, ...] = Field((), max_length=MAX_PACKAGES)
    gaps: tuple[Gap, ...] = Field((), max_length=MAX_PACKAGES)


class Project(Contents, Record):
    """The last record of a name stands."""

    name: str = Field(pattern=NAME)
    recorded_at: Timestamp
    removed: bool = False

    @property
    def key(self) -> bytes:
        return self.name.encode()


class Affected(Model):
    project: str
    owner: str | None = None
    commit: str | None = None
    versions: tuple[str | None, ...] = ()
    """Of a relicensed package: the older ones that it uses, lowest first. Null stands for a range."""


class Notable(Model):
    """An entry of a project that does not simply pass."""

    name: str
    version: str
    purl: str | None = None
    license: str | None = None
    outcome: str
    why: str
    expires: date | None = None
    """Its exception's last day."""


class Alert(Record):
    """The same id and revision is a repeat."""

    id: str
    revision: int
    kind: Literal["relicensing", "withdrawal", "failing", "passing", "exception_ending"]
    at: Timestamp
    quiet: bool = False
    """It only notes a state, such as a project's first, and is not for posting."""
    is_update: bool = False
    """Whether it corrects an alert of the same relicensing."""
    projects: tuple[Affected, ...]
    """By name. Only a relicensing or a withdrawal has more than one."""
    change: Change | None = None
    entries: tuple[Notable, ...] = ()
    """The first of those that fail, or of those whose exceptions end on `expires`."""
    total: int = 0
    """How many such entries there are."""
    expires: date | None = None
