"""NuGet's version requests, in which `1.0` means that version or a later one, and `1.*` floats."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.identity.nuget import version_order


class Request(NamedTuple):
    """Equal for two spellings of one request."""

    opening: str
    low: str
    high: str
    closing: str

    def admits(self, version: str) -> bool:
        """Whether a restore could choose this version. A float may pass its pattern when nothing matches it."""
        numbers, _, label = self.low.partition("-")
        floor = numbers.replace("*", "0") + ("-0" if "*" in label else f"-{label}" if label else "")
        try:
            return version in NUGET.range(f"{self.opening}{floor},{self.high}{self.closing}")
        except ValueError:
            return False

    def leads_to(self, version: str) -> bool:
        """Whether this request alone would choose that version."""
        if "*" in self.low:
            return self.admits(version) and f"{version.lower()}.".startswith(self.low.partition("*")[0].rstrip("-"))
        try:
            return self.admits(version) and version_order(self.low) == version_order(version)
        except ValueError:
            return False


def _bound(text: str) -> str:
    numbers, dash, label = text.strip().lower().partition("+")[0].partition("-")
    with suppress(ValueError):
        numbers = NUGET.normalise(numbers)
    return numbers + dash + label


@lru_cache(maxsize=4096)
def request(text: str) -> Request:
    interval = re.fullmatch(r"([\[(])([^,]*)(?:,([^,]*))?([\])])", text.strip())
    opening, low, high, closing = interval.groups() if interval else ("[", text, "", ")")
    low, high = _bound(low), _bound(low if high is None else high)
    return Request(opening if low else "(", low, high, closing if high else ")")
