"""MSBuild properties. A build can be given any, so a property has every value that some branch could give it."""

import re
from collections.abc import Container, Mapping
from itertools import product
from math import prod

from licensestream.gate.manifests.dependencies import is_known
from licensestream.gate.manifests.msbuild.expressions import MAX_NESTING, Expression, pieces
from licensestream.gate.manifests.msbuild.functions import Functions

MAX_VALUES = 32
MAX_LENGTH = 4096

_VERSION_OR_PATH = re.compile(r"^[\[(]?\d+\.\d|[/\\]")

Values = Mapping[str, list[str]]
"""By name, in lower case."""


def _expand(text: str, values: Values, functions: Functions, depth: int = 0) -> list[str]:
    if "$(" not in text or len(text) > MAX_LENGTH or depth > MAX_NESTING:
        return [text]
    choices = [[one] if isinstance(one, str) else _evaluate(one, values, functions, depth) for one in pieces(text)]
    if prod(map(len, choices)) > MAX_VALUES or sum(max(map(len, one)) for one in choices) > MAX_LENGTH:
        return [text]
    return list(dict.fromkeys(map("".join, product(*choices))))


def _evaluate(expression: Expression, values: Values, functions: Functions, depth: int) -> list[str]:
    unknown = [expression.source]
    results = values.get(expression.property, unknown) if expression.property else []
    for call in expression.calls:
        choices = [results] * bool(results) + [_expand(one, values, functions, depth + 1) for one in call.arguments]
        if prod(map(len, choices)) > MAX_VALUES:
            return unknown
        called = (functions.call(call.name, *one) if all(map(is_known, one)) else None for one in product(*choices))
        results = list(dict.fromkeys(expression.source if one is None else one for one in called))
    return results or unknown


class Properties:
    def __init__(self, functions: Functions) -> None:
        self.functions = functions
        self.reserved: dict[str, list[str]] = {}
        """Those that no build can change, such as the project's name."""
        self._values: dict[str, list[str]] = {}
        self._certain: set[str] = set()
        self._given: Values = {}

    def reserve(self, values: Values) -> None:
        self.reserved.update(values)
        self.set_all(values)

    def give(self, values: Values) -> None:
        """As a command line would. Some builds may lack them, so what the files set counts too."""
        self._given = values
        self.set_all({name: one for name, one in values.items() if name not in self.reserved})

    def _keep_given(self, names: Container[str]) -> None:
        for name in (name for name in self._given if name in names and name not in self.reserved):
            self._values[name] = list(dict.fromkeys(self._given[name] + self._values[name]))

    def switches(self) -> frozenset[tuple[str, str]]:
        """The values that a condition is likely to test: no versions, and no paths, which differ between checkouts."""
        pairs = ((name, value) for name, values in self._values.items() for value in values)
        return frozenset(pair for pair in pairs if not _VERSION_OR_PATH.search(pair[1]))

    def set_all(self, values: Values) -> None:
        """For values that are neither empty nor under a condition."""
        self._values.update(values)
        self._certain.update(values)
        self._keep_given(values)

    def of(self, name: str) -> list[str]:
        """Empty if nothing sets it."""
        return [value for value in self._values.get(name, ()) if value]

    def is_certain(self, name: str) -> bool:
        """Whether every build gives it a value."""
        return name in self._certain

    def is_surely(self, name: str, value: str) -> bool:
        return self.is_certain(name) and all(one.lower() == value for one in self._values[name])

    def may_be(self, name: str, value: str) -> bool:
        return any(one.lower() == value or not is_known(one) for one in self.of(name))

    def expand(self, text: str, values: Values | None = None) -> list[str]:
        """Every value of a text. What is unknown, or past the limits, stays as `$(Name)` and so gets reported."""
        return _expand(text, self._values if values is None else values, self.functions)

    def assign(self, name: str, text: str, condition: str = "", *, conditional: bool = False) -> None:
        """`conditional` says that something around the property has a condition."""
        is_default = bool(condition) and re.sub(r"[\s']", "", condition).lower() == f"$({name})=="
        if name in self.reserved or (is_default and name in self._certain):
            return
        before = self._values.get(name, [])
        if not before and f"$({name});" in f"{text.lower()};":  # A list that adds to itself begins empty.
            self._values[name] = [""]
        values = self.expand(text)
        if condition or conditional:
            values = list(
                dict.fromkeys([*(filter(None, before) if is_default and not conditional else before), *values])
            )
        self._values[name] = values if len(values) <= MAX_VALUES else [f"$({name})"]
        self._keep_given([name])
        if not conditional and (is_default or not condition) and all(values):
            self._certain.add(name)
        elif not all(values):
            self._certain.discard(name)
