"""Keeps polling within a budget of bytes where a server, or a proxy before it, ignores conditional requests."""

import time
from collections import deque
from collections.abc import Callable

_DAY, _HOUR = 86_400, 3600
_NEEDLESS = 3
"""So many needless downloads within an hour are no accident."""
_SLOWER = 10
_TRIAL_EVERY = 4

Tell = Callable[[str | None], object]
"""Hears why polling is slowed, and None when it is not."""
Clock = Callable[[], float]


def is_digest(validator: str | None) -> bool:
    """Whether a listing came with no ETag, so that it can be found unchanged only by downloading it."""
    return (validator or "").startswith("sha256:")


class Budget:
    """For many small downloads. An hour's share may be spent at once."""

    def __init__(self, mb_per_day: float, tell: Tell, clock: Clock = time.monotonic) -> None:
        self._mb_per_day, self._tell, self._clock = mb_per_day, tell, clock
        self._paid_at = clock()

    def spend(self, size: int, why: str) -> float:
        """Returns how many seconds to wait before the next download."""
        now = self._clock()
        self._paid_at = max(self._paid_at, now) + size * _DAY / (self._mb_per_day * 1e6)
        wait = max(0, self._paid_at - now - _HOUR) if size else 0
        self._tell(f"{why}, so it is slowed to {self._mb_per_day:,g} MB a day." if wait else None)
        return wait


class Polling:
    """For one document that is asked for every `seconds`."""

    def __init__(self, title: str, seconds: float, mb_per_day: float, tell: Tell, clock: Clock = time.monotonic):
        self._title, self._seconds, self._mb_per_day, self._tell, self._clock = title, seconds, mb_per_day, tell, clock
        self._needless = deque[float](maxlen=_NEEDLESS)
        self._slowed = self._trial = False
        self._paid_at, self._downloads = 0.0, 0

    @property
    def seconds_left(self) -> float:
        """Until the budget allows another poll."""
        return max(0, self._paid_at - self._clock()) if self._slowed and not self._trial else 0

    def not_modified(self) -> None:
        self._slowed = False
        self._tell(None)

    def downloaded(self, size: int, *, news: bool) -> None:
        now = self._clock()
        if not news:
            self._needless.append(now)
            self._slowed |= len(self._needless) == _NEEDLESS and now - self._needless[0] < _HOUR
        if self._slowed:
            pause = max(_SLOWER * self._seconds, size * _DAY / (self._mb_per_day * 1e6))
            self._paid_at, self._downloads = max(self._paid_at, now) + pause, self._downloads + 1
            # After a long pause there is always news. Only a poll soon after another can earn a 304.
            self._trial = news and self._downloads % _TRIAL_EVERY == 0
            self._tell(
                f"{self._title} is sent whole though it has not changed: the server or a proxy ignores conditional "
                f"requests. Polling is slowed to every {pause:,.0f} s, to stay within {self._mb_per_day:,g} MB a day. "
                "Let ETag and If-None-Match through, or raise LICENSESTREAM_POLL_MB_PER_DAY."
            )


class Polled:
    """A feed that may have to download one large document again and again."""

    polling: Polling | None = None
