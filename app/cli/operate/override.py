"""`override`: the operator's own decisions, which outrank all evidence."""

import getpass
import hashlib
from contextlib import suppress
from typing import Any

import click
from confluent_kafka import KafkaException

from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, plain, table
from licensestream.licensing.policy.layers import check_term
from licensestream.licensing.spdx.expressions import BadExpression, parse, terms
from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.licensing.urls.table import is_placeholder, normalise_url
from licensestream.queries.effects import Effect, effect_of
from licensestream.runtime.config import Config
from licensestream.runtime.decisions import LogEntry, Removal
from licensestream.runtime.kafka.decisions import keep_decisions, publish_decision, read_decisions
from licensestream.runtime.kafka.rules import read_rules
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.identity.nuget import fold
from licensestream.schema.identity.purls import Wanted, package_named, parse_purl
from licensestream.schema.record import explain
from licensestream.schema.rules import Override, ReleaseOverride, Rules
from licensestream.schema.timestamps import now
from licensestream.schema.verdicts import Verdict
from licensestream.services.backend import Backend, connect

_MAX_TEXT_LENGTH = 2000

_wait = click.option(
    "--wait/--no-wait", default=True, help="Return when stored verdicts show the change, or leave that to `up`."
)


@click.group()
def override() -> None:
    """Set the licence of a package, a URL or a text yourself."""


def _package(text: str, versions: str | None) -> dict[str, Any]:
    wanted = parse_purl(text)
    if not wanted.ecosystem.indexed:
        raise Refused(
            f"Overrides apply to NuGet, npm, PyPI and Maven. For {wanted.ecosystem.name}, use a policy exception."
        )
    if "*" in wanted.name or "?" in wanted.name:
        raise Refused("An override names one package, not a pattern. Use `ignore` in the policy, or add one for each.")
    if wanted.version and versions:
        raise Refused("The version is given twice. Use Name@version or --versions, not both.")
    versions = "".join((wanted.version or versions or "*").split())
    try:
        wanted.ecosystem.range(versions)
    except ValueError as error:
        raise Refused(f"{error}. Correct --versions.") from None
    versions = wanted.ecosystem.normalise(versions) if versions[0].isdigit() else versions
    if wanted.ecosystem.has_catalog:
        return {"package": wanted.name, "versions": versions}
    return {"ecosystem": wanted.ecosystem.name, "package": wanted.key.name, "versions": versions}


def _target(package: str | None, versions: str | None, url: str | None, sha256: str | None) -> dict[str, Any]:
    if sum(given is not None for given in (package, url, sha256)) != 1 or (versions and not package):
        raise Refused("Name exactly one target: a PACKAGE, with or without --versions; a --url; or a --sha256.")
    if package is not None:
        return _package(package, versions)
    if url is None:
        return {"sha256": (sha256 or "").strip().lower().removeprefix("sha256:")}
    if not url.strip() or is_placeholder(url):
        raise Refused("That URL names no licence: unrelated packages share it. Override the package instead.")
    return {"url": url.strip()}


def _id(target: dict[str, Any]) -> str:
    """Made from the target, so that a second decision on it replaces the first."""
    if "ecosystem" in target:
        key = f"{target['ecosystem']}:{target['package']}:{target['versions']}"
    elif "package" in target:
        key = fold(f"package:{target['package']}:{target['versions']}")
    else:
        key = f"url:{normalise_url(target['url'])}" if "url" in target else f"sha256:{target['sha256']}"
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]


def _licence(expression: str, rules: Rules) -> str:
    try:
        return SpdxIndex(rules.spdx or bundled_list()).judge(expression).license
    except BadExpression as error:
        cause = f"{error}."
    try:
        for term in terms(parse(expression)):
            check_term(term)
    except ValueError as error:
        cause = f"{str(error).rstrip('.')}{'' if str(error).endswith('?') else '.'}"
    raise Refused(f"--license is no SPDX expression: {cause} For a vendor's own terms, write LicenseRef-NAME.")


def _author(given: str | None) -> str:
    try:
        return (given or getpass.getuser()).strip()
    except (KeyError, OSError):
        raise Refused("This account has no user name. Give --author.") from None


def _check_texts(fields: dict[str, str]) -> None:
    for name, text in fields.items():
        if len(text) > _MAX_TEXT_LENGTH or not text.isprintable():
            raise Refused(f"--{name} must be printable text of at most {_MAX_TEXT_LENGTH:,} characters.")


def _terms(verdict: Verdict) -> str:
    return f"{verdict.version} ({verdict.license or verdict.classification.replace('_', ' ')})"


def _tell(rule: Override, effect: Effect) -> None:
    held = f"{effect.indexed:,} version{'s' * (effect.indexed != 1)} of {rule.package}"
    lines = [f"It changes the licence of {effect.changed:,} of the {held} in the index."]
    if rule.versions == "*":
        lines.append("It also covers the versions that the index lacks, future ones included, and hides their changes.")
    count = len(effect.hidden)
    lines.append(f"It hides {count:,} relicensing{'s' * (count > 1)}:" if count else "It hides no known relicensing.")
    for change in effect.hidden:
        way = change.direction + ", unconfirmed" * change.unconfirmed
        lines.append(f"  {_terms(change.before)} to {_terms(change.after)}: {way}")
    if count:
        lines.append(f"To undo that, run `licensestream override remove {rule.id}`, and narrow it with --versions.")
    for line in lines:
        err.print(plain(line))


def _publish(
    backend: Backend, rule: Override, wait: bool, effect: Effect | None = None, removal: Removal | None = None
) -> None:
    publish_decision(backend.kafka, rule, removal)
    click.echo(f"{'Removed' if removal else 'Added'} override {rule.id}.")
    if effect:
        _tell(rule, effect)
    if wait:
        from licensestream.services.pipeline import catch_up, stream_and_sink

        with stream_and_sink(backend):
            catch_up(backend)


