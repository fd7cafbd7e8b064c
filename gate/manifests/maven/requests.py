"""Maven's coordinates and scopes."""

import re

from licensestream.gate.manifests.dependencies import RANGE, Dependency, Package, unresolved
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.ecosystems import MAVEN

_PART = re.compile(r"(?!\.+$)[A-Za-z0-9_.+-]{1,200}")
_VERSION = re.compile(r"(?!\.+$)[A-Za-z0-9_.+~-]{1,200}")
_FLOATING = re.compile(r"[\[\](),]|\+$|^(LATEST|RELEASE|latest\.\w+)$")


def entry_of(group: str, artifact: str, version: str) -> Dependency:
    name = f"{group}/{artifact}"
    if "$" in name + version:
        return unresolved(name, version, "a variable has no known value", MAVEN)
    if not (_PART.fullmatch(group) and _PART.fullmatch(artifact)):
        return unresolved(name, version, "these are not Maven's coordinates", MAVEN)
    pinned = version[1:-1].strip() if version[:1] + version[-1:] == "[]" else version
    if _FLOATING.search(pinned):
        return unresolved(name, version, RANGE, MAVEN)
    if not _VERSION.fullmatch(pinned):
        return unresolved(name, version, "this is not a version" if version else "no version is given", MAVEN)
    return Package(MAVEN, name, pinned)


def scope_of(scope: str) -> Scope:
    """What is `provided` is compiled against and run with, whoever installs it."""
    return "development" if scope in ("test", "test-only", "test-runtime") else "runtime"


def admits(request: str, version: str) -> bool:
    """A project's own version always wins in Maven. What is not known is not held against its output."""
    if not isinstance(asked := entry_of("any", "any", request), Package):
        return True
    return MAVEN.sort_key(asked.version) == MAVEN.sort_key(version)
