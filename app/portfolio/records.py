"""What the commands, the API and the pages say of projects."""

from datetime import date, datetime

from pydantic import ConfigDict, Field

from licensestream.schema.projects import Alert, Contents, Notable, Scope
from licensestream.schema.record import Model

MAX_USES = 5000


class Recording(Contents):
    # A misspelt `private` must not pass. FastAPI warns of a body whose build is deferred.
    model_config = ConfigDict(extra="forbid", defer_build=False)


class Standing(Model):
    project: str
    passed: bool | None = Field(description="Null until it has been judged.")
    owner: str | None
    commit: str | None
    recorded_at: datetime
    judged_at: datetime | None
    current: bool = Field(description="False while a new verdict, record or day has yet to be applied.")
    packages: int
    denied: int
    warned: int
    excepted: int
    next_expiry: date | None = Field(description="The last day of the exception in use that ends first.")

    def fits(self, owner: str | None, failing: bool) -> bool:
        return (not owner or owner.casefold() == (self.owner or "").casefold()) and not (failing and self.passed)


class Detail(Standing):
    entries: list[Notable] = Field(description="What is denied, warned of or excepted, failures first.")
    untracked: int = Field(0, description="After a record: how many public packages the index could not fetch yet.")


class Standings(Model):
    projects: list[Standing] = Field(description="By name.")


class Asked(Model):
    model_config = ConfigDict(defer_build=False)

    purl: str | None = Field(None, description="Or a NuGet name. It may have a version or a range after an @.")
    versions: str | None = Field(None, description="Such as `[1.0,2.0)` or `<2.0`.")
    license: str | None = Field(None, description="An SPDX id that its expression holds, or a pattern with `*`.")
    flag: str | None = None
    classification: str | None = None
    limit: int = Field(MAX_USES, ge=1, le=MAX_USES)
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")


class Usage(Model):
    project: str
    purl: str = Field(description="Without a version where the project names a range.")
    version: str | None
    owner: str | None
    scope: Scope
    direct: bool | None
    private: bool = Field(description="It comes from a company's own source, and may be a namesake.")
    classification: str | None
    license: str | None


class Usages(Model):
    uses: list[Usage] = Field(description="By package, version and project.")
    next_cursor: str | None = Field(description="Null on the last page.")


class Placed(Model):
    position: int = Field(description="Its offset in the alerts topic, which a rebuild does not change.")
    alert: Alert


class AlertsPage(Model):
    alerts: list[Placed] = Field(description="Oldest first. Empty if there is none after that position yet.")
