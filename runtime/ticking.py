"""Repeats a small job on a thread while other work goes on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def ticking(seconds: float, work: Callable[[], object], *, patience: float | None = None) -> Iterator[None]:
    """On leaving, waits for a call of `work` that is under way, for at most `patience` seconds."""
    over = threading.Event()

    def loop() -> None:
        while not over.wait(seconds):
            work()

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join(patience)
