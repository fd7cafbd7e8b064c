"""Verdicts and manifests for tests of the build gate."""

import io
import json
import subprocess
import zipfile
from pathlib import Path

from click.testing import CliRunner

from licensestream.cli.ask.check import check
from licensestream.gate.inventory import take_stock
from licensestream.gate.manifests.dependencies import Package
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.read import read_manifest
from licensestream.licensing.findings import from_expression
from licensestream.licensing.policy.decisions import spdx
from licensestream.schema.errors import Refused
from licensestream.schema.identity.nuget import nuget_purl
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.verdicts import Verdict
from tests.support.config import config

_PATTERN = '<package pattern="{}" />'


def verdict(expression, name="Acme.Grid", version="2.0.0", extra_flags=(), **fields):
    """As the classifier judges that expression. One that it cannot read, such as `?`, gives unknown."""
    finding = dict(from_expression(spdx(), expression))
    finding["flags"] += tuple(extra_flags)
    return Verdict(purl=nuget_purl(name, version), name=name, version=version, **finding | fields)


def lock_file(*packages):
    """From `Name@version` texts."""
    pairs = [package.split("@") for package in packages]
    targets = {f"net{n}": {name: {"type": "Direct", "resolved": version}} for n, (name, version) in enumerate(pairs)}
    return json.dumps({"version": 1, "dependencies": targets}, indent=2)


def write(folder, files):
    """Each file is text, bytes, or a value for JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def project(items="", properties="", more="", sdk=""):
    groups = f"<PropertyGroup>{properties}</PropertyGroup>\n<ItemGroup>\n{items}</ItemGroup>"
    return f'<Project Sdk="{sdk}">{groups}{more}</Project>'


def reference(package, more="", kind="PackageReference"):
    """From `Name@version`, or a name alone."""
    name, _, version = package.partition("@")
    return f'<{kind} Include="{name}" Version="{version}" {more}/>\n'


def assets(asked, graph, project_path="/src/App/App.csproj", output="/src/App/obj/", **framework):
    """A restore. `asked` has the direct requests by name, and `graph` each `Name/version` with what it needs."""
    return {
        "version": 3,
        "targets": {"net10.0": {key: {"type": "package", "dependencies": needs} for key, needs in graph.items()}},
        "libraries": {key: {"type": "package"} for key in graph},
        "projectFileDependencyGroups": {},
        "project": {
            "restore": {"projectPath": project_path, "outputPath": output},
            "frameworks": {"net10.0": {"dependencies": asked, **framework}},
        },
    }


def nuspec(name, declared):
    """`declared` is an expression, or the elements that stand for one."""
    terms = declared if "<" in declared else f'<license type="expression">{declared}</license>'
    return f'<package xmlns="urn:nuspec"><metadata><id>{name}</id>{terms}</metadata></package>'


def nupkg(name, declared, files=()):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in {f"{name}.nuspec": nuspec(name, declared), **dict(files)}.items():
            archive.writestr(path, text)
    return content.getvalue()


def nuget_config(sources, mapping=(), more=""):
    """Clears the sources above it. `mapping` has each source's patterns, with spaces between them."""
    added = "".join(f'<add key="{name}" value="{location}" />' for name, location in sources.items())
    mapped = "".join(
        f'<packageSource key="{name}">{"".join(map(_PATTERN.format, patterns.split()))}</packageSource>'
        for name, patterns in dict(mapping).items()
    )
    sections = f"<packageSources><clear />{added}</packageSources><packageSourceMapping>{mapped}</packageSourceMapping>"
    return f"<configuration>{sections}{more}</configuration>"


def surveyed(*paths, **options):
    """The entries at some paths: a package's by `Name@version`, and any other by its name."""
    entries = take_stock(Surveyor(**options).survey(map(Path, paths or ["."]))).entries.values()
    return {
        "@".join(one.dependency[1:]) if isinstance(one.dependency, Package) else f"?{one.dependency.name}": one
        for one in entries
    }


class Gate:
    """Runs `check --direct` in this process, in the working folder."""

    def __init__(self, nuget, home):
        self.variables = nuget.environ() | {"LICENSESTREAM_HOME": str(home), "LICENSESTREAM_DIRECT": "true"}

    def run(self, *arguments, command=check, **variables):
        given = config(self.variables | variables)
        return CliRunner().invoke(command, list(map(str, arguments)), obj=given, catch_exceptions=False)

    def __call__(self, *arguments, **variables):
        result = self.run(*arguments or ["."], "--json", **variables)
        report = json.loads(result.stdout)
        assert result.exit_code == (not report["passed"])
        return report

    def licences(self, *arguments, **variables):
        return {one["name"]: one["license"] for one in self(*arguments, **variables)["packages"]}


def scopes(*paths, **options):
    """The entries at some paths as one text, in order, with `-` before each that does not ship."""
    found = surveyed(*paths, **options)
    return " ".join("-" * (found[name].scope != "runtime") + name for name in sorted(found))


def survives_damage(name, text, start, length, patch):
    """A damaged file is read or refused in printable words, and never raises anything else."""
    start %= len(text)
    try:
        manifest = read_manifest(name, (text[:start] + patch + text[start + length :]).encode())
    except Refused as error:
        return str(error).isprintable()
    return all(parse_purl(one.purl) == one for one in manifest.packages)


def git(*arguments):
    settings = ["-c", "user.name=Tests", "-c", "user.email=tests@registry.example"]
    subprocess.run(["git", *settings, *arguments], check=True, capture_output=True)
