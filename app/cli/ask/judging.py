"""The steps that `check`, `notices` and `init-policy` share, with their progress on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from licensestream.gate.answers import Answers
from licensestream.gate.checking import check_inventory
from licensestream.gate.inventory import Inventory
from licensestream.gate.report import Report
from licensestream.licensing.policy.decisions import Policy
from licensestream.queries.answers.opening import open_routed
from licensestream.queries.answers.settings import ClientSettings, DirectSettings, WaitSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Unavailable
from licensestream.schema.verdicts import FETCH_PENDING, Verdict

if TYPE_CHECKING:
    from licensestream.gate.direct.answers import RoutedAnswers

READING = "Read {:,} manifests so far."
FETCHING = "Fetched the files of {:,} of {:,} packages."

_FIRST_WORD_SECONDS = 2
_PROGRESS_SECONDS = 10


def telling(sentence: str) -> Callable[..., None]:
    """Says how far some work is, once it has taken a while. `sentence` has a place for each number."""
    due = 0.0

    def tell(*numbers: int) -> None:
        nonlocal due
        if not due:
            due = time.monotonic() + _FIRST_WORD_SECONDS
        elif time.monotonic() > due:
            due = time.monotonic() + _PROGRESS_SECONDS / 2
            click.echo(sentence.format(*numbers), err=True)

    return tell


def _wait(answers: Answers, seconds: float, purls: list[str]) -> list[Verdict]:
    from licensestream.cli.terminal import err, progress

    count = f"{len(purls):,} package{'s' * (len(purls) > 1)}"
    err.print(f"Waiting up to {seconds:g} seconds (--wait-seconds) for the licence documents of {count}.")
    began = told_at = time.monotonic()
    with progress("Licence documents") as advance:

        def show(done: int) -> None:
            nonlocal told_at
            advance(done, len(purls))
            if not err.is_terminal and time.monotonic() - told_at > _PROGRESS_SECONDS:  # A build log shows no bar.
                told_at = time.monotonic()
                err.print(f"Still waiting for {len(purls) - done:,} of {count}, after {told_at - began:.0f} seconds.")

        verdicts = answers.completed(purls, seconds, show)
    err.print(f"Still pending: {sum(FETCH_PENDING in verdict.flags for verdict in verdicts):,} of {count}.")
    return verdicts


@contextmanager
def judging(
    config: Config, inventory: Inventory, policy: Policy, *, nearest: bool, weighs_copies: bool = True
) -> "Iterator[tuple[Report, RoutedAnswers]]":
    offline, seconds = config.get(ClientSettings).offline, config.get(WaitSettings).wait_seconds
    waits = seconds and not offline and not config.get(DirectSettings).direct  # Asking directly has waited by then.
    tell = telling("Answered {:,} of {:,}.")
    with open_routed(config, inventory.manifests, tell, weighs_copies=weighs_copies) as answers:
        wait = partial(_wait, answers, seconds) if waits else None
        report = check_inventory(answers, inventory, policy, nearest=nearest, wait=wait)
        if (lacking := report.unanswered) and not offline:
            others = f" and {len(lacking) - 1:,} more" if lacking[1:] else ""
            cure = "" if answers.has_failed(lacking[0]) else " Try again."
            raise Unavailable(f"There is no answer for {lacking[0].purl}{others}. {lacking[0].reasoning}{cure}")
        yield report.model_copy(update={"notes": (*report.notes, *answers.notes())}).under(answers.rules()), answers
