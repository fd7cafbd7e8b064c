"""A cache that strangers' input cannot grow without bound."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """Starts afresh when full, so that a hit costs no more than a plain `get`."""

    def __init__(self, megabytes: int) -> None:
        self._room = self._capacity = megabytes * 2**20

    def keep(self, key: K, value: V, characters: int, fixed_bytes: int = 1500) -> V:
        """`characters` counts the text of unbounded length in the key and the value."""
        size = fixed_bytes + 4 * characters
        if size > self._room:
            self.clear()
            self._room = self._capacity
        self._room -= size
        self[key] = value
        return value
