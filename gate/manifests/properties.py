"""MSBuild properties. Conditions are not evaluated, so a property has every value that some build could give it."""

import re
from itertools import islice, product

MAX_VALUES = 32
MAX_LENGTH = 4096

_REFERENCE = re.compile(r"(\$\([\w.-]+\))")


class Properties:
    def __init__(self) -> None:
        self._values: dict[str, list[str]] = {}
        self._certain: set[str] = set()

    def expand(self, text: str) -> list[str]:
        """Every value of a text. What is unknown, or past the limits, stays as `$(Name)` and so gets reported."""
        pieces = _REFERENCE.split(text.strip())
        choices = [self._values.get(piece.lower(), [piece]) for piece in pieces]
        if sum(max(map(len, values)) for values in choices) > MAX_LENGTH:
            return [text.strip()]
        values = ["".join(choice) for choice in islice(product(*choices), MAX_VALUES + 1)]
        return values if len(values) <= MAX_VALUES else [text.strip()]

    def assign(self, name: str, text: str, condition: str = "", *, conditional: bool = False) -> None:
        """`conditional` says that something around the property has a condition."""
        key = f"$({name.lower()})"
        is_default = re.sub(r"[\s']", "", condition).lower() == f"{key}=="
        if is_default and key in self._certain:
            return
        values = self.expand(text)
        if condition or conditional:
            values = list(dict.fromkeys(self._values.get(key, []) + values))
        self._values[key] = values if len(values) <= MAX_VALUES else [f"$({name})"]
        if not conditional and (is_default or not condition) and all(values):
            self._certain.add(key)
        elif not all(values):
            self._certain.discard(key)
