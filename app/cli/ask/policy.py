"""`init-policy` and `policy`: write a policy, add to one, and print the one in force."""

import shutil
import uuid
from datetime import date, datetime, timedelta
from pathlib import Path

import click

from licensestream.cli.ask.judging import READING, judging, telling
from licensestream.cli.ask.options import asking_settings
from licensestream.cli.ask.surveying import PATH
from licensestream.cli.options import settings
from licensestream.gate.bases import PolicySettings
from licensestream.gate.formats.wording import unread_lines
from licensestream.gate.inventory import take_stock
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.policies import DEFAULT_FILE, bundled, load_policy, policy_bytes, read_policy, resolve_policy
from licensestream.gate.report import today
from licensestream.gate.starter import REASON, Failure, exceptions, starter
from licensestream.licensing.policy.decisions import Policy
from licensestream.queries.answers.policies import policy_access
from licensestream.queries.answers.settings import ClientSettings, DirectSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused

_GRACE_DAYS = 90


def _failures(config: Config, policy: Policy, paths: tuple[Path, ...], exclude: tuple[str, ...]) -> list[Failure]:
    inventory = take_stock(Surveyor(exclude, on_read=telling(READING)).survey(paths))
    with judging(config, inventory, policy, nearest=False) as (report, _):
        entries: list[Failure] = [*report.entries, *report.unread]
    for line in unread_lines(report):
        click.echo(line, err=True)
    return [entry for entry in entries if not entry.allowed]


def _usual_end(policy: Policy) -> date:
    terms = [base.lock.max_days for base in policy.locked if base is not policy and base.lock and base.lock.max_days]
    return today() + timedelta(days=min([_GRACE_DAYS, *terms]))


def _replace(file: Path, content: bytes) -> None:
    """In one step, so that a full disk or a kill cannot cut the policy short."""
    draft = file.with_name(f".{file.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@asking_settings
@click.command("init-policy")
@click.option("--output", "-o", type=PATH, default=DEFAULT_FILE, show_default=True, help="The file; - prints it.")
@click.option("--accept", type=PATH, multiple=True, metavar="PATH", help="Write exceptions for what fails here today.")
@click.option(
    "--expires", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Their last day.  [default: in 90 days]"
)
@click.option("--reason", default=REASON, help="Their reason.")
@click.option("--approver", help="Who approved them.")
@click.option("--ticket", help="Where that is recorded.")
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
    **credit: str | None,
) -> None:
    """Write a commented starter policy.

    With --accept, today's failures become exceptions, so that an old project can adopt the gate at once.
    If the file exists, it judges them itself, and they are added to it.
    """
    if expires and expires.date() < today():
        raise Refused(f"{expires.date()} has passed, so the exceptions would not hold. Give --expires a later day.")
    said = {
        key: " ".join(text.split()) for key in ("reason", "approver", "ticket") if (text := credit[key]) is not None
    }
    if wrong := [key for key, text in said.items() if not (text and text.isprintable())]:
        raise Refused(f"--{wrong[0]} must be printable text, and not empty.")
    adds = str(output) != "-" and output.exists() and not force
    if adds and not accept:
        raise Refused(
            f"{output} exists. Add to it with --accept PATH, replace it with --force, or give another --output."
        )
    content = starter(private, [], today()).encode()
    policy = read_policy("--private", content)
    if adds:
        from licensestream.gate.amending import amended

        access, before = policy_access(config), policy_bytes(output)
        known = resolve_policy(output, before, access)
        content = amended(before, [pattern for pattern in policy.private if pattern not in known.private])
        policy = known if content == before else resolve_policy(output, content, access)
    last_day = expires.date() if expires else _usual_end(policy)
    failures = _failures(config, policy, accept, exclude) if accept else []
    tables = exceptions(failures, last_day, said)
    accepted = f", accepting {len(failures)} of today's failures until {last_day}" if failures else ""
    if str(output) == "-":
        click.echo(content + tables.encode(), nl=False)
    elif not adds:
        output.write_bytes(content + tables.encode())
        click.echo(f"Wrote {output}{accepted}.", err=True)
    elif (content := amended(content, exceptions=tables)) == before:
        click.echo(f"Nothing fails, so {output} is unchanged.", err=True)
    else:
        try:
            resolve_policy(output, content, access)
        except Refused as error:
            raise Refused(f"Nothing was added, since the file would be refused. {error}") from None
        if policy_bytes(output) != before:
            raise Refused(f"{output} changed meanwhile, so nothing was added. Run the command again.")
        _replace(output.resolve(), content)
        click.echo(f"Added to {output}{accepted}.", err=True)


@settings(PolicySettings, ClientSettings, DirectSettings, shown=("offline",))
@click.command("policy")
@click.option("--policy", "path", type=PATH, metavar="FILE", help=f"The policy.  [default: {DEFAULT_FILE}]")
def show_policy(config: Config, path: Path | None) -> None:
    """Check the policy in force, and print it with its bases as one file, which a server accepts."""
    policy, _ = load_policy(path, policy_access(config))
    click.echo(bundled(policy).encode(), nl=False)
