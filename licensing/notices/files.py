"""Which of a package's files belong in the notices. Paths are relative to the package's root."""

import re
from collections.abc import Collection, Iterable
from heapq import nsmallest
from typing import Literal

from licensestream.licensing.paths import is_root_licence, normalise_path

Kind = Literal["licence", "notice", "other"]
"""`other` is a further licence file, most often of a bundled component."""

HEAD_BYTES = 2**14
"""As much of a source file as is looked at."""

_SOURCES = 8
_COMMENT = re.compile(r"(?:#!.*\n)?\s*(/\*(?s:.*?)\*/|(?:(?:#|//).*\n)+)")
_MAY_BE = re.compile(r"licen[cs]|copying|copyright|notice|eula|patents|third|3rd|legal|%", re.IGNORECASE)
_WORD = re.compile(
    r"licen[cs](?:es?|ing)(?:terms|agreement|file)?(?![a-z])|copying|(?<![a-z])(?:eula|copyrights?|patents)(?![a-z])|notices?(?![a-z])"
)
_OF_OTHERS = re.compile(r"(?:third|3rd).?part")
_NOTICE = re.compile(r"(?:notices?|copyrights?|patents)(?:\.\w+)?")
_FOLDER = re.compile(
    r"(?:meta-inf/)?(?:licen[cs]es?|license_files|legal|(?:third|3rd).?party.?(?:licen[cs]|notic)\w*)/"
)
_TOP = re.compile(r"(?:(?:meta-inf|licen[cs]es?|license_files)/)*[^/]*")
_PROSE = frozenset({"", "txt", "text", "md", "markdown", "rst", "adoc", "license", "licence", "rtf", "pdf", "docx"})
_PAGES = frozenset({"htm", "html"})  # Deep in a package, most are its documentation.
_SHOUTED = re.compile(r"(?:LICEN[CS]E|COPYING|NOTICE|COPYRIGHT)[._-]")
_NOT_PROSE = re.compile(r"\.(?:[cm]?[jt]sx?|py[ic]?|json|map|class|java|xml|ya?ml|toml|sh|vm|dll|png|svg|gz|lic|meta)$")
_README = re.compile(r"readme(?:\.(?:md|markdown|rst|txt))?")
_HEADING = re.compile(r"^(?:(#{1,6}) *(.*)|(\S.*)\n[=~-]{3,}) *$", re.MULTILINE)
_OF_LICENCE = re.compile(r"\W*(?:(?:the|mit|isc|bsd|copyright|and|&) )*(?:licen[cs](?:e|ing)|copyright)\b.{0,30}", re.I)


def _counts(path: str) -> bool:
    normal = normalise_path(path)
    name = normal.rpartition("/")[2]
    extension = name.rpartition(".")[2] if "." in name else ""
    if _NOT_PROSE.search(name):
        return False
    if _SHOUTED.match(path.rpartition("/")[2]):
        return True
    if _FOLDER.match(normal):
        return extension in _PROSE or extension in _PAGES or not extension.isalpha()
    is_prose = extension in _PROSE or (extension in _PAGES and ("eula" in name or bool(_TOP.fullmatch(normal))))
    return is_prose and bool(_WORD.search(name) or (_OF_OTHERS.search(name) and _TOP.fullmatch(normal)))


def picked(paths: Iterable[str], own: Collection[str] = ()) -> list[str]:
    """At any depth. `own` are those that a verdict rests on."""
    return [path for path in paths if path in own or (_MAY_BE.search(path) and _counts(path) and path[-1] != "/")]


def stand_ins(paths: Collection[str]) -> list[str]:
    """Where a package with no licence file may have its terms: the README, and the source files nearest the root."""
    sources = nsmallest(_SOURCES, filter(is_source, paths), key=lambda path: (path.count("/"), path))
    return [*filter(is_readme, paths), *sources]


def is_readme(path: str) -> bool:
    return bool(_README.fullmatch(path.lower()))


def is_source(path: str) -> bool:
    return path.endswith((".py", ".js", ".mjs", ".cjs"))


def opening_comment(source: str) -> str:
    found = _COMMENT.match(source[:HEAD_BYTES])
    return found[1].strip("\n") if found else ""


def kind_of(path: str, package: str, *, declared: bool) -> Kind:
    normal = normalise_path(path)
    name = re.sub(r"^(.+)\.(licen[cs]e)$", r"\2-\1", normal.rpartition("/")[2])
    if declared or (_TOP.fullmatch(normal) and is_root_licence(name, package)):
        return "licence"
    return "notice" if _TOP.fullmatch(normal) and _NOTICE.fullmatch(name) else "other"


def licence_section(readme: str) -> str:
    """What stands under a README's heading on the licence, up to the next heading that is no part of it."""
    start, level = None, 0
    for heading in _HEADING.finditer(readme):
        depth, is_ours = len(heading[1] or "#"), _OF_LICENCE.fullmatch(heading[2] or heading[3] or "")
        if start is None and is_ours:
            start, level = heading.end(), depth
        elif start is not None and depth <= level and not is_ours:
            return readme[start : heading.start()].strip("\n")
    return "" if start is None else readme[start:].strip("\n")
