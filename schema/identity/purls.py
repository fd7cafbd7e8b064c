"""What a caller means by a purl or by `Name@version`."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from typing import NamedTuple

from packageurl import PackageURL

from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import MAX_PURL_LENGTH, NUGET, Ecosystem, PackageKey, ecosystem_of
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


def parse_purl(text: str) -> Wanted:
    """Qualifiers and subpath are dropped, and the version is normalised."""
    try:
        return _parse(text.strip())
    except ValueError as error:
        raise Refused(
            f"{text[:100]!r} names no package: {str(error)[:200].rstrip('.')}. "
            "Write pkg:nuget/Newtonsoft.Json@13.0.3 or Newtonsoft.Json@13.0.3."
        ) from None


def _parse(text: str) -> Wanted:
    if len(text) > MAX_PURL_LENGTH:
        raise ValueError(f"it is longer than {MAX_PURL_LENGTH} characters")
    if text[:4].lower() == "pkg:":
        purl = PackageURL.from_string(f"pkg:{text[4:]}")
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


def full_name(purl: PackageURL) -> str:
    return f"{purl.namespace}/{purl.name}" if purl.namespace else purl.name


def private_among(wanted: Iterable[Wanted], patterns: Sequence[str]) -> set[Wanted]:
    """Patterns take `*` and `?`, and match in any letter case."""
    if not patterns:
        return set()
    matcher = re.compile("|".join(translate(fold(pattern)) for pattern in patterns))
    return {one for one in wanted if matcher.match(fold(one.name))}
