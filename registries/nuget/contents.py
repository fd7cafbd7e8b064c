"""What a package's own files say of its licence: its .nuspec, and which other files count."""

from collections.abc import Iterable

from licensestream.licensing.paths import is_root_licence, normalise_path
from licensestream.registries.syntax import attribute, children, decode, parse_xml
from licensestream.schema.identity.nuget import fold
from licensestream.schema.leaves import Declaration, Leaf
from licensestream.schema.timestamps import BEGINNING

MAX_ROOT_FILES = 32


def nuspec_among(paths: Iterable[str]) -> str:
    for path in paths:
        if path.lower().endswith(".nuspec") and "/" not in path:
            return path
    raise ValueError("it has no .nuspec")


def leaf_of(nuspec: bytes, name: str, version: str) -> Leaf:
    """As the catalog would describe the package. Raises ValueError."""
    groups = children(parse_xml(decode(nuspec).lstrip()), "metadata")

    def texts(key: str, kind: str = "") -> list[str]:
        found = (one for group in groups for one in children(group, key) if attribute(one, "type").lower() == kind)
        return [(one.text or "").strip() for one in found]

    if len(ids := texts("id")) != 1 or fold(ids[0]) != fold(name):
        raise ValueError("its .nuspec is of another package")
    expressions, files = texts("license", "expression"), texts("license", "file")
    if (
        len(expressions + files) != sum(len(children(group, "license")) for group in groups)
        or (expressions + files)[1:]
    ):
        raise ValueError("its .nuspec has a <license> that NuGet would refuse")
    declared = {"licenseExpression": expressions, "licenseFile": files, "licenseUrl": texts("licenseurl")}
    fields = {key: values[0] for key, values in declared.items() if values}
    return Leaf.model_validate(fields | {"id": ids[0], "version": version, "catalog:commitTimeStamp": BEGINNING})


def undeclared(declaration: Declaration, paths: Iterable[str]) -> list[str]:
    """The licence files at the root, but for the declared one."""
    declared = normalise_path(declaration.license_file or "")
    return sorted(
        {path for path in paths if is_root_licence(path, declaration.id) and normalise_path(path) != declared}
    )
