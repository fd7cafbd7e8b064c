"""How a policy names packages: by a name or a pattern, which `pkg:TYPE/` ties to one ecosystem."""

import glob
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

from licensestream.schema.identity.ecosystems import NUGET, Ecosystem, ecosystem_of
from licensestream.schema.identity.nuget import fold

_PURL = re.compile(r"pkg:/*([a-z][a-z0-9.+-]*)/(.+)", re.IGNORECASE)
_NEVER_NUGET = re.compile(r"[/@:]|^\*$")


def matches(name: str, pattern: str) -> bool:
    return fnmatchcase(fold(name), fold(pattern))


@lru_cache(maxsize=4096)
def split(pattern: str) -> tuple[Ecosystem | None, str]:
    """The ecosystem that it states, if any, and the name."""
    purl = _PURL.fullmatch(pattern)
    return (ecosystem_of(purl[1].lower()), unquote(purl[2])) if purl else (None, pattern)


def spells(pattern: str, ecosystem: Ecosystem | None, name: str) -> bool:
    """Whether the name fits, whichever ecosystem the pattern is for."""
    wanted = split(pattern)[1]
    return matches(ecosystem.fold(name), ecosystem.fold(wanted)) if ecosystem else matches(name, wanted)


def names(pattern: str, ecosystem: Ecosystem | None, name: str) -> bool:
    """For `ignore` and `private`, where a plain name stands for that name in every ecosystem."""
    return split(pattern)[0] in (None, ecosystem) and spells(pattern, ecosystem, name)


def excepted_ecosystem(pattern: str) -> Ecosystem | None:
    """In an exception, a plain name is NuGet's. None for `*` alone, and for a name that NuGet cannot have."""
    return split(pattern)[0] or (None if _NEVER_NUGET.search(pattern) else NUGET)


def naming(purl_type: str | None, name: str) -> str:
    """What an exception for this package alone says."""
    if purl_type in (None, NUGET.name):
        return glob.escape(name)
    return f"pkg:{purl_type}/{glob.escape(name).replace('%', '%25')}"
