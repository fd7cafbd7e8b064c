"""Waiting for something that other processes do."""

import time


def eventually(predicate, timeout=60):
    """Calls `predicate` until it returns something true, and returns that."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still {value!r} after {timeout} seconds")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