@settings(*BACKEND)
@override.command()
@click.argument("package", required=False)
@click.option("--versions", metavar="RANGE", help="One version, or a range such as [8.0,9.0).  [default: all]")
@click.option("--url", help="Decide for every package that links to this licence URL.")
@click.option("--sha256", metavar="HASH", help="Decide for every package with this licence text; `lookup` shows it.")
@click.option("--license", "expression", required=True, metavar="EXPRESSION", help="In SPDX's syntax.")
@click.option("--reason", required=True, help="Shown in every verdict that this decides.")
@click.option("--author", help="Who decided.  [default: your user name]")
@_wait
def add(
    config: Config,
    package: str | None,
    versions: str | None,
    url: str | None,
    sha256: str | None,
    expression: str,
    reason: str,
    author: str | None,
    wait: bool,
) -> None:
    """Add an override, or replace the one on the same target. PACKAGE is Name, Name@version or a purl."""
    fields = _target(package, versions, url, sha256)
    fields |= {"id": _id(fields), "license": expression, "author": _author(author), "reason": " ".join(reason.split())}
    _check_texts(fields)
    try:
        rule = (ReleaseOverride if "ecosystem" in fields else Override)(**fields, created_at=now())
    except ValueError as error:
        raise Refused(f"--{explain(error)}. Correct it.") from None
    with connect(config) as backend:
        rules, effect = read_rules(backend.kafka), None
        rule = rule.model_copy(update={"license": _licence(expression, rules)})
        if rule.package:
            with backend.database() as db:
                effect = effect_of(db, rules, rule)
        _publish(backend, rule, wait, effect)


@settings(*BACKEND)
@override.command("list")
@click.option("--json", "as_json", is_flag=True, help="One override a line.")
def list_overrides(config: Config, as_json: bool) -> None:
    """List the overrides in force, oldest first."""
    with connect(config) as backend:
        rules = sorted(read_rules(backend.kafka).overrides.values(), key=lambda rule: rule.created_at)
    if as_json:
        for rule in rules:
            click.echo(rule.encode())
    elif rules:
        table(
            ("Id", "Target", "Licence", "Author", "Added", "Reason"),
            ((r.id, _describe(r), r.license, r.author, r.created_at[:10], r.reason) for r in rules),
        )
    else:
        click.echo("There are no overrides.", err=True)


def _describe(rule: Override | LogEntry) -> str:
    if rule.package:
        ecosystem = rule.package_ecosystem if isinstance(rule, Override) else ecosystem_of(rule.ecosystem or "")
        package = Wanted(ecosystem, rule.package, None).reference
        return package if rule.versions == "*" else f"{package} {rule.versions}"
    return rule.url or f"sha256:{rule.sha256}"


@settings(*BACKEND)
@override.command()
@click.argument("which", metavar="ID")
@click.option("--reason", default="", help="Kept in the log.")
@click.option("--author", help="Who decided.  [default: your user name]")
@_wait
def remove(config: Config, which: str, reason: str, author: str | None, wait: bool) -> None:
    """Remove an override, named by its id, or by its package if that has only one."""
    said = {"author": "", "reason": " ".join(reason.split())}
    with suppress(Refused):  # An account with no name, as in a container, can remove too.
        said["author"] = _author(author)
    _check_texts(said)
    package = package_named(which)
    with connect(config) as backend:
        rules = read_rules(backend.kafka).overrides.values()
        found = [rule for rule in rules if fold(which.strip()) == rule.id or rule.package_key == package]
        if len(found) != 1:
            many = f"{len(found)} overrides match" if found else "No override matches"
            raise Refused(f"{many} {which[:100]!r}. Give an id from `licensestream override list`.")
        removal = Removal(at=now(), author=said["author"] or None, reason=said["reason"] or None)
        _publish(backend, found[0], wait, removal=removal)


def _is_about(entry: LogEntry, target: str) -> bool:
    if fold(target).removeprefix("sha256:") in (entry.id, entry.sha256):
        return True
    if entry.url:
        return "://" in target and normalise_url(target) == normalise_url(entry.url)
    package = entry.package and ecosystem_of(entry.ecosystem or "").key(entry.package)
    return bool(package) and package == package_named(target)


@settings(*BACKEND)
@override.command()
@click.argument("target", required=False)
@click.option("--json", "as_json", is_flag=True, help="One decision a line.")
def log(config: Config, target: str | None, as_json: bool) -> None:
    """Show who added, replaced or removed which override, when and why, oldest first.

    TARGET narrows it to a package, a URL, a text's hash or an override's id.
    """
    with connect(config) as backend:
        entries = [one for one in read_decisions(backend.kafka) if not target or _is_about(one, target.strip())]
        try:
            keep_decisions(backend.kafka)
        except (Unavailable, KafkaException) as error:
            click.echo(f"Note: entries of an earlier release are not safe from compaction yet. {error}", err=True)
    if as_json:
        for entry in entries:
            click.echo(entry.model_dump_json())
    elif entries:
        table(("When (UTC)", "Action", "Id", "Target", "Licence", "Author", "Reason"), map(_row, entries))
    else:
        click.echo(f"The log has no decision{f' on {target[:100]!r}' if target else ''}.", err=True)


def _row(entry: LogEntry) -> tuple[str, ...]:
    licence = f"{entry.previous_license} to {entry.license}" if entry.previous_license else entry.license
    when, author = entry.at[:19].replace("T", " "), entry.author or "not recorded"
    return when, entry.action, entry.id, _describe(entry), licence, author, entry.reason or ""
