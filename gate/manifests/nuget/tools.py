"""What a build runs and does not ship: tool manifests, the SDKs of global.json, and scripts."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs

from pydantic import Field

from licensestream.gate.manifests.dependencies import nuget
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents
from licensestream.schema.record import Model

_SCRIPT_REFERENCE = re.compile(
    r'^[ \t]*+#(?:r|load)[ \t]++@?"++[ \t]*+nuget:([^"\r\n]*+)', re.IGNORECASE | re.MULTILINE
)
_CAKE_REFERENCE = re.compile(
    r'^[ \t]*+#(?:addin|tool|module|load|l)[ \t]++"?(?:(?:nuget|dotnet):[^?\s]*+\?([^"\s]*+)|([\w.-]++)"?[ \t\r]*+$)',
    re.IGNORECASE | re.MULTILINE,
)


class _Tool(Model):
    version: str | None = None


class _Tools(Model):
    tools: dict[str, _Tool]


class _Global(Model):
    sdks: dict[str, str] = Field(default_factory=dict, alias="msbuild-sdks")


def _for_development(name: str, version: str | None) -> Node:
    return Node(nuget(name, version), direct=True, scope="development")


def read_tools(document: dict[str, Any]) -> Contents:
    tools = _Tools.model_validate(document).tools
    return Contents("dotnet-tools", [_for_development(name, tool.version) for name, tool in tools.items()])


def sdks_in(document: object) -> dict[str, str]:
    return _Global.model_validate(document).sdks


def read_global(document: dict[str, Any]) -> Contents:
    return Contents("global.json", [_for_development(*pair) for pair in sdks_in(document).items()])


def script_packages(text: str) -> Iterator[Node]:
    """Of C# and F# scripts, and of Cake's. A script may be the product, and a build script is not."""
    for found in _SCRIPT_REFERENCE.finditer(text):
        name, _, version = found[1][:500].partition(",")
        version = re.sub(r"(?i)^\s*version\s*=|,\s*\w+\s*=.*", "", version)
        yield Node(nuget(re.sub(r"(?i)^\s*include\s*=", "", name), version), direct=True)
    for found in _CAKE_REFERENCE.finditer(text):
        if found[1]:
            query = {key.lower(): values[0] for key, values in parse_qs(found[1]).items()}
            yield _for_development(query.get("package", ""), query.get("version"))
        elif not found[0].lstrip().lower().startswith("#l"):
            yield _for_development(found[2], "")


def read_script(text: str) -> Contents:
    return Contents("script", script_packages(text), transitive=False)
