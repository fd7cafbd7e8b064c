"""Which files are taken from a package, whether it is an archive or a folder."""

from collections.abc import Collection

from licensestream.licensing.notices.files import picked, stand_ins
from licensestream.licensing.paths import find_path
from licensestream.licensing.statements.files import is_named, licence_files
from licensestream.registries.nuget.contents import undeclared
from licensestream.schema.leaves import Declaration, Origin
from licensestream.schema.releases import Statement

BUNDLED = "node_modules"
"""An npm lock file lists the packages in there by themselves."""


def _with_origins(paths: Collection[str], own: Collection[str]) -> dict[str, Origin]:
    chosen = picked(paths, own) + ([] if own else stand_ins(paths))
    return {path: "declared_file" if path in own else "package_file" for path in chosen}


def of_release(statement: Statement, paths: Collection[str], others: Collection[str] = ()) -> dict[str, Origin]:
    """`others` are a wheel's files outside its .dist-info."""
    if statement.ecosystem == "npm":
        paths = [path for path in paths if BUNDLED not in path.split("/")]
    own = {file.path for file in licence_files(statement, paths)}
    listed = (path for named in statement.files for path in paths if is_named(path, named))
    extra: dict[str, Origin] = dict.fromkeys(
        (*listed, *picked(others), *([] if own else stand_ins(others))), "package_file"
    )
    return extra | _with_origins(paths, own)


def of_nuget(declaration: Declaration, paths: Collection[str]) -> dict[str, Origin]:
    named = find_path(declaration.license_file, paths) if declaration.license_file else None
    return _with_origins(paths, {*undeclared(declaration, paths), *filter(None, [named])})
