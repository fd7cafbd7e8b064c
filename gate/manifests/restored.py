"""The files in which NuGet and the SDK record the versions that they chose."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal
from xml.etree.ElementTree import Element

from pydantic import BeforeValidator, Field

from licensestream.gate.manifests.manifest import Contents, Dependency, left_out, nuget, unresolved
from licensestream.gate.manifests.syntax import attribute, tag
from licensestream.schema.record import Model

_ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class _Locked(Model):
    type: Annotated[str | None, _ANY_CASE] = None
    """Whatever is not marked as a project is checked."""
    resolved: str | None = None


class _LockFile(Model):
    dependencies: dict[str, dict[str, _Locked]]


def read_lock(document: dict[str, Any]) -> Contents:
    targets = _LockFile.model_validate(document).dependencies.values()
    entries = (pair for target in targets for pair in target.items())
    return Contents(
        "packages.lock.json", [nuget(name, entry.resolved) for name, entry in entries if entry.type != "project"]
    )


class _Library(Model):
    type: Annotated[
        Literal["package", "runtimepack", "project", "externalproject", "reference", "referenceassembly"], _ANY_CASE
    ]


class _Message(Model):
    level: Annotated[str, _ANY_CASE] = "error"
    text: str = Field("", alias="message")
    about: str = Field("", alias="libraryId")


class _Libraries(Model):
    libraries: dict[str, _Library]
    targets: dict[str, dict[str, Any]]
    logs: tuple[_Message, ...] = ()


def read_libraries(document: dict[str, Any]) -> Contents:
    """project.assets.json and .deps.json, which share a layout."""
    file = _Libraries.model_validate(document)
    undescribed = {key: "package" for target in file.targets.values() for key in target}
    types = undescribed | {key: library.type for key, library in file.libraries.items()}
    found = [
        nuget(*key.removeprefix("runtimepack.").partition("/")[::2])
        for key, kind in types.items()
        if kind in ("package", "runtimepack")
    ]
    # A failed restore still writes the file, without the packages that it could not find.
    found += [
        unresolved(log.about or "restore", "", f"restore failed: {log.text}")
        for log in file.logs
        if log.level == "error"
    ]
    loose = left_out("being loose assemblies", (key for key, kind in types.items() if kind == "reference"))
    return Contents("deps.json" if "runtimeTarget" in document else "project.assets.json", found, notes=loose)


class _Listed(Model):
    id: str
    resolvedVersion: str | None = None


class _Framework(Model):
    topLevelPackages: tuple[_Listed, ...] = ()
    transitivePackages: tuple[_Listed, ...] = ()


class _Project(Model):
    path: str = ""
    frameworks: tuple[_Framework, ...] | None = None


class _Problem(Model):
    project: str = "dotnet list package"
    level: Annotated[str, _ANY_CASE] = "error"
    text: str = ""


class _Listing(Model):
    parameters: Annotated[str, _ANY_CASE] = ""
    projects: tuple[_Project, ...] = ()
    problems: tuple[_Problem, ...] = ()

    def dependencies(self) -> Iterator[Dependency]:
        errors = {problem.project: problem.text for problem in self.problems if problem.level == "error"}
        for project in self.projects:
            if project.frameworks is None:
                errors.setdefault(project.path, "restore the project first")
            for framework in project.frameworks or ():
                for package in framework.topLevelPackages + framework.transitivePackages:
                    yield nuget(package.id, package.resolvedVersion)
        yield from (unresolved(project, "", f"its packages are not listed: {text}") for project, text in errors.items())


def read_listing(document: dict[str, Any]) -> Contents:
    listing = _Listing.model_validate(document)
    for option in ("--outdated", "--deprecated", "--vulnerable"):
        if option in listing.parameters:
            raise ValueError(f"it was made with {option}, so it lists only some packages; make it without that option")
    return Contents(
        "dotnet-list",
        listing.dependencies(),
        transitive="--include-transitive" in listing.parameters,
        notes=[problem.text for problem in listing.problems if problem.level != "error"],
    )


def read_packages_config(root: Element) -> Contents:
    entries = (entry for entry in root.iter() if tag(entry) == "package")
    return Contents("packages.config", [nuget(attribute(e, "id"), attribute(e, "version")) for e in entries])
