"""Python's requirements, and what the names of groups and files say about shipping."""

import re
from functools import lru_cache
from urllib.parse import unquote

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from licensestream.gate.manifests.dependencies import RANGE, Dependency, Package, outside, unresolved
from licensestream.gate.manifests.locking import Ask
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.ecosystems import PYPI

NO_REQUIREMENT = "this is not a requirement that pip can read"

_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}+"
_REQUIREMENT = re.compile(rf"({_NAME})\s*+(?:\[[^\]]*+\])?\s*+(?:@\s*+(\S.*)|([<>=!~(][^;]*+)?(?:;(.*))?)", re.DOTALL)
_PLACE = re.compile(r"[a-z][a-z0-9+.-]*+:(?://|\.|[\\/])|git\+|file:|[./\\~$]|[^\s@;<>=]*[/\\]", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(whl|zip|egg|tgz|tbz|txz|tar(\.\w+)?)(\[[^\]]*\])?$", re.IGNORECASE)
_EGG = re.compile(rf"[#&]egg=({_NAME})")
_PIN = re.compile(r"===?\s*+v?([^\s*]++)")
_NOT_SHIPPED = re.compile(
    r"dev(el(op(ment|er)?)?)?|(py|unit)?test(s|ing)?|doc(s|umentation)?|lint(s|ers?|ing)?|typ(ing|es?|echeck(ing)?)|mypy"
    r"|formatting|style|cov(erage)?|bench(marks?)?|qa|ci|tox"
)
_SAYS_NOTHING = re.compile(
    r"requirements?|reqs|constraints|dep(s|endencies)|packages|lock(ed)?|pinned|py(thon)?|unit|integration|checks?|tools"
)
_MAX_LENGTH = 2000


def scope_of(title: str) -> Scope:
    """From the name of a group, an extra or a file. Any may be what is deployed, unless it says only otherwise."""
    words = [word for word in re.findall(r"[a-z]+", title.lower()) if not _SAYS_NOTHING.fullmatch(word)]
    return "development" if words and all(map(_NOT_SHIPPED.fullmatch, words)) else "runtime"


def exact(name: str, version: str) -> Dependency:
    if not re.fullmatch(_NAME, name):
        return unresolved(name, version, "this is not a Python package's name", PYPI)
    if not re.fullmatch(r"[0-9][0-9A-Za-z.!+_-]{0,127}", version):
        return unresolved(PYPI.fold(name), version, "this is not a version" if version else "no version is given", PYPI)
    return Package(PYPI, PYPI.fold(name), version)


def entry_of(name: str, request: str) -> Dependency:
    pins = {found[1] for one in request.split(",") if (found := _PIN.fullmatch(one.strip()))}
    if (len(pins) == 1 and "|" not in request) or request in ("", "*"):
        return exact(name, next(iter(pins), ""))
    return unresolved(PYPI.fold(name), request, RANGE, PYPI)


def from_place(name: str, where: str) -> Dependency:
    return outside(PYPI.fold(name), where, PYPI)


def _unnamed(text: str, scope: Scope) -> Ask:
    where = re.split(r"\s;|;\s", text, maxsplit=1)[0].strip()
    file = unquote(re.split(r"[/\\]", where.partition("#")[0])[-1])
    name = egg[1] if (egg := _EGG.search(where)) else file.partition("-")[0] if file.endswith(".whl") else ""
    entry = from_place(name, where) if name else outside(where, "", PYPI)
    return Ask(entry.name, where, entry, scope, "sometimes")


@lru_cache(maxsize=256)
def pythons_in(request: str) -> list[str]:
    """The first and a late release of each minor version that it allows."""
    every = ["2.7.18", *(f"3.{minor}.{patch}" for minor in range(30) for patch in (0, 99))]
    return [one for one in every if admits(request, one)] or every


@lru_cache(maxsize=4096)
def never_holds(marker: str, pythons: str) -> bool:
    """Whether it asks only about Python's version, and for none that the project runs on."""
    words = set(re.findall(r"[a-z_.]+", re.sub(r"'[^']*'|\"[^\"]*\"", "", marker)))
    if not (pythons and words) or words - {"python_version", "python_full_version", "and", "or"}:
        return False
    try:
        holds = Marker(marker).evaluate
        return not any(
            holds({"python_version": one.rpartition(".")[0], "python_full_version": one}) for one in pythons_in(pythons)
        )
    except (ValueError, RecursionError):
        return False


def ask_of(text: str, scope: Scope = "runtime", pythons: str = "") -> Ask:
    """One requirement, as PEP 508 or pip writes it. `pythons` are the versions that the project runs on."""
    text = text.strip()[:_MAX_LENGTH]
    found = _REQUIREMENT.fullmatch(text)
    is_file = _ARCHIVE.search(text.partition(";")[0].strip()) and not (found and found[2])
    if is_file or (_PLACE.match(text) and not found):
        return _unnamed(text, scope)
    if not found:
        return Ask(text, "", unresolved(text[:100], "", NO_REQUIREMENT, PYPI), scope, "sometimes")
    name, where, request, marker = found.groups()
    if where:
        where, *markers = re.split(r"\s;|;\s", where, maxsplit=1)
        return Ask(PYPI.fold(name), where.strip(), from_place(name, where), scope, "sometimes" if markers else "always")
    request = "".join((request or "").split()).strip("()")
    ask = Ask(PYPI.fold(name), request, entry_of(name, request), scope)
    if marker:
        return ask._replace(need="supplied" if never_holds(marker.strip(), pythons) else "sometimes")
    return ask


def _standard(clause: str) -> str:
    """Poetry also writes a bare version, `^1.2` and `~1.2`."""
    if not (found := re.fullmatch(r"(\^|~|=?)(\d.*)", clause)):
        return "" if clause == "*" else clause
    if found[1] in ("", "="):
        return f"=={found[2]}"
    parts = Version(found[2]).release
    first = next((place for place, part in enumerate(parts) if part), len(parts) - 1)
    last = first if found[1] == "^" else min(1, len(parts) - 1)
    return f">={found[2]},<{'.'.join(map(str, (*parts[:last], parts[last] + 1)))}"


@lru_cache(maxsize=2**14)
def admits(request: str, version: str) -> bool:
    """What cannot be read is not held against a lock file."""
    try:
        for choice in re.sub(r"(?<=[<>=~^])\s+", "", request[:_MAX_LENGTH]).replace("||", "|").split("|"):
            clauses = ",".join(map(_standard, choice.replace(",", " ").split()))
            if SpecifierSet(clauses).contains(Version(version), prereleases=True):
                return True
    except ValueError:
        return True
    return False
