"""The output of `dotnet list package --format json`."""

from collections.abc import Iterator
from typing import Annotated, Any

from licensestream.gate.manifests.dependencies import Dependency, nuget, unresolved, without_secrets
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.manifest import Contents, Note
from licensestream.gate.manifests.nuget.targets import ANY_CASE
from licensestream.schema.record import Model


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
    level: Annotated[str, ANY_CASE] = "error"
    text: str = ""


class _Listing(Model):
    parameters: Annotated[str, ANY_CASE] = ""
    projects: tuple[_Project, ...] = ()
    problems: tuple[_Problem, ...] = ()

    def entries(self) -> Iterator[Node | Dependency]:
        errors = {problem.project: problem.text for problem in self.problems if problem.level == "error"}
        for project in self.projects:
            if project.frameworks is None:
                errors.setdefault(project.path, "restore the project first")
            for framework in project.frameworks or ():
                for direct, listed in ((True, framework.topLevelPackages), (False, framework.transitivePackages)):
                    yield from (Node(nuget(one.id, one.resolvedVersion), direct=direct) for one in listed)
        for path, text in errors.items():
            yield unresolved(path, "", f"its packages are not listed: {text}")._replace(is_file=True)


def read_listing(document: dict[str, Any]) -> Contents:
    listing = _Listing.model_validate(document)
    for option in ("--outdated", "--deprecated", "--vulnerable"):
        if option in listing.parameters:
            raise ValueError(f"it was made with {option}, so it lists only some packages; make it without that option")
    return Contents(
        "dotnet-list",
        listing.entries(),
        transitive="--include-transitive" in listing.parameters,
        notes=[Note(without_secrets(problem.text)) for problem in listing.problems if problem.level != "error"],
    )
