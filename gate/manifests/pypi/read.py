"""The reader for each of Python's formats."""

from collections.abc import Callable
from dataclasses import replace

from licensestream.gate.manifests.manifest import Contents, Format, Given


def read(format: Format, given: Given) -> Contents | None:
    """An environment and a project's files have no reader in common, so each loads its own."""
    if format == "site-packages":
        from licensestream.gate.manifests.pypi import installed

        assert given.path
        return installed.read_folder(given.path, given.disk)
    return _read_file(format, given)


def _read_file(format: Format, given: Given) -> Contents | None:
    from licensestream.gate.manifests.pypi import locks, projects, requirements, scripts

    readers: dict[Format, Callable[[Given], Contents | None]] = {
        "requirements": requirements.read_requirements,
        "constraints": requirements.read_constraints,
        "uv.lock": locks.read_uv,
        "poetry.lock": locks.read_poetry,
        "pdm.lock": locks.read_pdm,
        "Pipfile.lock": locks.read_pipfile_lock,
        "pylock.toml": locks.read_pylock,
        "pyproject.toml": projects.read_pyproject,
        "Pipfile": projects.read_pipfile,
        "setup.py": scripts.read_script,
        "setup.cfg": scripts.read_settings,
    }
    project_of = dict.fromkeys(projects.LOCKS, "pyproject.toml") | {"pipfile.lock": "Pipfile"}
    contents = readers[format](given)
    name = project_of.get(given.path.name.lower()) if given.path else None
    if contents and given.path and name and (project := given.disk.file(given.path.parent, name)):
        return replace(contents, leads_to=[(project, None)])
    return contents
