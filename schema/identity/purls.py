"""What a caller means by a purl or by `Name@version`."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from packageurl import PackageURL

from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import MAX_PURL_LENGTH, NPM, NUGET, Ecosystem, PackageKey, ecosystem_of
from licensestream.schema.identity.nuget import fold


class Wanted(NamedTuple):
    ecosystem: Ecosystem
    name: str
    """With its namespace, if it has one: `@angular/core`."""
    version: str | None
    """None means the latest."""

    @property
    def purl(self) -> str:
        return self.ecosystem.purl(self.name, self.version)

    @property
    def key(self) -> PackageKey:
        return self.ecosystem.key(self.name)

    @property
    def order(self) -> bytes:
        """The version's sort key. Raises ValueError for what cannot be a version here."""
        return self.ecosystem.sort_key(self.version or "")

    @property
    def reference(self) -> str:
        """The package as a user names it: bare for NuGet, and as a purl otherwise."""
        return self.name if self.ecosystem.has_catalog else self.ecosystem.purl(self.name)

    @property
    def label(self) -> str:
        """The package for a reader, among those of other ecosystems."""
        return self.name if self.ecosystem.has_catalog else f"{self.name} ({self.ecosystem.name})"

    @property
    def version_key(self) -> str:
        """Names the version in record keys and in the ids of changes."""
        return f"{self.key.stored}/{self.ecosystem.fold_version(self.version or '')}"


def parse_purl(text: str) -> Wanted:
    """Qualifiers and subpath are dropped, and the version is normalised."""
    try:
        return _parse(text.strip())
    except ValueError as error:
        raise Refused(
            f"{text[:100]!r} names no package: {str(error)[:200].rstrip('.')}. "
            "Write pkg:nuget/Newtonsoft.Json@13.0.3 or Newtonsoft.Json@13.0.3."
        ) from None


def package_named(text: str) -> PackageKey:
    """A purl's package, or the NuGet package of that name."""
    return parse_purl(text).key if text.strip()[:4].lower() == "pkg:" else NUGET.key(text.strip())


def _parse(text: str) -> Wanted:
    if len(text) > MAX_PURL_LENGTH:
        raise ValueError(f"it is longer than {MAX_PURL_LENGTH} characters")
    if text[:4].lower() == "pkg:":
        purl = split_purl(f"pkg:{text[4:]}")
        wanted = Wanted(ecosystem_of(purl.type), full_name(purl), purl.version)
    else:
        name, _, version = text.partition("@")
        if re.search(r"[\s/:=,;]", name.strip()):
            raise ValueError("a NuGet package is a name and a version with an @ between them, and any other is a purl")
        wanted = Wanted(NUGET, name.strip(), version or None)
    if not (wanted.name + (wanted.version or "")).isprintable():
        raise ValueError("it holds a control character")
    if not 0 < len(wanted.name) <= wanted.ecosystem.max_name_length:
        raise ValueError(f"its name is empty or longer than {wanted.ecosystem.max_name_length} characters")
    return wanted._replace(version=wanted.version and wanted.ecosystem.normalise(wanted.version))


def split_purl(text: str) -> PackageURL:
    """As the library reads it, but an npm name keeps its case. Raises ValueError."""
    purl = PackageURL.from_string(text)
    if purl.type != NPM.name:
        return purl
    return purl._replace(name=unquote(PackageURL.from_string(text, normalize_purl=False).name).strip().strip("/"))


def full_name(purl: PackageURL) -> str:
    return f"{purl.namespace}/{purl.name}" if purl.namespace else purl.name


def private_among(wanted: Iterable[Wanted], patterns: Sequence[str]) -> set[Wanted]:
    """Patterns take `*` and `?`, and match in any letter case and in any spelling that the ecosystem folds."""
    if not patterns:
        return set()

    @cache
    def matcher(ecosystem: Ecosystem) -> re.Pattern[str]:
        return re.compile("|".join(translate(fold(ecosystem.fold(pattern))) for pattern in patterns))

    return {one for one in wanted if matcher(one.ecosystem).match(fold(one.key.name))}
