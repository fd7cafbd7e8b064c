"""The `licensestream` command: finds the subcommand, and turns errors into sentences."""

import importlib
import io
import os
import signal
import sys

import click

from licensestream.cli.startup import lighten
from licensestream.runtime.exits import EXIT_CRASHED, EXIT_NO_ANSWER, EXIT_UNAVAILABLE
from licensestream.schema.errors import Refused, Unavailable

_EXIT_BROKEN_PIPE = 141  # As a shell reports SIGPIPE, which Windows lacks.

COMMANDS = {
    "up": "operate.up:up",
    "demo": "operate.demo:demo",
    "lookup": "ask.lookup:lookup",
    "check": "ask.check:check",
    "notices": "ask.notices:notices",
    "init-policy": "ask.policy:init_policy",
    "policy": "ask.policy:show_policy",
    "projects": "ask.projects:projects",
    "who-uses": "ask.projects:who_uses",
    "changes": "ask.listings:changes",
    "stats": "ask.listings:stats",
    "export": "ask.export:export",
    "classify": "ask.classify:classify",
    "override": "operate.override:override",
    "watch": "ask.watch:watch",
    "tail": "ask.tail:tail",
    "addresses": "ask.tail:addresses",
    "status": "operate.status:status",
    "backfill": "operate.produce:backfill",
    "refetch": "operate.produce:refetch",
    "retry-rejects": "operate.produce:retry_rejects",
    "replay": "operate.replay:replay",
    "migrate": "operate.stages:migrate",
    "produce": "operate.produce:produce",
    "stream": "operate.stages:stream",
    "sink": "operate.stages:sink",
    "maintain": "operate.stages:maintain",
    "serve": "operate.serve:serve",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(f"licensestream.cli.{module}"), name)
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="licensestream")
def cli() -> None:
    """Knows the licences of NuGet, npm, PyPI and Maven packages, says why, and tells subscribers when one changes."""


def _passing() -> tuple[type[Exception], ...]:
    import psycopg
    from confluent_kafka import KafkaException

    return Unavailable, psycopg.OperationalError, KafkaException, OSError


def describe(error: BaseException) -> str | None:
    """The cause and the cure of an error that is no bug of ours."""
    from licensestream.services.disk import told_by

    if full := told_by(error):
        return full
    line = str(error).strip().partition("\n")[0].rstrip(".")
    if isinstance(error, Refused | Unavailable):
        return str(error)
    if isinstance(error, OSError):
        return f"{line}."
    import psycopg
    from confluent_kafka import KafkaException

    match error:
        case psycopg.errors.UndefinedTable():
            return "The database lacks licensestream's tables. Run `licensestream migrate`."
        case psycopg.errors.UndefinedColumn() | psycopg.errors.UndefinedFunction():
            return f"The database may be of an earlier release: {line}. Run `licensestream migrate`."
        case psycopg.errors.InsufficientPrivilege():
            return f"Postgres refused: {line}. Grant the user that right."
        case psycopg.OperationalError():
            return f"Postgres did not answer: {line}. Check the server and LICENSESTREAM_DATABASE_URL."
        case KafkaException():
            return f"Kafka failed: {line}. Check the broker and LICENSESTREAM_KAFKA."
    return None


def main() -> None:
    lighten("".join(sys.argv[1:2]))
    from licensestream.runtime.config import Config

    supervised = Config.of_process().supervised
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows has a code page, and not UTF-8.
    # SIGTERM unwinds like Ctrl-C, so that a command that started the embedded services stops them.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        sys.exit(cli(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(EXIT_NO_ANSWER)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os._exit(_EXIT_BROKEN_PIPE)
    except Exception as error:
        from licensestream.cli.terminal import err, plain

        if message := describe(error):
            err.print(f"Error: {plain(message)}")
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        if supervised and (not message or isinstance(error, _passing())):
            sys.exit(EXIT_UNAVAILABLE if message else EXIT_CRASHED)
        sys.exit(EXIT_NO_ANSWER)  # Never 1, which tells a build that the policy failed.
