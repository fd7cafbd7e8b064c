"""Paths inside a package: when two name the same file, and which can hold the package's own licence."""

import posixpath
import re
from collections.abc import Iterable
from urllib.parse import unquote

_LICENCE = re.compile(r"licen[cs]e|licensing|eula|copying")
_ABOUT_OTHERS = re.compile(r"(third|3rd).?part|notice|depend|bundled|vendor|external|credits|attribution|header")
_EXTENSIONS = frozenset({"", "txt", "text", "md", "markdown", "rst", "rtf", "htm", "html", "pdf"})
# COPYING.LESSER and LICENSE.MIT have the licence's name where an extension would be.
_NAMED = re.compile(r"(licen[cs]e|copying)[._-](mit|bsd|apache|[al]?gpl|lesser|lib|mpl|ms-?pl|commercial)[-v0-9.]*")
_WORD = re.compile(r"[^\W\d_]+")
# Any other word in a file's name is taken for the name of a bundled part, as in `zlib-license.txt`.
_PLAIN_WORDS = re.compile(
    r"(un|package|software|product)?(licen[cs]e|eula)(agreement|terms|file)?|licensing|copying"
    r"|agreement|terms|end|user|software|package|product|library|dotnet|net|sdk|stable|prerelease|preview"
    r"|commercial|community|trial|evaluation|en|us|enu|english|v"
    r"|mit|bsd|clause|apache|[al]?gplv?|lesser|lib|mpl|ms|pl"
)


def normalise_path(path: str) -> str:
    """The one spelling of a path, whatever its separators, percent-encoding and letter case."""
    return posixpath.normpath("/" + unquote(path.strip()).replace("\\", "/").lstrip("/"))[1:].lower()


def find_path(declared: str, paths: Iterable[str]) -> str | None:
    """The archive's name for a declared file. An exact match goes before one in another spelling."""
    wanted = normalise_path(declared)
    matches = [path for path in paths if normalise_path(path) == wanted]
    exact = declared.replace("\\", "/")
    return next((path for path in matches if unquote(path) == exact), matches[0] if matches else None)


def is_about_others(path: str) -> bool:
    """Whether its name is that of a notice of other people's work."""
    return bool(_ABOUT_OTHERS.search(path.lower()))


def is_root_licence(path: str, package: str = "") -> bool:
    """Whether a file that the package does not declare can be its own licence.

    It lies at the root, and is neither a third-party notice nor named after a bundled part.
    The name may hold words of the id `package`, as `NHibernate.license.txt` does in NHibernate.
    """
    name = normalise_path(path)
    if "/" in name or "/" in path.replace("\\", "/").lstrip("./") or not _LICENCE.search(name):  # Or it is a folder.
        return False
    stem, extension = (name, "") if _NAMED.fullmatch(name) else posixpath.splitext(name)
    if extension[1:] not in _EXTENSIONS or is_about_others(stem):
        return False
    words = _WORD.findall(stem)
    own = _WORD.findall(package.lower())
    # A EULA is the publisher's own, whatever product or language its name adds.
    return "eula" in words or all(word in own or _PLAIN_WORDS.fullmatch(word) for word in words)
