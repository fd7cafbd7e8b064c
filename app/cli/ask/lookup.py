"""`lookup`: the verdict on a package version, and what it rests on."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import click

from licensestream.cli.flags import settings, sparing
from licensestream.gate.answers import NOT_INDEXED, Answers, SourcedVerdict
from licensestream.queries.answers.opening import open_answers, open_routed
from licensestream.queries.answers.settings import ClientSettings, DirectSettings
from licensestream.runtime.config import Config
from licensestream.runtime.plain import plain
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.trust import TrustSettings
from licensestream.schema.verdicts import Verdict

_COLOURS = {"open_source": "green", "proprietary": "red", "unknown": "yellow"}


def _show(verdict: Verdict, text: str | None) -> None:
    def line(value: object) -> str:
        return " ".join(plain(value).split())

    unlisted = not verdict.listed and verdict.unknown_reason != "not_found"
    waiting = NOT_INDEXED in verdict.flags and verdict.classification == "unknown"
    heading = [
        click.style(line(f"{verdict.name} {verdict.version or ''}"), bold=True),
        click.style("not indexed yet" if waiting else verdict.classification, fg=_COLOURS[verdict.classification]),
        line(verdict.license or (None if waiting else verdict.unknown_reason)),
        "(deleted)" if verdict.deleted else "(unlisted)" if unlisted else "",
    ]
    click.echo("  ".join(filter(None, heading)))
    evidence = verdict.evidence
    quote = evidence.quote if evidence else None
    details = {
        "Why": verdict.reasoning,
        "Source": verdict.source if isinstance(verdict, SourcedVerdict) else None,
        "Signal": verdict.signal,
        "Flags": ", ".join(verdict.flags),
        "Evidence": evidence and f"{evidence.location} ({evidence.origin.replace('_', ' ')})",
        "Clause": quote and quote not in verdict.reasoning and f'"{quote}"',
        "SHA-256": evidence and evidence.sha256,
        "Fetched": evidence and evidence.fetched_at,
    }
    for label, value in details.items():
        if value:
            click.echo(f"  {click.style(f'{label:<9}', dim=True)} {line(value)}")
    if text is not None:
        click.echo(f"\n{plain(text).rstrip()}")
    click.echo()


def _as_json(answers: Answers, verdict: Verdict, raw: bool, text: bool) -> str:
    fields = verdict.model_dump()
    if raw:
        fields["leaf"] = (leaf := _leaf(answers, verdict)).decode(errors="replace")
        with suppress(ValueError):  # A POM and core metadata stay text.
            fields["leaf"] = json.loads(leaf)
    if text:
        fields["text"] = _text(answers, verdict)
    return json.dumps(fields)


def _leaf(answers: Answers, verdict: Verdict) -> bytes:
    if verdict.unknown_reason != "not_found" and (leaf := answers.leaf(verdict.purl)):
        return leaf
    kind = "catalog leaf" if verdict.wanted.ecosystem.has_catalog else "record"
    click.echo(f"No {kind} is stored for {verdict.purl}.", err=True)
    return b"null"


def _text(answers: Answers, verdict: Verdict) -> str | None:
    text = answers.text(verdict.purl) if verdict.evidence else None
    if text is None:
        click.echo(f"The verdict on {verdict.purl} rests on no licence text.", err=True)
    return text


@contextmanager
def _answered(config: Config, purls: Sequence[str], private: Sequence[str]) -> Iterator[tuple[Answers, list[Verdict]]]:
    """Of the index, a NuGet name means nuget.org's. Any other goes where its package manager would send it."""
    ecosystems = {parse_purl(purl).ecosystem for purl in purls}  # A typing error should not start the services.
    direct = config.get(DirectSettings).direct
    if not direct and all(one.has_catalog or not one.indexed for one in ecosystems):
        with open_answers(config) as index:
            yield index, index.verdicts(purls, private)
        return
    with open_routed(config, nuget_config=direct) as answers:
        verdicts = answers.verdicts(purls, private)
        if not config.get(ClientSettings).offline and (lost := next(filter(answers.has_failed, verdicts), None)):
            raise Unavailable(f"There is no answer for {lost.purl}. {lost.reasoning}")
        yield answers, verdicts


def _every_setting(command: click.Command) -> click.Command:
    from licensestream.cli.ask.options import asking_settings

    return asking_settings(command)


@sparing(settings(DirectSettings, ClientSettings, TrustSettings), _every_setting, given="server")
@click.command()
@click.argument("purls", metavar="PURL...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="One verdict a line.")
@click.option("--raw", is_flag=True, help="Print the registry's record instead; with --json, add it as `leaf`.")
@click.option("--text", is_flag=True, help="Print the licence text too; with --json, add it as `text`.")
@click.option("--private", multiple=True, metavar="PATTERN", help="Names that are never sent to a public registry.")
def lookup(
    config: Config, purls: tuple[str, ...], as_json: bool, raw: bool, text: bool, private: tuple[str, ...]
) -> None:
    """Give the licence of each package version, and why.

    A PURL is such as pkg:npm/name@version, pkg:pypi/name@version or pkg:maven/group/artifact@version. A NuGet
    package may be Name@version. Without a version it means the latest listed.
    """
    if raw and text and not as_json:
        raise Refused("--raw prints the leaf alone. Add --json to get the text beside it.")
    with _answered(config, purls, private) as (answers, verdicts):
        for verdict in verdicts:
            if as_json:
                print(_as_json(answers, verdict, raw, text))
            elif raw and sys.stdout.isatty():
                click.echo(plain(_leaf(answers, verdict).decode(errors="replace")))
            elif raw:
                click.echo(_leaf(answers, verdict))
            else:
                _show(verdict, _text(answers, verdict) if text else None)
