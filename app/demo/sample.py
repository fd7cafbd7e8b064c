"""What the demo publishes: real versions of well-known packages, then invented ones for as long as it runs."""

import threading
import time
import tomllib
from collections import defaultdict
from datetime import datetime
from importlib.resources import files
from typing import Any

from licensestream.demo.catalog import Catalog
from licensestream.demo.releases import Releases
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.identity.nuget import version_order
from licensestream.schema.identity.purls import Wanted

DATA = files("licensestream.demo") / "data"
SECONDS_BETWEEN_RELEASES = 3
LATER = "ua-parser-js@2.0.0"
PROJECTS = {
    "example/storefront": ("Web team", ["pkg:npm/ua-parser-js@1.0.39", "pkg:npm/lodash@4.17.21"]),
    "example/forecasts": ("Data team", ["pkg:pypi/alibi-detect@0.11.5", "pkg:pypi/requests@2.32.3"]),
}


def _table(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / name).read_text(encoding="utf-8"))


def licence_file(name: str) -> dict[str, Any]:
    """The arguments of `Catalog.push` that declare one of the sample's texts."""
    entry = _table("texts.toml")[name]
    return {"file": entry["text"], "licenseFile": entry["path"]}


def _dates(months: str, count: int) -> list[str]:
    first, last = (datetime.fromisoformat(f"{month}-14T12:00Z") for month in months.split())
    return [f"{first + (last - first) * step / max(1, count - 1):%Y-%m-%dT%H:%M:%SZ}" for step in range(count)]


def publish_sample(catalog: Catalog) -> None:
    versions = _table("versions.toml")
    groups = [
        *(({"expression": expression}, packages) for expression, packages in versions["expression"].items()),
        *(({"url": url}, packages) for url, packages in versions["url"].items()),
        ({}, versions["nothing"]),
        *((licence_file(name), packages) for name, packages in versions["file"].items()),
        ({"expression": "MIT"}, {"Example.Withdrawn": "1.0.0 1.0.1 1.0.2"}),
    ]
    declared: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for declaration, packages in groups:
        for name, numbers in packages.items():
            declared[name] |= dict.fromkeys(numbers.split(), declaration)
    months = _table("dates.toml")
    for name, declarations in declared.items():
        for version, created in zip(
            sorted(declarations, key=version_order), _dates(months[name], len(declarations)), strict=True
        ):
            catalog.push(name, version, created=created, **declarations[version])
    catalog.unlist("Example.Withdrawn", "1.0.1")
    catalog.delete("Example.Withdrawn", "1.0.2")


def publish_releases(releases: Releases, *, later: bool = False) -> list[Wanted]:
    """Returns the versions, which enter the index only when looked up. The `later` one is found by tracking."""
    published = []
    for ecosystem, versions in _table("releases.toml").items():
        for label, declared in versions.items():
            if (label == LATER) == later:
                one = releases.publish(ecosystem, *label.rsplit("@", 1), **declared)
                published.append(Wanted(ecosystem_of(ecosystem), one.name, one.version))
    return published


def keep_publishing(catalog: Catalog, stopping: threading.Event) -> None:
    """One invented package after another, each of which closes its licence with its third release."""
    releases = {"1.0.0": {"expression": "MIT"}, "1.1.0": {"expression": "MIT"}, "2.0.0": licence_file("example")}
    while True:
        name = f"Example.Widget{int(time.time())}"  # The home outlives a run, so a counter would repeat a name.
        for version, declaration in releases.items():
            if stopping.wait(SECONDS_BETWEEN_RELEASES):
                return
            catalog.push(name, version, **declaration)
