"""What `check` and `notices` are given to read, and where they write."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from licensestream.cli.ask.judging import READING, telling
from licensestream.gate.bases import Access
from licensestream.gate.inventory import Inventory, take_stock
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.policies import DEFAULT_FILE, load_policy
from licensestream.licensing.policy.decisions import Policy
from licensestream.queries.answers.policies import policy_access
from licensestream.schema.errors import Refused

PATH = click.Path(path_type=Path, allow_dash=True)

_Command = Callable[..., None]


def _outputs(output: Path | None) -> list[os.stat_result]:
    """A shell makes the file that it redirects to before the command starts."""
    found = []
    with suppress(OSError, ValueError):
        found.append(output.stat() if output else os.fstat(sys.stdout.fileno()))
    return found


class Subject(NamedTuple):
    paths: tuple[Path, ...]
    policy: Path | None
    base: str | None
    scope: str
    exclude: tuple[str, ...]
    ecosystems: tuple[str, ...]
    access: Access

    def read(self, output: Path | None) -> tuple[Policy, Inventory]:
        """`output` is no manifest, even if it lies among them."""
        policy, source = load_policy(self.policy, self.access)
        surveyor = Surveyor(self.exclude, _outputs(output), telling(READING), ecosystems=self.ecosystems)
        survey = surveyor.survey(self.paths)
        inventory = take_stock(survey, runtime_only=self.scope == "runtime", ecosystems=self.ecosystems)
        if self.base is not None:
            from licensestream.gate.branches.narrowing import narrowed

            inventory = narrowed(inventory, self.base, self.paths, self.exclude)
        if source and not self.policy:
            click.echo(f"Using the policy in {source}.", err=True)
        return policy, inventory


def surveying(*, scope: str) -> Callable[[_Command], _Command]:
    """Gives a command the options of a `Subject`, and hands it that as `subject`."""
    options = [
        click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH),
        click.option(
            "--policy", type=PATH, metavar="FILE", help=f"The policy.  [default: {DEFAULT_FILE}, if there is one]"
        ),
        click.option("--base", metavar="GIT_REF", help="Take only what this branch adds to GIT_REF, or changes."),
        click.option(
            "--scope",
            type=click.Choice(["all", "runtime"], case_sensitive=False),
            default=scope,
            show_default=True,
            help="runtime leaves out development, test and build-only packages.",
        ),
        click.option("--exclude", multiple=True, metavar="GLOB", help="Paths to leave out, as in .gitignore."),
        click.option(
            "--ecosystem", "ecosystems", multiple=True, metavar="NAME", help="Only these purl types, such as nuget."
        ),
    ]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(*arguments: Any, **given: Any) -> None:
            given["access"] = policy_access(arguments[0])
            subject = Subject(*(given.pop(name) for name in Subject._fields))
            command(*arguments, subject=subject, **given)

        decorated: _Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def save(output: Path, content: bytes) -> None:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(content)
    except OSError as error:
        raise Refused(f"Cannot write {output}: {error.strerror}. Give --output another file.") from None
