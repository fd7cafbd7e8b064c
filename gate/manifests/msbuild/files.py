"""The files that many projects share, each read once."""

import re
from pathlib import Path
from urllib.parse import unquote

from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.msbuild.documents import Step, steps_of
from licensestream.gate.manifests.nuget.tools import sdks_in
from licensestream.registries.syntax import content_of, decode, parse_loose_json, parse_xml
from licensestream.schema.identity.nuget import fold
from licensestream.schema.record import explain

_SWITCH = re.compile(r'(?im)(?:^|\s)(?:--?|/)p(?:roperty)?:((?:"[^"\r\n]*+"|\S)++)')
_PROPERTY = re.compile(r'(?:^|[;,])"?([\w-]++)=("[^"]*+"|[^;,"]*+)')


class Files(Disk):
    def __init__(self) -> None:
        super().__init__()
        self._steps: dict[Path, list[Step]] = {}
        self._sdks: dict[Path, dict[str, str]] = {}
        self._given: dict[Path, dict[str, list[str]]] = {}
        self._solutions: dict[Path, Path | None] = {}

    def steps(self, file: Path) -> list[Step]:
        if file not in self._steps:
            try:
                self._steps[file] = steps_of(parse_xml(decode(content_of(file)).lstrip()))
            except ValueError as error:
                raise ValueError(f"it imports {file}, and {error}") from None
        return self._steps[file]

    def sdk_versions(self, folder: Path) -> dict[str, str]:
        """By folded name, from the nearest global.json."""
        if (file := self.above(folder, "global.json") or self.above(self.real(folder), "global.json")) is None:
            return {}
        if file not in self._sdks:
            try:
                listed = sdks_in(parse_loose_json(decode(content_of(file)).strip() or "{}"))
            except ValueError as error:
                raise ValueError(f"its SDKs come from {file}, and {explain(error)}") from None
            self._sdks[file] = {fold(name): version for name, version in listed.items()}
        return self._sdks[file]

    def given_properties(self, folder: Path) -> dict[str, list[str]]:
        """Those that the nearest Directory.Build.rsp adds to the command line."""
        if (file := self.above(folder, "Directory.Build.rsp")) is None:
            return {}
        if file not in self._given:
            text = re.sub(r"(?m)^[ \t]*#.*", "", decode(content_of(file)))
            text = re.sub("(?i)%MSBuildThisFileDirectory%", lambda _: f"{file.parent.as_posix()}/", text)
            pairs = (pair for switch in _SWITCH.findall(text) for pair in _PROPERTY.findall(switch))
            self._given[file] = {name.lower(): [unquote(value.strip('"'))] for name, value in pairs if value.strip('"')}
        return self._given[file]

    def solution_folder(self, folder: Path) -> Path | None:
        """The nearest that holds a solution, which is what `$(SolutionDir)` usually is."""
        if folder not in self._solutions:
            if any(name.endswith((".sln", ".slnx")) for name in self.listing(folder)):
                self._solutions[folder] = folder
            else:
                self._solutions[folder] = None if folder.parent == folder else self.solution_folder(folder.parent)
        return self._solutions[folder]
