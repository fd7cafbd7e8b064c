"""Which files of a release's archive can hold its own licence. Paths are relative to the package's root."""

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from licensestream.licensing.paths import is_about_others, is_root_licence, normalise_path
from licensestream.schema.leaves import Document, Origin
from licensestream.schema.releases import Statement

MAX_NAME = 300
"""A longer value is a text, and no name."""

_FOLDERS = {
    "npm": re.compile(""),
    "pypi": re.compile(r"(?:(?:licenses|license_files)(?:/|$))*"),
    "maven": re.compile("(?:meta-inf)?"),
}
_WHEEL_FOLDER = re.compile(r"^(?:licenses|license_files)/")
_LICENCE = re.compile(r"licen[cs]|copying")
_MAY_BE = re.compile(r"licen[cs]|copying|eula|%")
_CLOSED = re.compile(
    r"(?<![a-z])(?:eula|terms|agreement|(?:non.?)?commercial|proprietary|enterprise|ee|pro|premium|trial|addendum"
    r"|restrictions?|commons.?clause|bu?sl|sspl|fsl|elastic|elv|polyform|parity|prosperity|nc|model|weights)(?![a-z])"
)
_CODE = re.compile(r"\.(?:[cm]?[jt]sx?|pyi?|json|map|class|java|xml|ya?ml|toml|properties|sh)$")
_PEOPLE = re.compile(r"authors|contribut|conduct|security|citation|maintainers|thanks|acknowledg|patents|readme|change")
_FILE = r"(?:[\w.-]+/)*(?:[\w.-]*\.(?:txt|md|rst|html?|pdf|rtf)|(?:licen[cs]e|copying|eula)(?:[._-][\w.-]*\w)?)"
_POINTER = re.compile(
    r"\bsee licen[cs]e (?:in|at):? +[\"'<]?(?:the )?(?:file )?(?P<exact>(?!https?:|www\.)[^\"'<>()]*?[^\s\"'<>().])"
    r"(?: file)?[\"'>).\s]*$"
    rf"|\b(?:see|refer to|read|check|in|file):? +(?:the |included |file )*[\"'`]?(?P<named>{_FILE})"
    r"(?![\w:/]| (?:in|at)\b)[\"'`]?(?: file)?(?: for (?:more |full )?(?:details|information|terms))?"
    rf"|^(?:licen[cs]e in )?(?P<bare>{_FILE})(?: file)?$",
    re.IGNORECASE,
)


class LicenceFile(NamedTuple):
    path: str
    origin: Origin


@lru_cache(maxsize=256)
def _pointer(value: str) -> tuple[str | None, str]:
    if match := _POINTER.search(value):
        return match["exact"] or match["named"] or match["bare"], f"{value[: match.start()]} {value[match.end() :]}"
    return None, value


def split_pointer(value: str) -> tuple[str | None, str]:
    """The file that a value such as `SEE LICENSE IN terms.md` points to, and its other words."""
    return _pointer(" ".join(value.split())) if len(value) <= MAX_NAME else (None, value)


def pointed_to(statement: Statement) -> list[str]:
    """The files that the metadata names in place of a licence."""
    values = [statement.expression, statement.text, *(entry.name for entry in statement.licenses)]
    return [path for value in values if value and (path := split_pointer(value)[0])]


def _spellings(path: str) -> set[str]:
    """The names under which metadata may refer to a path. People leave its extension off."""
    path = normalise_path(path)
    whole = {path, _WHEEL_FOLDER.sub("", path), path.removeprefix("meta-inf/")}
    return whole | {re.sub(r"\.(?:txt|md|rst)$", "", one) for one in whole}


def is_named(path: str, named: str) -> bool:
    return normalise_path(named) in _spellings(path)


def suggests_limits(path: str) -> bool:
    """Whether its name, such as `LICENSE-ENTERPRISE`, is one that closed terms have."""
    name = posixpath.basename(normalise_path(path))
    return bool(_CLOSED.search(name)) and not is_about_others(name) and not _CODE.search(name)


def _is_own(statement: Statement, path: str) -> bool:
    folder, name = posixpath.split(normalise_path(path))
    if not _FOLDERS[statement.ecosystem].fullmatch(folder):
        return False
    name = re.sub(r"^(.+)\.(licen[cs]e)$", r"\2-\1", name)  # MIT.LICENSE
    return is_root_licence(name, statement.name) or bool(_LICENCE.search(name) and suggests_limits(name))


def _declared(statement: Statement) -> list[str]:
    """Build tools list notices, authors and bundled libraries' licences as `License-File` too."""
    own = [path for path in statement.files if _is_own(statement, path) or ("/" not in path and suggests_limits(path))]
    return own or [path for path in statement.files if not (is_about_others(path) or _PEOPLE.search(path.lower()))]


@lru_cache(maxsize=16)
def _picker(statement: Statement) -> Callable[[str], Origin | None]:
    declared = {normalise_path(named) for named in (*pointed_to(statement), *_declared(statement))}
    names = {posixpath.basename(named) for named in declared}

    def origin(path: str) -> Origin | None:
        name = path.replace("\\", "/").rpartition("/")[2].lower()
        if not (_MAY_BE.search(name) or name in names or name.rpartition(".")[0] in names):
            return None
        flattened = statement.ecosystem == "pypi" and path.lower() in names  # As older wheels hold every declared file.
        if flattened or declared & _spellings(path):
            return "declared_file"
        return "package_file" if _is_own(statement, path) else None

    return origin


def licence_files(statement: Statement, paths: Iterable[str]) -> list[LicenceFile]:
    """Those of an archive's paths to read, the declared ones first. Never a notice of other people's work."""
    pick = _picker(statement)
    picked = {LicenceFile(path, origin) for path in paths if (origin := pick(path))}
    return sorted(picked, key=lambda file: (file.origin, file.path))


def may_be_licence(statement: Statement, path: str) -> bool:
    """Whether `licence_files` would pick this path, for an archive that is read as it streams by."""
    return _picker(statement)(path) is not None


def counts(statement: Statement, document: Document) -> bool:
    """Whether a document speaks for the package. A caller may hand over every file that it has."""
    if document.origin == "url" or may_be_licence(statement, document.location):
        return True
    return document.origin == "declared_file" and not any(is_named(document.location, f) for f in statement.files)
