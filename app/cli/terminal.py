"""Output for people. A package's text is shown as text: never as markup or control codes."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from licensestream.runtime.plain import plain as plain
from licensestream.runtime.ticking import ticking

_COLOURS = {"open_source": "green", "proprietary": "red", "unknown": "yellow"}

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def _table(
    headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None, whole: Collection[str]
) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, title=title and plain(title), title_justify="left", pad_edge=False)
    for header in headers:
        shown.add_column(header, overflow="fold", no_wrap=header in whole)
    for row in rows:
        shown.add_row(*(Text(text, _COLOURS.get(text, "")) for text in map(plain, row)))
    return shown


def table_text(
    headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None = None, whole: Collection[str] = ()
) -> str:
    """For a pipe or a build log, where a name must stay on one line for grep to find it. `whole` names such columns."""
    wide = Console(width=240, force_terminal=False)
    with wide.capture() as captured:
        wide.print(_table(headers, rows, title, whole))
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines() if line.strip())


def table(headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None = None) -> None:
    if out.is_terminal:
        out.print(_table(headers, rows, title, ()))
    else:
        print(table_text(headers, rows, title), flush=True)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """A bar with the time left, on standard error. Yields a function of (done, total)."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (TextColumn(description), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


@contextmanager
def following(description: str, read: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """A bar that follows a count while other work goes on. `read` gives what is done and the total."""
    with progress(description) as show, ticking(0.5, lambda: show(*read())):
        yield
