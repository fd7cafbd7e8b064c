"""`export`: the whole index, for a spreadsheet, a warehouse or a new subscriber."""

import csv
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from licensestream.cli.ask.listings import ecosystem_option
from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import progress
from licensestream.queries.export import snapshot
from licensestream.queries.rows import ecosystems
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused
from licensestream.schema.topics import lane_of
from licensestream.schema.verdicts import Verdict
from licensestream.services.backend import connect

_HEADER = (
    "purl", "ecosystem", "name", "version", "classification", "license", "signal", "reasoning", "flags",
    "unknown_reason", "listed", "deleted", "evidence_location", "evidence_sha256",
)  # fmt: skip


def _write_csv(verdicts: Sequence[Verdict]) -> None:
    writer = csv.writer(sys.stdout)
    for verdict in verdicts:
        fields = dict(verdict) | {
            "flags": " ".join(verdict.flags),
            "listed": str(verdict.listed).lower(),
            "deleted": str(verdict.deleted).lower(),
            "evidence_location": verdict.evidence and verdict.evidence.location,
            "evidence_sha256": verdict.evidence and verdict.evidence.sha256,
        }
        cells = (fields[name] or "" for name in _HEADER)
        writer.writerow(f"'{cell}" if cell.lstrip()[:1] in ("=", "+", "-", "@") else cell for cell in cells)


def _write_lines(verdicts: Sequence[Verdict], as_records: bool) -> None:
    # When a link was read differs from home to home, and is no part of the verdict.
    exclude = None if as_records else {"evidence": {"fetched_at"}}
    sys.stdout.write("".join(f"{verdict.model_dump_json(exclude=exclude)}\n" for verdict in verdicts))


@settings(*BACKEND)
@click.command()
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"], case_sensitive=False), default="jsonl")
@click.option(
    "--offsets",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the offsets to subscribe from to this file, and add each verdict's rank to its line.",
)
@ecosystem_option
def export(config: Config, form: str, offsets: Path | None, ecosystem: str | None) -> None:
    """Write every indexed version's verdict, deleted ones included."""
    chosen = ecosystems(ecosystem)
    topic, *others = {lane_of(name).verdicts for name in chosen}
    if offsets and others:
        raise Refused("NuGet's verdicts have a topic of their own. Use --offsets with one --ecosystem at a time.")
    if offsets and form == "csv":
        raise Refused("A subscriber needs fields that the CSV lacks. Use --offsets without --format csv.")
    if offsets and not offsets.parent.is_dir():
        raise Refused(f"The folder {offsets.parent} does not exist. Create it, or give --offsets another file.")
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    with (
        connect(config) as backend,
        backend.database() as db,
        snapshot(db, chosen) as now,
        progress("Exporting") as advance,
    ):
        if form == "csv":
            csv.writer(sys.stdout).writerow(_HEADER)
        done, total = 0, now.count()
        for batch in now.records() if offsets else now.verdicts():
            if form == "csv":
                _write_csv(batch)
            else:
                _write_lines(batch, as_records=bool(offsets))
            done += len(batch)
            advance(done, max(done, total))
        sys.stdout.flush()
        if offsets:  # Written last, so that no offsets stand beside half an export.
            offsets.write_text(json.dumps({"topic": backend.kafka.name(topic), "offsets": now.offsets(topic)}) + "\n")
