"""Tells the files of npm, Python and Maven apart: by their usual names, or else by their content."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from licensestream.gate.manifests.manifest import Format
from licensestream.registries.syntax import MAX_BYTES, content_of, decode

_NAMES: dict[Format, str] = {
    "package-lock.json": r"package-lock\.json|npm-shrinkwrap\.json",
    "yarn.lock": r"yarn\.lock",
    "pnpm-lock.yaml": r"pnpm-lock(\.[\w.-]+)?\.yaml",
    "bun.lock": r"bun\.lock",
    "package.json": r"package\.json",
    "requirements": r"[\w.-]*(requirements|constraints)[\w.-]*\.(txt|in|pip|lock)|requirement\.txt"
    r"|([\w-]+[_.-])?reqs([_.-][\w-]+)?\.txt",
    "uv.lock": r"uv\.lock|.+\.py\.lock",
    "poetry.lock": r"poetry\.lock",
    "pdm.lock": r"pdm(\.[\w-]+)?\.lock",
    "Pipfile.lock": r"pipfile\.lock",
    "pylock.toml": r"pylock(\.[^.]+)?\.toml",
    "pyproject.toml": r"pyproject\.toml",
    "Pipfile": r"pipfile",
    "setup.py": r"setup\.py",
    "setup.cfg": r"setup\.cfg",
    "gradle.lockfile": r"[\w.-]*gradle\.lockfile",
    "build.gradle": r"(?!(settings|init)\.gradle).+\.gradle(\.kts)?",
    "pom.xml": r"pom\.xml",
}
_FORMATS = list(_NAMES)
_NAME = re.compile("|".join(f"(?P<_{place}>{one})" for place, one in enumerate(_NAMES.values())), re.IGNORECASE)
_IN_FOLDER: dict[tuple[str, str], Format] = {
    ("requirements", ".txt"): "requirements",
    ("requirements", ".in"): "requirements",
    ("requirements", ".pip"): "requirements",
    ("dependency-locks", ".lockfile"): "gradle.lockfile",
}
_MAVEN_OUTPUT_NAME = re.compile(r"(?=.*(dep|tree|mvn|maven)).*\.(txt|log|out|tree|list)", re.IGNORECASE)
_COLOUR = r"(?:\x1b\[[\d;]*+m)*+"
_MAVEN_OUTPUT = (
    rf"(?:[+\\]-|[├└]─) {_COLOUR}[\w.-]++:[\w.-]++:[\w.-]++:[\w.+-]++:\w|The following files have been resolved:"
    r"|dependency(?:-plugin)?:[\w.-]++:(?:tree|list)\b"
    r"|^[ \t]*+(?:[\w.+-]++:){4,5}(?:compile|runtime|test|provided)\b"
)
_SIGNS: dict[Format, str] = {
    "bun.lock": r'\A\{\s*+"lockfileVersion":\s*+\d++,\s*+(?:"configVersion":\s*+\d++,\s*+)?"workspaces"',
    "pnpm-lock.yaml": r"^lockfileVersion:",
    "yarn.lock": r'^# yarn lockfile v1|^__metadata:|^  resolved "',
    "pylock.toml": r"^created-by *+=|^\[\[packages\]\]",
    "poetry.lock": r"^content-hash *+=|^python-versions *+=",
    "pdm.lock": r"^(?:content_hash|lock_version) *+=",
    "uv.lock": r"^source *+= *+\{ *+(?:registry|editable|virtual) *+=",
    "pyproject.toml": r"^\[(?:project|tool\.poetry|dependency-groups)[\].]",
    "Pipfile": r"^\[(?:dev-)?packages\]",
    "gradle.lockfile": r"^# This is a Gradle generated file|^[\w.-]++:[\w.-]++:[^\s:=]++=\w",
    "maven-output": _MAVEN_OUTPUT,
    "requirements": r"^[A-Za-z0-9][\w.-]*+(?:\[[\w ,.-]*+\])? *+[=~>]= *+\d",
}


def by_name(file: PurePath) -> Format | None:
    if found := _NAME.fullmatch(file.name[-255:]):
        return _FORMATS[int((found.lastgroup or "")[1:])]
    return _IN_FOLDER.get((file.parent.name.lower(), file.suffix.lower()))


def may_be_maven_output(name: str) -> bool:
    """Maven gives it no name, so a search looks into the files that users would choose."""
    return bool(_MAVEN_OUTPUT_NAME.fullmatch(name))


def is_maven_output_file(file: Path) -> bool:
    is_named = may_be_maven_output(file.name) and not by_name(file) and file.is_file()
    return is_named and bool(re.search(_MAVEN_OUTPUT, decode(content_of(file)[:MAX_BYTES]), re.MULTILINE))


def by_text(text: str) -> Format | None:
    """For what is neither JSON nor XML."""
    lines = text.replace("\r", "\n")
    signs = list(_SIGNS.items())[:1] if text.startswith(("{", "<")) else _SIGNS.items()
    return next((format for format, sign in signs if re.search(sign, lines, re.MULTILINE)), None)


def by_document(document: Mapping[str, Any]) -> Format | None:
    if "lockfileVersion" in document:
        return "bun.lock" if "workspaces" in document else "package-lock.json"
    if isinstance(meta := document.get("_meta"), dict) and ("pipfile-spec" in meta or "default" in document):
        return "Pipfile.lock"
    sections = (document.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies"))
    requests = [one for section in sections if isinstance(section, dict) for one in section.values()]
    return "package.json" if requests and all(isinstance(one, str) for one in requests) else None
