"""A progress bar that follows a count while other work goes on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from licensestream.cli.terminal import progress


@contextmanager
def following(description: str, read: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """`read` gives what is done and the total."""
    over = threading.Event()
    with progress(description) as show:

        def loop() -> None:
            while not over.wait(0.5):
                show(*read())

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
