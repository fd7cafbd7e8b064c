"""What a caller means by a purl or by `Name@version`."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from typing import NamedTuple

from packageurl import PackageURL

from licensestream.schema.errors import Refused
from licensestream.schema.identity.nuget import MAX_ID_LENGTH, fold, normalise_version, nuget_purl

MAX_PURL_LENGTH = 2048


class Wanted(NamedTuple):
    type: str
    name: str
    """With its namespace, if it has one: `@angular/core`."""
    version: str | None
    """None means the latest."""

    @property
    def purl(self) -> str:
        if self.type == "nuget":
            return nuget_purl(self.name, self.version)
        namespace, _, name = self.name.rpartition("/")
        return PackageURL(self.type, namespace or None, name, self.version).to_string()


def parse_purl(text: str) -> Wanted:
    """Qualifiers and subpath are dropped, and a NuGet version is normalised."""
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
        wanted = Wanted(purl.type, f"{purl.namespace}/{purl.name}" if purl.namespace else purl.name, purl.version)
    else:
        name, _, version = text.partition("@")
        if re.search(r"[\s/:=,;]", name.strip()):
            raise ValueError("a NuGet package is a name and a version with an @ between them, and any other is a purl")
        wanted = Wanted("nuget", name.strip(), version or None)
    if not (wanted.name + (wanted.version or "")).isprintable():
        raise ValueError("it holds a control character")
    if not 0 < len(wanted.name) <= (MAX_ID_LENGTH if wanted.type == "nuget" else MAX_PURL_LENGTH):
        raise ValueError(f"its name is empty or longer than {MAX_ID_LENGTH} characters")
    if wanted.type == "nuget" and wanted.version:
        return wanted._replace(version=normalise_version(wanted.version))
    return wanted


def private_among(wanted: Iterable[Wanted], patterns: Sequence[str]) -> set[Wanted]:
    """Patterns take `*` and `?`, and match in any letter case."""
    if not patterns:
        return set()
    matcher = re.compile("|".join(translate(fold(pattern)) for pattern in patterns))
    return {one for one in wanted if matcher.match(fold(one.name))}
