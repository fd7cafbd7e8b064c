"""The records of the changes and release-changes topics."""

from typing import Literal

from pydantic import computed_field

from licensestream.schema.record import Record
from licensestream.schema.timestamps import Timestamp
from licensestream.schema.verdicts import Verdict

Direction = Literal["tighter", "looser", "different"]


class Change(Record):
    """Of the records with one id, the highest revision stands. The same id and revision is a repeat."""

    id: str
    revision: int
    kind: Literal["relicensing", "withdrawal", "reclassification"]
    live: bool
    """False for history, which should page nobody."""
    name: str
    direction: Direction
    before: Verdict
    after: Verdict
    """A version and the last known one below it; in a reclassification, one version twice."""
    at: Timestamp
    """When the change was found."""
    across_unknown: bool = False
    """Whether versions of unknown licence lie between the two, so that the terms may have changed in one of those."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unconfirmed(self) -> bool:
        """The later version's terms were not read or not recognised, so they may be the same as before."""
        return self.kind != "reclassification" and self.after.classification == "unknown"
