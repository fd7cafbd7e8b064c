"""npm's names, versions and requests, and the addresses that lock files give its packages."""

import re
from functools import lru_cache
from urllib.parse import unquote

from licensestream.gate.manifests.dependencies import (
    NOT_HELD,
    RANGE,
    Dependency,
    Package,
    outside,
    unresolved,
    without_secrets,
)
from licensestream.gate.manifests.graph import Node
from licensestream.schema.identity.ecosystems import NPM

_PART = r"(?!\.\.?(?:/|$))[A-Za-z0-9_.~!*'()-]{1,214}"
_NAME = re.compile(rf"(?:@{_PART}/)?{_PART}")
_VERSION = re.compile(r"[=v ]{0,3}([0-9]{1,20}\.[0-9]{1,20}\.[0-9]{1,20}(?:[-+][0-9A-Za-z.+-]{1,200})?)")
_PLACE = re.compile(r"[:/\\]|^\.|\.(?:tgz|tar|tar\.gz)$")
_ADDRESS = re.compile(r"(https?://[^/]++)(/.*)", re.IGNORECASE)
_AFTER_NAME = re.compile(r"(?:-|download)/(?:[^/]++/){0,2}([^/]+)\.tgz|([^/]++)/[0-9a-f]{32,}")
_AFTER_OPERATOR = re.compile(r"(?<=[<>=~^]) ?v?")
_MAX_RANGE_LENGTH = 500
_MOST_PATCHES = 10


def split(descriptor: str) -> tuple[str, str]:
    """`name@rest`, where the name may begin with `@`."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[:1] + name, rest


def unpatched(descriptor: str) -> str:
    """A patch of Yarn's leaves a package under its licence."""
    for _ in range(_MOST_PATCHES):
        if (reference := split(descriptor)[1]).startswith("patch:"):
            descriptor = unquote(reference.removeprefix("patch:").partition("#")[0])
    return descriptor


def real(name: str, request: str) -> tuple[str, str]:
    """The package and the request that an alias stands for."""
    if (request := request.strip()).startswith("patch:"):
        name, request = split(unpatched(f"{name or '-'}@{request}"))
    if request.startswith("jsr:"):  # JSR serves npm's protocol, under names of this form.
        other, rest = split(request[4:]) if request[4:].startswith("@") else (name, request[4:])
        return f"@jsr/{other.lstrip('@').replace('/', '__')}", rest
    if not request.startswith("npm:"):
        return name, request
    other, rest = split(request[4:])
    is_alias = (
        rest or other.startswith("@") or (_NAME.fullmatch(other) and not re.match(r"v?\d|[*~]|x\b|latest$", other))
    )
    return (other, rest) if is_alias else (name, request[4:])


def is_place(request: str) -> bool:
    """Whether it names git, an address or a path. `user/repository` is GitHub's."""
    request = real("", request)[1]
    return bool(_PLACE.search(request)) and not request.startswith("catalog:")


def entry_of(name: str, request: str) -> Dependency:
    name, request = real(name, request)
    if is_place(request):
        return outside(name, request, NPM)
    if not _NAME.fullmatch(name):
        return unresolved(name, request, "this is not an npm package's name", NPM)
    if exact := _VERSION.fullmatch(request):
        return Package(NPM, name, exact[1])
    return unresolved(name, request, RANGE if request else "no version is given", NPM)


def _tokens(version: str) -> list[str]:
    """Old versions have leading zeros in their file's name."""
    return [one.lstrip("0") for one in re.findall(r"\d+|[a-z]+", version.lower().partition("+")[0].lstrip("v"))]


def registry_of(package: Package, address: str) -> str | None:
    """The registry under which this is that very version's file. None if it is not."""
    address = unquote(without_secrets(address.partition("#")[0]))
    stem = f"{package.name.rpartition('/')[2]}-"

    def is_version(text: str) -> bool:
        return _tokens(text.removeprefix(stem)) == _tokens(package.version)

    file = address.rpartition("/")[2]
    if not (parts := _ADDRESS.fullmatch(address)):  # Below the configured registry, or in Yarn's offline mirror.
        is_relative = address.lstrip("/") in (file, f"{package.name}/-/{file}")
        return "" if is_relative and file.startswith(stem) and is_version(file.removesuffix(".tgz")) else None
    host, path = parts.groups()
    if "/../" in path or "\\" in path:
        return None
    for found in re.finditer(f"(?=/{re.escape(package.name)}/)", path):
        before, rest = path[: found.start()], _AFTER_NAME.fullmatch(path[found.start() + len(package.name) + 2 :])
        if rest and is_version(rest[1] or rest[2]) and not before.rpartition("/")[2].startswith("@"):
            return host + (before if rest[1] else before.removesuffix("/download"))
    # Some registries keep their files under names of their own. The usual layout with another name is another package.
    is_own = "/-/" not in path and file.endswith(".tgz") and is_version(file.removesuffix(".tgz"))
    return host + path.rpartition("/")[0] if is_own else None


def locked(name: str, version: str, address: str = "", digest: str = "") -> Node:
    """Its scope follows from what needs it."""
    entry, remote = entry_of(name, version), None
    if address and isinstance(entry, Package) and (remote := registry_of(entry, address)) is None:
        entry = outside(entry.name, address, NPM)
    return Node(entry, direct=False, scope=None, digest=digest, remote=remote or "")


def missing(name: str, request: str) -> Node:
    return Node(unresolved(name, request, NOT_HELD, NPM), direct=False, scope=None)


def take_from_place(node: Node, request: str) -> None:
    """A tarball that a project names is not the registry's, however much its address looks so."""
    if isinstance(node.dependency, Package) and is_place(request) and not request.startswith("workspace:"):
        node.dependency, node.remote = outside(node.dependency.name, request, NPM), ""


@lru_cache(maxsize=2**14)
def admits(request: str, version: str) -> bool:
    """A tag, such as `latest`, may have stood for any version."""
    from semantic_version import NpmSpec, Version

    if (request := real("", request)[1]) in ("", "*", version):
        return True
    if is_place(request) or len(request) > _MAX_RANGE_LENGTH:
        return False
    try:
        return Version(version) in NpmSpec(_AFTER_OPERATOR.sub("", " ".join(request.replace("~>", "~").split())))
    except (ValueError, AttributeError):  # The library raises the second for some ranges with a hyphen.
        return not _VERSION.fullmatch(request)
