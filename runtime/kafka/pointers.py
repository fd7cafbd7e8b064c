"""What stands in a topic for a record that is too large for it."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from licensestream.schema.record import Model

PART_BYTES = 250_000
MARK = b'{"v":2,"parts":['
"""How every pointer begins."""


class Pointer(Model):
    """Its `v` is 2, so that a reader who does not know it refuses it, and never takes it for the record."""

    v: Literal[2] = 2
    parts: tuple[NonNegativeInt, ...] = Field(min_length=1)
    """Offsets in the parts topic. Their values, joined, are the record byte for byte."""
    size: int
    sha256: str

    def encode(self) -> bytes:
        return self.model_dump_json().encode()
