"""URLs that name a licence by themselves."""

import re
import tomllib
from collections import defaultdict
from functools import cache
from importlib.resources import files
from urllib.parse import parse_qsl

from licensestream.licensing.spdx.index import SpdxIndex
from licensestream.licensing.trails import differing

_PARTS = re.compile(r"(?:(?:https?|ftp)://)?(?:www\.)?([^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?", re.IGNORECASE | re.DOTALL)
_PLACEHOLDER = re.compile(
    r"aka\.ms/deprecateLicenseUrl|licenses\.nuget\.org(/.*)?|nuget\.org/packages/[^/]+/[^/]+/license", re.IGNORECASE
)
_NAMED_BY_ID = re.compile(
    r"(?:opensource\.org/licenses?|spdx\.org/licenses|choosealicense\.com/licenses)/([\w.+-]+?)(?:\.(?:html?|php|txt))?"
)
_CREATIVE_COMMONS = re.compile(
    r"creativecommons\.org/licenses/(by[a-z-]*/\d\.\d(?:/[a-z]{2,3})?)(?:/(?:legalcode|deed)(?:\.[\w-]+)?)?"
)


def normalise_url(url: str) -> str:
    """Without the scheme, `www.`, the host's case and a trailing slash. Microsoft's short links keep only their id."""
    parts = _PARTS.fullmatch(url.strip())
    assert parts is not None
    host, path, query, fragment = parts.groups("")
    host, path = host.lower(), path.rstrip("/")
    if host == "go.microsoft.com" and path.lower() in ("", "/fwlink", "/fwlink/p"):
        ids = [value for name, value in parse_qsl(query[1:]) if name.lower() == "linkid"]
        if len(ids) == 1:
            return f"{host}{'/fwlink' if path else ''}?linkid={ids[0]}"
    return host + path + query.removesuffix("?") + fragment


def is_placeholder(url: str) -> bool:
    """Whether NuGet made this URL up for a package that declares an expression or a file."""
    return bool(_PLACEHOLDER.fullmatch(normalise_url(url)))


@cache
def _curated() -> tuple[dict[str, str], list[tuple[re.Pattern[str], str]]]:
    rows = tomllib.loads((files("licensestream.licensing") / "data/urls.toml").read_text("utf-8"))["row"]
    return (
        {normalise_url(url): row["license"] for row in rows for url in row.get("urls", ())},
        [(re.compile(row["pattern"]), row["license"]) for row in rows if "pattern" in row],
    )


class UrlTable:
    def __init__(self, spdx: SpdxIndex) -> None:
        self._spdx = spdx
        links: dict[str, list[str]] = defaultdict(list)
        for entry in spdx.licenses.values():
            for link in {normalise_url(link) for link in entry.links}:
                links[link].append(entry.id)
        self._links = spdx.trail.table("url", {link: sorted(names) for link, names in links.items()})
        # opensource.org writes `apache-2-0` and `apache2.0` as well as `Apache-2.0`.
        slugs = {re.sub(r"[.-]", "", name): entry.id for name, entry in sorted(spdx.licenses.items())}
        self._slugs = spdx.trail.table("slug", slugs)

    def changes_from(self, old: "UrlTable") -> set[int]:
        """The lookups that it, or its list, answers otherwise."""
        own = differing("url", old._links, self._links) | differing("slug", old._slugs, self._slugs)
        return own | self._spdx.changes_from(old._spdx)

    def licenses(self, url: str) -> list[str]:
        """What the URL may name: one expression, several licences that share the link, or nothing."""
        key = normalise_url(url)
        page = key.partition("#")[0]
        shared = self._links.get(key) or self._links.get(page, [])
        if len({self._spdx.licenses[name.lower()].osi_approved for name in shared}) > 1:
            return []
        if known := self._well_known(page):
            return [self.current(known)]
        names = sorted({self.current(name) for name in shared}, key=lambda name: (len(name), name))
        current = [name for name in names if not self._spdx.licenses[name.lower()].deprecated] or names
        variants = all(name.startswith(current[0].removesuffix("-only") + "-") for name in current[1:])
        return current[:1] if variants else current

    def current(self, name: str) -> str:
        successor = name.removesuffix("+") + ("-or-later" if name.endswith("+") else "-only")
        return successor if successor.lower() in self._spdx.licenses else name

    def _well_known(self, page: str) -> str | None:
        exact, patterns = _curated()
        if page in exact:
            return exact[page]
        if curated := next((name for pattern, name in patterns if pattern.fullmatch(page)), None):
            return curated
        if named := _NAMED_BY_ID.fullmatch(page):
            slug = re.sub(r"[.-]", "", named[1].lower())
            return self._slugs.get(slug) or self._slugs.get(re.sub(r"(?:license)?(?:php|html|txt)?$", "", slug))
        if commons := _CREATIVE_COMMONS.fullmatch(page):
            return self._slugs.get("cc" + re.sub(r"[/.-]", "", commons[1]))
        return None
