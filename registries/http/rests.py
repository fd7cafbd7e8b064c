"""Which hosts are left alone, and for how long."""

import threading
import time
from typing import NamedTuple

from cachetools import LRUCache


class Rest(NamedTuple):
    until: float = 0
    """By `time.monotonic`."""
    fault: str = ""
    down: bool = False
    """False for a host that answered, and asked us to wait."""

    @property
    def left(self) -> float:
        return self.until - time.monotonic()


class Rests:
    """Safe to share between threads, so that a host's `Retry-After` outlasts the fetch that met it."""

    def __init__(self) -> None:
        self._hosts: LRUCache[str, Rest] = LRUCache(10_000)
        self._lock = threading.Lock()

    def of(self, host: str) -> Rest:
        with self._lock:
            return self._hosts.get(host) or Rest()

    def begin(self, host: str, seconds: float, fault: str, *, down: bool) -> Rest:
        """A longer rest that is under way stands."""
        with self._lock:
            rest = max(Rest(time.monotonic() + seconds, fault, down), self._hosts.get(host) or Rest())
            self._hosts[host] = rest
            return rest
