"""What a package's metadata says of its home page, its repository and its authors."""

import re
from collections.abc import Iterable
from email.parser import HeaderParser
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from licensestream.registries.syntax import attribute, children, decode, parse_xml

_MAX_LENGTH = 1000
_MAX_AUTHORS = 20
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_SHORT = re.compile(r"(?:(github|gitlab|bitbucket)(?::|\.(?:com|org)[:/]))?([\w-][\w.-]*/[\w.-]+)(?:#.*)?")
_SCHEME = re.compile(r"^(?:scm:\w+:|git\+)*(?:(?:git|ssh)://(?:[^/@]+@)?([^/:]+)(?::\d+/|[/:])|git@([^/:]+)[/:])?")
_CONTACT = re.compile(r"<[^<>]*>|\((?:https?:|www\.)[^()]*\)|\S+@\S+\.\w+")
_OF_SOURCE = ("source", "sourcecode", "repository", "code", "github", "gitlab", "git")


class About(NamedTuple):
    homepage: str | None = None
    repository: str | None = None
    copyright: str | None = None
    authors: tuple[str, ...] = ()


def web_address(value: object) -> str | None:
    """Only one that a browser can open, and without a password."""
    if not isinstance(value, str) or len(value) > _MAX_LENGTH or "${" in value:
        return None
    text = _SCHEME.sub(lambda found: f"https://{host}/" if (host := found[1] or found[2]) else "", value.strip(), 1)
    try:
        parts = urlsplit(text)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not parts.hostname or not text.isprintable() or " " in text:
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def about(homepage: object, repository: object, copyright: object, authors: Iterable[object]) -> About:
    names = (_CONTACT.sub("", one[:_MAX_LENGTH]).replace('"', "") for one in authors if isinstance(one, str))
    known = (name for one in names if (name := " ".join(one.split()).strip(" ,")).lower() not in ("", "unknown"))
    statement = copyright[:_MAX_LENGTH].strip() if isinstance(copyright, str) else None
    return About(
        web_address(homepage), web_address(repository), statement or None, tuple(dict.fromkeys(known))[:_MAX_AUTHORS]
    )


def _field(value: object, key: str) -> object:
    return value.get(key) if isinstance(value, dict) else value


def of_npm(manifest: dict[str, Any]) -> About:
    repository = _field(manifest.get("repository"), "url")
    if isinstance(repository, str) and (short := _SHORT.fullmatch(repository)):
        repository = f"https://{_HOSTS[short[1] or 'github']}/{short[2]}"
    return about(
        manifest.get("homepage"), repository, manifest.get("copyright"), [_field(manifest.get("author"), "name")]
    )


def of_pypi(metadata: bytes) -> About:
    headers = HeaderParser().parsestr(metadata.decode("utf-8-sig", errors="replace").lstrip())
    pairs = (str(one).partition(",") for one in headers.get_all("Project-URL", []))
    links = {re.sub("[^a-z]", "", label.lower()): url.strip() for label, _, url in pairs}
    source = next((links[label] for label in _OF_SOURCE if label in links), None)
    authors = [str(headers.get("Author") or headers.get("Author-email") or "")]
    return about(
        web_address(headers.get("Home-page")) or links.get("homepage") or links.get("home"), source, None, authors
    )


def of_nuget(nuspec: bytes) -> About:
    """Raises ValueError."""
    groups = children(parse_xml(decode(nuspec).lstrip()), "metadata")

    def value(key: str, name: str = "") -> str | None:
        found = (one for group in groups for one in children(group, key))
        return next((attribute(one, name) if name else one.text for one in found), None)

    return about(value("projecturl"), value("repository", "url"), value("copyright"), [value("authors")])
