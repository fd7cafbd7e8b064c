"""The records of the changes topic."""

from typing import Literal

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
    """Two neighbouring versions; in a reclassification, one version twice."""
    at: Timestamp
    """When the change was found."""
