"""Stops a stage that rejects too much."""

from pydantic import Field

from licensestream.schema.errors import Refused
from licensestream.schema.record import Model
from licensestream.schema.rejects import Reject


class RejectSettings(Model):
    max_rejects_in_a_row: int = Field(1000, ge=1, description="A longer unbroken run of rejects stops the stage.")


class RejectRun:
    """One bad record is data; a long unbroken run of them is our bug."""

    def __init__(self, settings: RejectSettings) -> None:
        self._limit = settings.max_rejects_in_a_row
        self.length = 0

    def end(self) -> None:
        self.length = 0

    def add(self, reject: Reject) -> None:
        self.length += 1
        if self.length > self._limit:
            raise Refused(
                f"Stopped after {self._limit} rejects in a row, the last from {reject.origin}: {reject.reason}. "
                "Fix the cause, or raise LICENSESTREAM_MAX_REJECTS_IN_A_ROW to pass over them."
            )
