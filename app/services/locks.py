"""File locks, which the kernel releases when their holder dies, however it dies.

These are flock(2) itself: users need shared locks, and a server inherits its lock as a descriptor.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from licensestream.schema.errors import Refused

if sys.platform == "win32":
    raise Refused(
        "The embedded services need Linux or macOS. Use WSL, or set LICENSESTREAM_KAFKA and LICENSESTREAM_DATABASE_URL."
    )

import fcntl


@contextmanager
def locked(path: Path, *, shared: bool = False) -> Iterator[int]:
    """Waits for the lock and yields its descriptor. A child that is given the descriptor keeps the lock."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield file.fileno()


def held(path: Path, *, exclusively: bool = False) -> bool:
    """Whether anyone holds the lock. Callers that ask about `exclusively` never mistake one another for a holder."""
    try:
        with path.open() as file:
            fcntl.flock(file, (fcntl.LOCK_SH if exclusively else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
