"""The line of a manifest at which a package stands."""

import re
from collections import defaultdict
from collections.abc import Iterable

from licensestream.gate.manifests.manifest import Format, Manifest
from licensestream.schema.identity.ecosystems import MAVEN, NPM, NUGET, PYPI, Ecosystem
from licensestream.schema.identity.nuget import fold

_NPM_NAME = r"((?:@[\w.-]++/)?[\w.-]++)"
_WORDS = {NPM: _NPM_NAME, MAVEN: r"(?<![\w.-])([\w.-]++:[\w.-]++)"}
_TOML_NAME = r'^name\s*+=\s*+"([\w.-]++)"'
_REQUIREMENT = r"""(?:^\s*+|["'])([\w.-]++)["']?\s*+(?:[\[(<>=!~;@]|$|(?<=["']),?\s*+$)"""
_DECLARATIONS: dict[Format, str] = {
    "package-lock.json": rf'(?:"|node_modules/){_NPM_NAME}":\s*+\{{|"name":\s*+"{_NPM_NAME}"',
    "yarn.lock": rf'^"?{_NPM_NAME}@|^"[^"]*?@npm:{_NPM_NAME}@',
    "pnpm-lock.yaml": rf"""^  ['"]?/?{_NPM_NAME}[@/]""",
    "bun.lock": rf'\["{_NPM_NAME}@',
    "package.json": rf'"{_NPM_NAME}"\s*+:\s*+"(?:[\^~<>=*\d"]|[\w+]++[:/]|latest")|npm:{_NPM_NAME}@',
    "Pipfile.lock": r'"([\w.-]++)":\s*+\{',
    "pom.xml": r"<artifactId>\s*+([\w.-]++)",
    "maven-output": r"(?<![(\w.-])([\w.-]++:[\w.-]++):",
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"), _TOML_NAME),
    **dict.fromkeys(
        ("requirements", "constraints", "pyproject.toml", "Pipfile", "setup.py", "setup.cfg"), _REQUIREMENT
    ),
}
_DECLARES = re.compile(r'":\s*\{|\b(?:include|id)\s*=|pkg:', re.IGNORECASE)
"""In NuGet's files and in SBOMs, where any name on such a line counts."""
_ENTRY_LINES = 3
"""Within which an entry gives its version."""


def _word(name: str, format: Format, ecosystem: Ecosystem | None) -> str:
    if ecosystem in (None, NUGET) or format == "pom.xml":
        return fold(name).rpartition("/")[2]
    return ecosystem.fold(name) if ecosystem else name


class _Index:
    def __init__(self, manifest: Manifest, names: Iterable[str]) -> None:
        format, ecosystem = manifest.format, manifest.ecosystem
        wanted = {_word(name, format, ecosystem) for name in names}
        self.lines = re.split(r"\r\n?|\n", manifest.text)
        self.declared: dict[str, list[int]] = defaultdict(list)
        self.mentioned: dict[str, int] = {}
        words = re.compile(_WORDS.get(ecosystem or NUGET, r"[\w.-]+") if format != "pom.xml" else r"[\w.-]+")
        declaration = re.compile(_DECLARATIONS[format]) if format in _DECLARATIONS else None
        for number, line in enumerate(self.lines, 1):
            if here := wanted.intersection(_word(one, format, ecosystem) for one in words.findall(line)):
                declared = here if ecosystem not in (NPM, PYPI, MAVEN) and _DECLARES.search(line) else set()
                for found in declaration.finditer(line) if declaration else ():
                    declared.add(_word(found[found.lastindex or 0], format, ecosystem))
                for word in here:
                    self.mentioned.setdefault(word, number)
                    self.declared[word] += [number] if word in declared else []


class Lines:
    """Where each name is declared, or else first mentioned. A lock file also names it under what depends on it."""

    def __init__(self, names: set[str]) -> None:
        self._names = names
        self._found: dict[str, _Index] = {}

    def of(self, manifest: Manifest, name: str, version: str | None = None) -> int | None:
        if manifest.path not in self._found:
            self._found[manifest.path] = _Index(manifest, self._names)
        index, word = self._found[manifest.path], _word(name, manifest.format, manifest.ecosystem)
        declared = index.declared.get(word, [])
        if version and manifest.lock and declared[1:]:
            has_version = re.compile(rf"(?<![\w.^~]){re.escape(version)}(?![\w.-])").search
            for reach in (1, _ENTRY_LINES):
                for number in declared:
                    if any(map(has_version, index.lines[number - 1 : number - 1 + reach])):
                        return number
        return declared[0] if declared else index.mentioned.get(word)
