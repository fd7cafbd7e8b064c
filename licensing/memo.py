"""A cache that strangers' input cannot grow without bound."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

_BYTES_PER_ENTRY = 1500


class Memo(dict[K, V]):
    """Starts afresh when full, so that a hit costs no more than a plain `get`."""

    def __init__(self, megabytes: int) -> None:
        self._room = self._capacity = megabytes * 2**20

    def keep(self, key: K, value: V, characters: int) -> V:
        """`characters` counts the text of unbounded length in the key and the value."""
        size = _BYTES_PER_ENTRY + 4 * characters
        if size > self._room:
            self.clear()
            self._room = self._capacity
        self._room -= size
        self[key] = value
        return value
