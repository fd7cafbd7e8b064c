"""What the demo shows once the sample has passed through the pipeline."""

import time
from contextlib import chdir, suppress
from importlib.resources import as_file

import click

from licensestream.cli.ask.check import check
from licensestream.cli.ask.listings import changes
from licensestream.cli.ask.projects import projects
from licensestream.cli.terminal import plain, table
from licensestream.demo.sample import DATA
from licensestream.portfolio.queries import alerts_after
from licensestream.queries.answers.opening import open_answers
from licensestream.queries.rows import EVERY
from licensestream.queries.stats import stats
from licensestream.services.backend import Backend
from licensestream.watch.wording import lines_of

SHOWN = (
    "Newtonsoft.Json@13.0.3",
    "CsvHelper@33.0.1",
    "Prism.Core@8.1.97",
    "QuestPDF@2023.4.0",
    "System.Net.Http@4.3.4",
    "Utf8Json@1.3.7",
    "pkg:npm/lodash@4.17.21",
    "pkg:pypi/alibi-detect@0.11.5",
    "pkg:maven/junit/junit@4.13.2",
)
TO_TRY = (
    "stats --ecosystem all",
    "override add Utf8Json --license MIT --reason 'Its repository says so'",
    "projects",
)


def _heading(text: str) -> None:
    click.secho(text, bold=True)


def show_results(backend: Backend) -> None:
    with backend.database() as db:
        found = stats(db, EVERY)
    versions, packages = found.versions, found.packages
    _heading(f"\n{versions.total:,} versions of {packages.total:,} packages went through Kafka, Faust and Postgres")
    table(
        ["Class", "Versions", "Share", "Packages"],
        [
            (name, count, f"{count / (versions.total or 1):.1%}", packages.by_class.get(name, 0))
            for name, count in versions.by_class.items()
        ],
    )

    _heading("Some verdicts (lookup)")
    with open_answers(backend.config.with_settings(offline=True)) as answers:
        verdicts = answers.verdicts(SHOWN)
    rows = [(f"{v.wanted.label} {v.version}", v.classification, v.license, v.reasoning) for v in verdicts]
    table(["Package", "Class", "Licence", "Why"], rows)

    _heading("Relicensings (changes --ecosystem all)")
    changes.main(["--ecosystem", "all", "--limit", "20"], standalone_mode=False, obj=backend.config)

    _heading("A build gate (check packages.lock.json)")
    with as_file(DATA / "packages.lock.json") as lock, chdir(lock.parent), suppress(SystemExit):  # It fails.
        options = ["--policy", "policy.toml", "--nuget-config", "nuget.config", "--offline"]
        check.main([lock.name, *options], standalone_mode=False, obj=backend.config)

    _heading("\nRecorded projects (projects)")
    projects.main([], standalone_mode=False, obj=backend.config)
    _heading("Their latest alert (watch --projects)")
    click.echo("\n".join(map(plain, _alert(backend))))


def _alert(backend: Backend) -> list[str]:
    """While the demo runs on, the tracker may take a moment to find the new version."""
    deadline = time.monotonic() + 30
    with backend.database() as db:
        while not (found := alerts_after(db, -1).alerts) and time.monotonic() < deadline:
            time.sleep(0.2)
    return lines_of(found[-1].alert) if found else ["None has come yet."]


def show_next_steps(program: str, on_sample: str, *, running: bool) -> None:
    if running:
        _heading("\nThe sample keeps publishing until Ctrl-C. To watch its relicensings arrive:")
        click.echo(f"  {on_sample} tail changes")
    _heading("\nThe sample has a home of its own. Any command reaches it through `demo`:")
    for words in TO_TRY:
        click.echo(f"  {on_sample} {words}")
    _heading("\nThat was a built-in sample, with invented dates, and not nuget.org. To start on the real catalog:")
    click.echo(f"  {program} up")
