"""MSBuild's first pass: properties and imports, in document order."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from licensestream.gate.manifests.dependencies import Unresolved, is_known, unresolved_file
from licensestream.gate.manifests.msbuild.conditions import holds
from licensestream.gate.manifests.msbuild.documents import (
    Assignment,
    Block,
    Import,
    Items,
    OpenItem,
    Sdk,
    Step,
)
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.msbuild.functions import Functions
from licensestream.gate.manifests.msbuild.properties import Properties, Values
from licensestream.registries.syntax import MAX_DEPTH

# MSBuild's own files, and those inside packages. A restore takes no reference from either.
_NOT_THE_USERS = re.compile(
    r"\$\((MSBuild(\w*Tools|Bin|\w*Extensions|SDKs)Path\w*|VSToolsPath|VCTargetsPath|VsInstallRoot|UserRootDir|Pkg\w+"
    r"|NuGetPackageRoot|NuGet_Packages|NetCoreRoot|LocalAppData|MSBuildProgramFiles32|(FSharp|Wix\w*)TargetsPath)\)"
    r"|(^|[\\/)])packages[\\/][\w.-]+[.\\/]\d+\.\d+[\w.-]*[\\/](build\w*|tools)[\\/]|[\\/]\.nuget[\\/]nuget\.targets$"
    r"|(^|\)[\\/]?)Microsoft\.(Common|CSharp|VisualBasic|FSharp|Cpp|Data\.Tools|WebApplication)[\w.]*$",
    re.IGNORECASE,
)
_PAKET = re.compile(r"paket(\.restore)?\.targets", re.IGNORECASE)
_GUARD = re.compile(r"exists\s*\(", re.IGNORECASE)
_SIDED_HOOKS = (
    "{}targetframeworkinferencetargets",
    "custom{}microsoftcommontargets",
    "custom{}microsoftcommoncrosstargetingtargets",
    "custom{}microsoftcsharptargets",
    "custom{}microsoftvisualbasictargets",
    "custom{}fsharptargets",
)
_TARGET_HOOKS = (
    "beforemicrosoftnetsdktargets",
    "languagetargets",
    *(hook.format(side) for side in ("before", "after") for hook in _SIDED_HOOKS),
)
_CENTRAL_SDK = "microsoft.build.centralpackageversions"


class Context(NamedTuple):
    """Where a step stands."""

    file: Path | None
    reserved: Values
    conditional: bool = False
    for_tests: bool = False
    """Under a condition that only a test project meets."""

    @property
    def rarity(self) -> int:
        return self.conditional + self.for_tests


def _reserved(prefix: str, file: Path) -> dict[str, list[str]]:
    parts = {"name": file.stem, "extension": file.suffix, "fullpath": file.as_posix()}
    return {prefix + key: [value] for key, value in parts.items()}


@lru_cache(maxsize=256)
def _context(file: Path | None) -> Context:
    if not file:
        return Context(None, {})
    own = {"msbuildthisfile": [file.name], "msbuildthisfiledirectory": [f"{file.parent.as_posix().rstrip('/')}/"]}
    return Context(file, own | _reserved("msbuildthisfile", file))


class Evaluation:
    """With no path, the disk is never touched."""

    def __init__(self, steps: list[Step], path: Path | None, files: Files | None) -> None:
        self.path, self.files = path, files if path else None
        self.properties = Properties(Functions(self.files, path.parent if path else Path()))
        self.items: list[tuple[Items | OpenItem, Context]] = []
        self.sdks: list[Sdk] = []
        self.imports: dict[Path, Context] = {}
        self.conditions: set[str] = set()
        """Those that were not decided."""
        self.missing: list[Unresolved] = []
        self.doubts: list[Unresolved] = []
        self.uses_paket = False
        self._own = self._entered = _context(path)
        if path and files:
            self._reserve(path, files)
        self._parts = {"sdk.props": self._import_props, "sdk.targets": self._import_targets}
        """Those that are still to come."""
        if not any(isinstance(step, Sdk) and step.part == "sdk.props" for step in steps):
            self._parts.pop("sdk.props")()
        self._run(steps, self._own, 0)
        while self._parts:
            self._parts.pop(min(self._parts))()

    def _import_props(self) -> None:
        self._import_implicit("directorybuildprops", "Directory.Build.props")
        self._import_implicit("directorypackagesprops", "Directory.Packages.props")
        self._import_named("custombeforemicrosoftcommonprops", "customaftermicrosoftcommonprops")

    def _import_targets(self) -> None:
        self._import_named(*_TARGET_HOOKS)
        if self.path and self.files and (user := self.files.file(self.path.parent, f"{self.path.name}.user")):
            self._load(user, self._own._replace(conditional=True), 0)
        self._import_implicit("directorybuildtargets", "Directory.Build.targets")
        self._import_named("aftermicrosoftnetsdktargets")
        if any(sdk.name.lower() == _CENTRAL_SDK for sdk in self.sdks):
            self._import_nearest("centralpackagesfile", "Packages.props", self._own)

    def _reserve(self, path: Path, files: Files) -> None:
        own = {"msbuildprojectfile": [path.name], "msbuildprojectdirectory": [path.parent.as_posix()]}
        self.properties.reserve(own | _reserved("msbuildproject", path) | dict(self._own.reserved))
        if path.suffix.lower() == ".cs":  # The SDK makes up a project for it, whose name differs between releases.
            made_up = {"name": [path.stem, path.name], "file": [f"{path.stem}.csproj", f"{path.name}.csproj"]}
            self.properties.reserve({f"msbuildproject{key}": one for key, one in made_up.items()})
            self.properties.reserve({"msbuildprojectextension": [".csproj"]})
        self.properties.give(files.given_properties(path.parent))
        self.properties.set_all({"projectdir": self._own.reserved["msbuildthisfiledirectory"]})
        if solution := files.solution_folder(path.parent):
            self.properties.set_all({"solutiondir": [f"{solution.as_posix()}/"]})

    def enter(self, context: Context) -> None:
        """Makes `$(MSBuildThisFileDirectory)` and its like those of the context's file."""
        if context.file and context.file is not self._entered.file:
            self.properties.reserve(context.reserved)
            self.properties.functions.this_folder = context.file.parent
            self._entered = context

    def within(self, context: Context, condition: str | None) -> Context | None:
        """None if no build meets the condition. Only what no build can change decides that."""
        if condition == "":
            return context
        if condition is None:
            return context._replace(conditional=True)
        if (truth := self._holds(condition, {})) is not None:
            return context if truth else None
        self.conditions.add(condition)
        for_tests = "istestproject" in condition.lower() and all(
            self._holds(condition, {"istestproject": [value]}) is False for value in ("", "false")
        )
        return context._replace(conditional=True, for_tests=context.for_tests or for_tests)

    def _holds(self, condition: str, assumed: Values) -> bool | None:
        def value(text: str) -> str | None:
            if "directory" in text.lower() or "path" in text.lower():  # The build may run in another place.
                return None
            [found, *others] = self.properties.expand(text, {**self.properties.reserved, **assumed})
            return found if is_known(found) and not others else None

        def exists(text: str) -> bool:
            return all(one and self._find(one) for one in self.properties.expand(text))

        return holds(condition, value, exists)

    def _find(self, written: str) -> list[Path]:
        return self.files.find(self.properties.functions.this_folder, written) if self.files else []

    def _run(self, steps: list[Step], context: Context, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ValueError(f"its imports are nested more than {MAX_DEPTH} levels deep")
        for step in steps:
            self.enter(context)
            if isinstance(step, dict):
                if not context.conditional:
                    self.properties.set_all(step)
                for name, [text] in step.items() if context.conditional else ():
                    self.properties.assign(name, text, conditional=True)
            elif isinstance(step, Items | OpenItem):
                self.items.append((step, context))
            elif isinstance(step, Sdk):
                version = self.properties.expand(step.version)
                self.sdks += [Sdk(name, one) for name in self.properties.expand(step.name) for one in version]
                if context is self._own and step.part in self._parts:
                    self._parts.pop(step.part)()
            elif inner := self.within(context, step.condition):
                if isinstance(step, Assignment):
                    condition = "" if inner is context else step.condition
                    self.properties.assign(step.name, step.text, condition, conditional=context.conditional)
                elif isinstance(step, Block):
                    self._run(step.steps, inner, depth + 1)
                else:
                    self._import(step, inner, depth + 1)

    def _load(self, file: Path, outer: Context, depth: int) -> None:
        assert self.files and self.path
        # MSBuild imports a file once, and an earlier import may have been under a condition that does not hold.
        earlier = self.imports.get(real := self.files.real(file))
        if (not earlier or outer.rarity < earlier.rarity) and real != self.files.real(self.path):
            self.imports[real] = outer
            context = _context(file)._replace(conditional=outer.conditional, for_tests=outer.for_tests)
            self._run(self.files.steps(file), context, depth)

    def _import(self, step: Import, context: Context, depth: int) -> None:
        if _PAKET.search(step.project):
            self.uses_paket = True
            return
        choices = self.properties.expand(step.project)
        inner = context._replace(conditional=True) if choices[1:] else context
        for target in (part.strip() for choice in choices for part in choice.split(";") if part.strip() or not choice):
            self.enter(context)
            if _NOT_THE_USERS.search(target[-1000:]):
                continue
            found = self._find(target) if target and is_known(target) else []
            for file in found:
                self._load(file, inner, depth)
            if not found:
                self._report(step, target, inner)

    def _report(self, step: Import, target: str, context: Context) -> None:
        name = step.project or "(no name)"
        if not self.files:
            self.doubts.append(
                unresolved_file(name, "it is imported, and only the project was given; check its folder")
            )
        elif not is_known(target):
            self.doubts.append(unresolved_file(name, "it is imported, and a variable in its path has no known value"))
        elif "*" in target or "?" in target or _GUARD.search(step.condition) or (step.condition and not target):
            return  # The project expects that it may be absent.
        else:
            entry = unresolved_file(name, "it is imported, and there is no such file")
            (self.doubts if context.conditional else self.missing).append(entry)

    def _import_named(self, *names: str) -> None:
        """MSBuild imports the files that these properties name, where they exist."""
        for name in names:
            if self.properties.of(name):
                context = self._own._replace(conditional=not self.properties.is_certain(name))
                self._import(Import(f"$({name})", "Exists()"), context, 0)

    def _import_implicit(self, name: str, file: str) -> None:
        self._import_named(f"custombefore{name}")
        if not self.properties.is_surely(f"import{name}", "false"):
            context = self._own._replace(conditional=self.properties.may_be(f"import{name}", "false"))
            self._import_nearest(f"{name}path", file, context)
        self._import_named(f"customafter{name}")

    def _import_nearest(self, variable: str, name: str, context: Context) -> None:
        """The file that the property names, or else the nearest of that name."""
        named = bool(self.properties.of(variable))
        if self.files and self.path and not self.properties.is_certain(variable):
            folders = (self.path.parent, self.files.real(self.path.parent))
            for number, file in enumerate(self.files.above(folder, name) for folder in folders):
                if file:
                    self._load(file, context._replace(conditional=context.conditional or named or number > 0), 0)
        if named:
            conditional = context.conditional or not self.properties.is_certain(variable)
            self._import(Import(f"$({variable})", ""), context._replace(conditional=conditional), 0)
