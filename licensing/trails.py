"""Notes what a finding rests on: each entry of the SPDX list, URL and text hash that was looked up on the way to it.

Classifying is a pure function of the package and of those lookups. So new rules that answer all of them as before
give the same finding, and only the others need a replay.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from zlib import crc32

from licensestream.licensing.memo import Memo

K = TypeVar("K")
V = TypeVar("V")


def key_of(kind: str, name: str) -> int:
    """Two lookups that share a key only cause a needless replay."""
    return crc32(f"{kind} {name}".encode(errors="replace")) >> 1


def differing(kind: str, old: Mapping[str, object], new: Mapping[str, object]) -> set[int]:
    return {key_of(kind, name) for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


class Trail:
    """This one notes nothing, and costs nothing."""

    def note(self, kind: str, names: Iterable[str]) -> None:
        pass

    def table(self, kind: str, entries: dict[str, V]) -> dict[str, V]:
        return entries

    def memo(self, megabytes: int) -> Memo[Any, Any]:
        return Memo(megabytes)


class KeptTrail(Trail):
    """Use it from one thread, and `take` after each finding."""

    def __init__(self) -> None:
        self.keys: list[int] = []
        self.starts: dict[tuple[int, object], int] = {}

    def note(self, kind: str, names: Iterable[str]) -> None:
        self.keys += (key_of(kind, name) for name in names)

    def table(self, kind: str, entries: dict[str, V]) -> dict[str, V]:
        return _Table(self, kind, entries)

    def memo(self, megabytes: int) -> Memo[Any, Any]:
        return _Memo(self, megabytes)

    def take(self) -> tuple[int, ...]:
        keys = tuple(self.keys)
        self.keys.clear()
        self.starts.clear()
        return keys


class _Table(dict[str, V]):
    """A miss is noted too, since a later list may have the entry. Going through all of it is not."""

    def __init__(self, trail: KeptTrail, kind: str, entries: dict[str, V]) -> None:
        super().__init__(entries)
        self._keys, self._kind = trail.keys, kind

    def __contains__(self, name: object) -> bool:
        self._keys.append(key_of(self._kind, str(name)))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> V:
        self._keys.append(key_of(self._kind, name))
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        self._keys.append(key_of(self._kind, name))
        return super().get(name, default)


class _Memo(Memo[K, Any]):
    """A hit notes all that was noted between the miss and `keep`."""

    def __init__(self, trail: KeptTrail, megabytes: int) -> None:
        super().__init__(megabytes)
        self._keys, self._starts = trail.keys, trail.starts

    def get(self, key: K, default: Any = None, /) -> Any:
        if (held := dict.get(self, key)) is None:
            self._starts[id(self), key] = len(self._keys)
            return default
        self._keys += held[1]
        return held[0]

    def keep(self, key: K, value: Any, characters: int, fixed_bytes: int = 1500) -> Any:
        keys = tuple(set(self._keys[self._starts.pop((id(self), key), 0) :]))
        return super().keep(key, (value, keys), characters + 10 * len(keys), fixed_bytes)[0]
