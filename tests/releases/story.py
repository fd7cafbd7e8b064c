"""What each release is given to store. It drives the product through its commands alone.

Format version 1 had no `publish_releases`, `relicense` or `use_projects`.
"""

import json
from datetime import UTC, datetime

MIT_NOTICE = "Copyright (c) 2021 Acme Ltd\n\nThis project is licensed under the MIT license.\n"
EULA = "Acme Community License Agreement\n\nYou may use the software for non-commercial use only.\n"
BUCKET = "gs://licences"
IMPORTED = ["pkg:npm/left-pad@1.3.0", "pkg:pypi/Acme_Tool@2.0", "pkg:pypi/acme-tool@1.5"]
NAMES = {"npm": "acme-grid", "pypi": "acme-chart", "maven": "org.acme/grid"}
OVERRIDES = [
    ["add", "Acme.Ours", "--versions", "[1,2)", "--license", "LicenseRef-ours"],
    ["add", "--url", "https://acme.example/terms", "--license", "ISC"],
    ["add", "Acme.Grid", "--license", "MIT"],
    ["remove", "Acme.Grid"],
]


def publish(nuget):
    """The same catalog each time. The leaf of Acme.Broken is a reject, and the file of Acme.Late answers 404."""
    nuget.override("/terms", EULA.encode())
    nuget.override("/v3/flat/acme.late/*", 404)
    with nuget.commit(at="2024-01-01T00:00:00.0000001Z"):
        nuget.push("Acme.Grid", "1.0.0", expression="MIT")
        nuget.push("Acme.Grid", "1.1.0", file=MIT_NOTICE.encode("utf-16"))
        nuget.push("Acme.Gone", "1.0.0", url="https://opensource.org/licenses/MIT")
        nuget.push("Acme.Ours", "1.0.0")
        nuget.push("Acme.Linked", "1.0.0", url=f"{nuget.base}/terms")
        nuget.push("Acme.Late", "1.0.0", file=MIT_NOTICE)
        nuget.push_raw("Acme.Broken", "1.0.0", b"{")
    with nuget.commit(at="2024-01-02T00:00:00.0000002Z"):
        nuget.push("Acme.Grid", "2.0.0", file=EULA)
        nuget.push("Acme.Puzzle", "1.0.0", file="Roses are red.")
        nuget.push("Acme.Nightly", "1.0.0-ci.10000000000", expression="GPL-3.0-only")
        nuget.unlist("Acme.Grid", "1.0.0")
        nuget.delete("Acme.Gone", "1.0.0")


def publish_releases(server):
    """The licence file of the Maven artifact makes its event too large for one record."""
    for kind, name in NAMES.items():
        server.releases.publish(kind, name, "1.0.0", expression="MIT", uploaded=datetime(2024, 1, 1, tzinfo=UTC))
    large = {"META-INF/LICENSE": EULA + "\n" * 600_000}
    server.releases.publish("maven", "org.acme/large", "1.0.0", files=large, uploaded=datetime(2024, 1, 1, tzinfo=UTC))


def relicense(server):
    for kind, name in NAMES.items():
        server.releases.publish(kind, name, "2.0.0", expression="BUSL-1.1")


def use_projects(cli, server, folder, webhook):
    """Two projects are recorded and one is removed. The other is told of relicensings, and then fails."""
    purls = [f"pkg:{kind}/{name}@1.0.0" for kind, name in NAMES.items()] + ["pkg:nuget/Acme.Grid@1.1.0"]
    parts = [{"type": "library", "name": purl, "purl": purl} for purl in purls]
    (sbom := folder / "bom.json").write_text(json.dumps({"bomFormat": "CycloneDX", "components": parts}))
    for name in ("shop", "closed"):
        cli("check", sbom, "--record", name, "--owner", "Payments", "--commit", "0a1b2c3")
    cli("projects", "remove", "closed")
    cli("lookup", "pkg:maven/org.acme/large@1.0.0")
    cli("produce", "releases", "--once", "--follow", "npm")
    relicense(server)
    cli("up", "--once", "--follow", "npm")
    cli("override", "add", f"pkg:pypi/{NAMES['pypi']}", "--license", "SSPL-1.0", "--reason", "A.", "--author", "legal")
    cli("watch", "--projects", "--once", "--name", "all", "--webhook", webhook)


def write_license_db(root):
    others = [{"licenses": ["BUSL-1.1"], "versions": ["2.0"]}]
    package = {"name": "Acme.Tool", "default_licenses": ["MIT"], "lowest_version": "1.0", "other_licenses": others}
    for name, line in {"v1/npm/1/0.csv": "left-pad,1.3.0,MIT", "v2/pypi/1/0.ndjson": json.dumps(package)}.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(f"{line}\n")


def settings(nuget, bucket_endpoint):
    own = {
        "since": "all",
        "keep_raw": "true",
        "kafka_max_record_bytes": "500000",
        "follow_urls": "true",
        "link_allowed_networks": "127.0.0.1/32",
        "license_db_source": BUCKET,
        "license_db_endpoint": bucket_endpoint,
    }
    return nuget.environ() | {f"LICENSESTREAM_{name.upper()}": value for name, value in own.items()}


def answers(cli, wanted=None):
    """What the commands print of the stored data."""
    commands = {
        "export": ["export"],
        "changes": ["changes", "--json"],
        "overrides": ["override", "list", "--json"],
        "imported": ["lookup", "--json", "--offline", *IMPORTED],
        "whole_export": ["export", "--ecosystem", "all"],
        "all_changes": ["changes", "--json", "--ecosystem", "all"],
        "decisions": ["override", "log", "--json"],
        "uses": ["who-uses", "--json", "--class", "proprietary"],
    }
    return {name: list(map(json.loads, cli(*commands[name]).stdout.splitlines())) for name in wanted or commands}
