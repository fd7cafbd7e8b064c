"""`init-policy`: writes a policy."""

from datetime import datetime, timedelta
from pathlib import Path

import click

from licensestream.cli.ask.judging import READING, judging, telling
from licensestream.cli.ask.options import asking_settings
from licensestream.cli.ask.surveying import PATH
from licensestream.gate.formats.wording import unread_lines
from licensestream.gate.inventory import take_stock
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.policies import DEFAULT_FILE, read_policy
from licensestream.gate.report import today
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused

_GRACE = timedelta(days=90)


@asking_settings
@click.command("init-policy")
@click.option("--output", "-o", type=PATH, default=DEFAULT_FILE, show_default=True, help="The file; - prints it.")
@click.option("--accept", type=PATH, multiple=True, metavar="PATH", help="Write exceptions for what fails here today.")
@click.option(
    "--expires", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Their last day.  [default: in 90 days]"
)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Paths to leave out, as in .gitignore.")
@click.option("--private", multiple=True, metavar="PATTERN", help="Names that are never sent to a public registry.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init_policy(
    config: Config,
    output: Path,
    accept: tuple[Path, ...],
    expires: datetime | None,
    exclude: tuple[str, ...],
    private: tuple[str, ...],
    force: bool,
) -> None:
    """Write a commented starter policy.

    With --accept, today's failures become exceptions, so that an old project can adopt the gate at once.
    """
    from licensestream.gate.starter import starter

    last_day = expires.date() if expires else today() + _GRACE
    if last_day < today():
        raise Refused(f"{last_day} has passed, so the exceptions would not hold. Give --expires a later day.")
    if str(output) != "-" and output.exists() and not force:
        raise Refused(f"{output} exists. Add --force to replace it, or give --output another file.")
    policy = read_policy("--private", starter(private, [], last_day).encode())
    failures = []
    if accept:
        inventory = take_stock(Surveyor(exclude, on_read=telling(READING)).survey(accept))
        with judging(config, inventory, policy, nearest=False) as (report, _):
            failures = [entry for entry in report.entries if not entry.allowed]
        for line in unread_lines(report):
            click.echo(line, err=True)
    content = starter(private, failures, last_day).encode()
    if str(output) == "-":
        click.echo(content, nl=False)
        return
    output.write_bytes(content)
    accepted = f", accepting {len(failures)} of today's failures until {last_day}" if failures else ""
    click.echo(f"Wrote {output}{accepted}.", err=True)
