"""What a stage knows of the servers that it depends on. Health shows each finding as a gate."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from licensestream.schema.errors import Unavailable


class Finding(NamedTuple):
    name: str
    level: Literal["blocking", "warning"]
    detail: str
    cause: str | None = None
    """A word or two, such as `unreachable`. None if all is well."""


def reachable(name: str, title: str) -> Finding:
    return Finding(f"{name}_reachable", "blocking", f"{title} answered when it was last asked.")


def unreachable(name: str, title: str, why: str) -> Finding:
    return Finding(f"{name}_reachable", "blocking", f"{title} is unreachable: {why.rstrip('.')}.", "unreachable")


class Contact:
    """Since when a server has been asked in vain. Time counts from the question, so one that hangs shows too."""

    def __init__(self, name: str, title: str) -> None:
        self._name, self._title = name, title
        self._since: float | None = None
        self._open, self._heard = 0, False
        self.fault: str | None = None

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Any end but `Unavailable` is an answer."""
        self._open, self._since = self._open + 1, self._since or time.monotonic()
        try:
            try:
                yield
            finally:
                self._open -= 1
        except Unavailable as error:
            self.failed(str(error))
            raise
        except Exception:
            self.answered()
            raise
        self.answered()

    def failed(self, fault: str) -> None:
        self._since, self.fault = self._since or time.monotonic(), fault

    def answered(self) -> None:
        self._since, self.fault, self._heard = time.monotonic() if self._open else None, None, True

    def finding(self, patience: float) -> Finding | None:
        """None while it is too early to say."""
        if (since := self._since) is not None and (waited := time.monotonic() - since) >= patience:
            return unreachable(self._name, self._title, self.fault or f"no usable answer for {waited:.0f} s")
        return reachable(self._name, self._title) if self._heard else None
