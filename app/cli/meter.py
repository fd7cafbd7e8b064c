"""A progress bar that follows a count while other work goes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from licensestream.cli.terminal import progress
from licensestream.runtime.ticking import ticking


@contextmanager
def following(description: str, read: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """`read` gives what is done and the total."""
    with progress(description) as show, ticking(0.5, lambda: show(*read())):
        yield
