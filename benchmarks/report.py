"""Prints each figure with its ratio and its target."""

from collections.abc import Iterator

from licensestream.cli.terminal import table
from licensestream.producers.nuget.settings import CatalogSettings

Figures = dict[str, float]
_Line = tuple[str, str, str, str, str]

_RELEASED_REPLAY = 0.33
"""The best rate of version 1's replay, as a share of the bare consume loop's."""

_RATES = (
    ("Catalog to Postgres", "end_to_end", "baseline", "the batch baseline", 4),
    ("Catalog to Postgres", "end_to_end", "bare_fetch", "the bare fetch loop", 0.5),
    ("Two backfills, at 50 ms a request", "backfills_2", "backfills_1", "one", 1.7),
    ("Replay, to Postgres", "replay", "bare_consume", "the bare consume loop", 1 / 3),
    ("A new revision, 1% differing", "replay_revision", "bare_consume", "the bare consume loop", 0.6),
    ("One Faust worker", "stream", "bare_consume", "the bare consume loop", 0.15),
    ("The sink", "sink", "bare_upsert", "the bare upsert loop", 0.25),
    ("The producer alone", "producer", "bare_fetch", "the bare fetch loop", None),
)
_CHECKS = (
    ("direct", "check --direct, NuGet", 5, 1),
    ("npm", "check --direct, npm", 15, 2),
    ("npm_installed", "The same, installed", 0, 0),
)
_PEERS = (
    ("notices, installed, cold", "notices_cold", "notices_peer", "generate-license-file", 1),
    ("notices, installed, warm", "notices_warm", "notices_peer", "generate-license-file", 1),
    ("check, node_modules, cold", "modules_cold", "modules_peer", "license-checker-rseidelsohn", 1.5),
    ("check, node_modules, warm", "modules_warm", "modules_peer", "license-checker-rseidelsohn", 1),
    ("check, virtual environment, cold", "venv_cold", "venv_peer", "pip-licenses", 1.5),
    ("check, virtual environment, warm", "venv_warm", "venv_peer", "pip-licenses", 1.5),
)


def _met(passed: bool) -> str:
    return "met" if passed else "MISSED"


def _lines(figures: Figures) -> Iterator[_Line]:
    for title, ours, theirs, reference, target in _RATES:
        if ours in figures and theirs in figures:
            ratio = figures[ours] / figures[theirs]
            goal = (f"{target:.2f} or more", _met(ratio >= target)) if target else ("", "")
            yield title, f"{figures[ours]:,.0f}/s", f"{ratio:.2f} of {reference} ({figures[theirs]:,.0f}/s)", *goal
    if seconds := figures.get("replay_spdx"):
        ratio = seconds / (full := figures["events"] / figures["bare_consume"] / _RELEASED_REPLAY)
        against = f"{ratio:.3f} of version 1's full replay ({full:.1f} s)"
        yield "A new SPDX list, 0.1% differing", f"{seconds:.2f} s", against, "0.05 or less", _met(ratio <= 0.05)
        for name, title in (
            ("spdx", "The same, from its publishing"),
            ("url", "A URL's override"),
            ("sha256", "A text's"),
        ):
            seconds = figures[f"replay_{name}_whole"]
            yield title, f"{seconds:.2f} s", "", *(("", "") if name == "spdx" else ("5 s", _met(seconds < 5)))
    poll = CatalogSettings.model_fields["poll_seconds"].default
    for during, slack in (("idle", 2), ("backfill", 10), ("replay", 10)):
        if seconds := figures.get(f"latency_{during}"):
            title, beyond = f"Commit to change, p95, {during}", f"poll {seconds - poll:+.1f} s"
            yield title, f"{seconds:.1f} s", beyond, f"poll +{slack} s", _met(seconds <= poll + slack)
    if "disk_kafka" in figures and "disk_baseline" in figures:
        kafka, postgres, theirs = (figures[f"disk_{name}"] for name in ("kafka", "postgres", "baseline"))
        ratio, ours = (kafka + postgres) / theirs, f"{kafka:,.0f} B in Kafka, {postgres:,.0f} B in Postgres"
        yield (
            "Disk, an event",
            ours,
            f"{ratio:.2f} of the baseline ({theirs:,.0f} B)",
            "0.50 or less",
            _met(ratio <= 0.5),
        )
    for key, size in sorted(figures.items()):
        if key.startswith("memory_"):
            limit = 2000 if key == "memory_all" else 300
            yield key.replace("memory_", "Memory, "), f"{size:,.0f} MB", "", f"{limit:,} MB", _met(size <= limit)
    if seconds := figures.get("lookup"):
        yield "lookup, as a process", f"{seconds:.2f} s", "", "0.50 s", _met(seconds <= 0.5)
    if seconds := figures.get("lookup_server"):
        yield "lookup --server, as a process", f"{seconds:.2f} s", "", "0.25 s", _met(seconds <= 0.25)
    if "direct_cold" in figures:
        yield from _gate_lines(figures)
    for title, ours, theirs, peer, most in _PEERS:
        if ours in figures:
            ratio = figures[ours] / figures[theirs]
            against = f"{ratio:.2f} of {peer} ({figures[theirs]:.2f} s)"
            yield title, f"{figures[ours]:.2f} s", against, f"{most:.2f} or less", _met(ratio <= most)


def _gate_lines(figures: Figures) -> Iterator[_Line]:
    for figure, title, *limits in _CHECKS:
        for state, limit in zip(("cold", "warm"), limits, strict=True) if f"{figure}_cold" in figures else ():
            seconds, requests = figures[f"{figure}_{state}"], figures[f"{figure}_{state}_requests"]
            goal = (f"{limit} s", _met(seconds < limit and (state == "cold" or not requests))) if limit else ("", "")
            yield f"{title}, {state}", f"{seconds:.2f} s", f"{requests:,.0f} requests", *goal
        if megabytes := figures.get(f"{figure}_megabytes"):
            yield "Its memory", f"{megabytes:.0f} MB", "", "200 MB", _met(megabytes < 200)
    central, inline = figures["projects_central"], figures["projects_inline"]
    ratio = f"{central / inline:.2f} of inline ones ({inline:.2f} s)"
    yield "Projects with central versions", f"{central:.2f} s", ratio, "1.00 or less", _met(central <= inline)


def _growth(earlier: Figures, figures: Figures) -> Iterator[_Line]:
    for key in sorted(earlier.keys() & figures.keys()):
        ratio, memory = figures[key] / earlier[key], key.startswith("memory_")
        if memory or key in {rate[1] for rate in _RATES}:
            least = 0.9 if key.startswith("replay") else 0.8
            target = ("1.10 or less", _met(ratio <= 1.1)) if memory else (f"{least:.2f} or more", _met(ratio >= least))
            yield key.replace("_", " "), f"{figures[key]:,.0f}", f"{ratio:.2f} of {earlier[key]:,.0f}", *target


def show(figures: Figures, earlier: Figures | None) -> None:
    headers = ["Figure", "Measured", "Ratio", "Target", ""]
    table(headers, _lines(figures), f"{figures['events']:,.0f} events")
    if cpu := sorted((-value, key[4:]) for key, value in figures.items() if key.startswith("cpu_")):
        table(["Part", "µs"], [(name, f"{-value:.0f}") for value, name in cpu], "CPU for an event, catalog to Postgres")
    if earlier:
        table(headers, _growth(earlier, figures), f"Growth from {earlier['events']:,.0f} events")
