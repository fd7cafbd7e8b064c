"""A project's page of the simple index, as JSON or HTML: its versions, and which file of each is read."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from pydantic import Field

from licensestream.registries.releases.asking import timestamp
from licensestream.schema.identity.ecosystems import PYPI
from licensestream.schema.record import Model, parse

ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"

_FILE = re.compile(r"(.+?)(\.whl|\.egg|\.zip|\.tgz|\.tbz|\.tar|\.tar\.(?:gz|bz2|xz))", re.IGNORECASE | re.DOTALL)
_OTHER_FILE = re.compile(r"\.(?:exe|msi|rpm|deb|dmg)$", re.IGNORECASE)
_DUMB_BUILD = re.compile(r"\.(?:linux|macosx|win32|win-|cygwin|freebsd|solaris)")
_SERIAL = re.compile(rb"<!--SERIAL ([0-9]{1,18})-->")


class File(NamedTuple):
    name: str
    url: str
    yanked: bool = False
    has_metadata: bool = False
    uploaded: str | None = None

    @property
    def suffix(self) -> str:
        return match[2].lower() if (match := _FILE.fullmatch(self.name)) else ""

    @property
    def is_source(self) -> bool:
        return self.suffix not in (".whl", ".egg", "")


class Page(NamedTuple):
    files: dict[str, list[File]]
    """By version, as the index spells it."""
    serial: int | None


class Meta(Model):
    serial: int | None = Field(None, alias="_last-serial")


class _File(Model):
    filename: str
    url: str
    yanked: Any = False
    core: Any = Field(False, alias="core-metadata")
    older: Any = Field(False, alias="dist-info-metadata")
    uploaded: Any = Field(None, alias="upload-time")


class _Page(Model):
    meta: Meta = Meta()
    files: tuple[_File, ...]
    versions: tuple[str, ...] = ()


def page_of(content: bytes, url: str, name: str) -> Page:
    """Raises ValueError for what is no such page, as a sign-in form is not."""
    if not content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        serial = _SERIAL.search(content[-100:])
        return Page(_by_version(_linked(content, url, name), name, ()), int(serial[1]) if serial else None)
    page = parse(_Page, content)
    files = (
        File(
            one.filename, joined(url, one.url), bool(one.yanked), _is_set(one.core, one.older), timestamp(one.uploaded)
        )
        for one in page.files
    )
    return Page(_by_version(files, name, page.versions), page.meta.serial)


def best_first(files: Iterable[File]) -> list[File]:
    """Those that can be read: a pure wheel, any wheel, the source. Sizes play no part, as not every index has them."""
    return sorted(
        (file for file in files if file.suffix),
        key=lambda file: (file.yanked, file.suffix != ".whl", not file.is_source, "-none-any." not in file.name, file),
    )


def joined(base: str, link: str) -> str:
    link = link.strip().partition("#")[0]
    with suppress(ValueError):  # It is refused when it is asked for.
        return link if link.startswith(("https://", "http://")) else urljoin(base, link)
    return link


def version_in(file: str, name: str) -> str | None:
    """The version in the name of one of the project's files."""
    if not (match := _FILE.fullmatch(file)):
        return None
    stem, is_built = match[1], match[2].lower() in (".whl", ".egg")
    cut = next((at for at, letter in enumerate(stem[:600]) if letter == "-" and PYPI.fold(stem[:at]) == name), None)
    if cut is None:
        return None
    version = stem[cut + 1 :].partition("-")[0].replace("_", "-") if is_built else stem[cut + 1 :]
    return version if re.match("[vV]?[0-9]", version) and not _DUMB_BUILD.search(version) else None


def _is_set(*values: object) -> bool:
    return any(value is True or isinstance(value, dict) for value in values)


def _linked(content: bytes, url: str, project: str) -> list[File]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(content.decode(errors="replace"))
    base = page.css_first("base[href]")
    url = joined(url, base.attributes["href"] or "") if base else url
    files = []
    for anchor in page.css("a[href]"):
        marks = anchor.attributes
        link = joined(url, marks["href"] or "")
        has_metadata = any(marks.get(f"data-{key}-metadata", "false") != "false" for key in ("core", "dist-info"))
        with suppress(ValueError):
            name = unquote(urlsplit(link).path.rpartition("/")[2])
            name = name if _FILE.fullmatch(name) else anchor.text().strip()
            files.append(File(name, link, "data-yanked" in marks, has_metadata))
    if not any(file.suffix or _OTHER_FILE.search(file.name) for file in files):
        text = page.body.text().strip() if page.body else ""
        is_bare = project in PYPI.fold(text) if text else b"<" in content
        if files or page.css_first("form, script") or not is_bare:
            raise ValueError("the page links to no distribution")
    return files


def _by_version(files: Iterable[File], name: str, spellings: Sequence[str]) -> dict[str, list[File]]:
    spelt = {PYPI.sort_key(version): version for version in spellings}
    found: dict[str, list[File]] = {}
    for file in files:
        if version := version_in(file.name, name):
            found.setdefault(spelt.setdefault(PYPI.sort_key(version), version), []).append(file)
    return found
