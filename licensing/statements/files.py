"""Which files of a release's archive can hold its own licence. Paths are relative to the package's root."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from licensestream.licensing.paths import is_about_others, is_root_licence, normalise_path
from licensestream.schema.leaves import Document, Origin
from licensestream.schema.statements import Statement

MAX_NAME = 300
"""A longer value is a text, and no name."""

_FOLDERS = {
    "npm": re.compile(""),
    "pypi": re.compile(r"(?:(?:licenses|license_files)(?:/|$))*"),
    "maven": re.compile("(?:meta-inf)?"),
}
_WHEEL_FOLDER = re.compile(r"^(?:licenses|license_files)/")
_LICENCE = re.compile(r"licen[cs]|copying")
_CLOSED = re.compile(
    r"(?<![a-z])(?:eula|terms|agreement|(?:non.?)?commercial|proprietary|enterprise|ee|pro|premium|trial|addendum"
    r"|restrictions?|commons.?clause|bu?sl|sspl|fsl|elastic|elv|polyform|parity|prosperity|nc)(?![a-z])"
)
_CODE = re.compile(r"\.(?:[cm]?[jt]sx?|pyi?|json|map|class|java|xml|ya?ml|toml|properties|sh)$")
_PEOPLE = re.compile(r"authors|contributors|maintainers|thanks|acknowledg|patents|readme|change")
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


def is_named(path: str, named: str) -> bool:
    """Whether a path is that of a named file, which people write without its extension."""
    path = normalise_path(path)
    spellings = {path, _WHEEL_FOLDER.sub("", path), path.removeprefix("meta-inf/")}
    return normalise_path(named) in spellings | {re.sub(r"\.(?:txt|md|rst)$", "", one) for one in spellings}


def suggests_limits(path: str) -> bool:
    """Whether its name, such as `LICENSE-ENTERPRISE`, is one that closed terms have."""
    name = posixpath.basename(normalise_path(path))
    return bool(_CLOSED.search(name)) and not is_about_others(name) and not _CODE.search(name)


def _is_own(statement: Statement, path: str) -> bool:
    folder, name = posixpath.split(normalise_path(path))
    if not _FOLDERS[statement.ecosystem].fullmatch(folder):
        return False
    name = re.sub(r"^(\w+)\.(licen[cs]e)$", r"\2-\1", name)  # MIT.LICENSE
    return is_root_licence(name, statement.name) or bool(_LICENCE.search(name) and suggests_limits(name))


def _declared(statement: Statement) -> list[str]:
    """Build tools list notices, authors and bundled libraries' licences as `License-File` too."""
    own = [path for path in statement.files if _is_own(statement, path) or ("/" not in path and suggests_limits(path))]
    return own or [path for path in statement.files if not (is_about_others(path) or _PEOPLE.search(path.lower()))]


def _origins(statement: Statement, paths: Iterable[str]) -> Iterable[LicenceFile]:
    declared = [*pointed_to(statement), *_declared(statement)]
    names = {posixpath.basename(normalise_path(named)) for named in declared}
    flattened = names if statement.ecosystem == "pypi" else set()  # As older wheels hold every declared file.
    hints = names | {"licen", "copying", "eula"}
    for path in paths:
        if path.endswith("/") or not ("%" in path or any(hint in path.lower() for hint in hints)):
            continue
        if any(is_named(path, named) for named in declared) or path.lower() in flattened:
            yield LicenceFile(path, "declared_file")
        elif _is_own(statement, path):
            yield LicenceFile(path, "package_file")


def licence_files(statement: Statement, paths: Iterable[str]) -> list[LicenceFile]:
    """Those of an archive's paths to read, the declared ones first. Never a notice of other people's work."""
    return sorted(set(_origins(statement, paths)), key=lambda file: (file.origin, file.path))


def may_be_licence(statement: Statement, path: str) -> bool:
    """Whether `licence_files` would pick this path, for an archive that is read as it streams by."""
    return bool(licence_files(statement, [path]))


def counts(statement: Statement, document: Document) -> bool:
    """Whether a document speaks for the package. A caller may hand over every file that it has."""
    if document.origin == "url" or may_be_licence(statement, document.location):
        return True
    return document.origin == "declared_file" and not any(is_named(document.location, f) for f in statement.files)
