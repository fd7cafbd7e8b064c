"""What a project's properties say of its restore: where that is written, and where it takes packages from."""

from collections.abc import Iterator
from pathlib import Path

from licensestream.gate.manifests.dependencies import Unresolved, is_known, unresolved_file
from licensestream.gate.manifests.msbuild.files import Files
from licensestream.gate.manifests.msbuild.properties import Properties
from licensestream.registries.nuget.config import Overrides

_CONFIGS = ("restoreconfigfile", "restorerootconfigdirectory")
_FOLDERS = ("restorepackagespath", "restorefallbackfolders", "restoreadditionalprojectfallbackfolders")


def results_of(project: Path, properties: Properties, files: Files) -> Iterator[Path]:
    """Its assets and lock files."""
    folders = properties.of("msbuildprojectextensionspath") + properties.of("baseintermediateoutputpath")
    artifacts = properties.of("artifactspath")
    if properties.may_be("useartifactsoutput", "true"):
        props = files.above(project.parent, "Directory.Build.props")
        artifacts.append(((props or project).parent / "artifacts").as_posix())
    for name in properties.of("artifactsprojectname") or [project.stem]:
        folders += [f"{root}/obj/{name}" for root in artifacts]
    folders += ["obj"] * ("obj" in files.listing(project.parent))
    written = [f"{folder}/project.assets.json" for folder in folders] + properties.of("nugetlockfilepath")
    for one in filter(is_known, written):
        yield from files.find(project.parent, one)
    own = files.file(project.parent, f"packages.{project.stem.replace(' ', '_')}.lock.json")
    yield from filter(None, [own or files.file(project.parent, "packages.lock.json")])


def _listed(properties: Properties, *names: str) -> tuple[str, ...]:
    values = (one for name in names for value in properties.of(name) for one in value.split(";"))
    return tuple(dict.fromkeys(filter(None, map(str.strip, values))))


def overrides_of(properties: Properties) -> Overrides:
    replaces = properties.is_certain("restoresources")
    file, folder = (next(filter(is_known, _listed(properties, name)), "") for name in _CONFIGS)
    return Overrides(
        config_file=file,
        config_folder=folder,
        sources=_listed(properties, "restoresources") if replaces else (),
        more_sources=_listed(properties, "restoreadditionalprojectsources", *["restoresources"] * (not replaces)),
        package_folders=tuple(filter(is_known, _listed(properties, *_FOLDERS))),
    )


def unknown_configs(properties: Properties) -> list[Unresolved]:
    problem = "it says where packages come from, and a variable in its path has no known value"
    return [unresolved_file(one, problem) for one in _listed(properties, *_CONFIGS) if not is_known(one)]
