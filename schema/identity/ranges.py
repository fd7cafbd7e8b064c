"""Ranges of versions, as overrides and exceptions state them."""

import re
from collections.abc import Callable
from typing import Any


class VersionRange:
    """Interval notation, such as `[8.0,9.0)`. A bare version means that one alone, and `*` all.

    `order` gives a version's place, and raises ValueError for one that has none.
    """

    def __init__(self, text: str, order: Callable[[str], Any]) -> None:
        text, self._order = text.strip(), order
        interval = re.fullmatch(r"([\[(])([^,]*),([^,]*)([\])])", "(,)" if text == "*" else text)
        exact = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        opening, low, high, closing = interval.groups() if interval else ("[", exact, exact, "]")
        try:
            self._low, self._high = (None if interval and not v.strip() else order(v) for v in (low, high))
        except ValueError:
            raise ValueError(f"{text!r} is not a version or a range such as [8.0,9.0)") from None
        self._with_low, self._with_high = opening == "[", closing == "]"
        if self._low is not None and self._high is not None and self._low >= self._high and low not in self:
            raise ValueError(f"the range {text!r} holds no version")

    def __contains__(self, version: str) -> bool:
        place = self._order(version)
        above = self._low is None or place > self._low or (self._with_low and place == self._low)
        below = self._high is None or place < self._high or (self._with_high and place == self._high)
        return above and below
