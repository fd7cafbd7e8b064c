"""A NuGet source, which is a feed or a folder, and the credentials that a build agent has for it."""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

NUGET_ORG = "https://api.nuget.org/v3/index.json"

_NUGET_ORG = re.compile(r"https?://((api|www|packages)\.)?nuget\.org(:443)?(/|$)")
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|[?#].*")
_ENDPOINTS = ("ARTIFACTS_CREDENTIALPROVIDER_EXTERNAL_FEED_ENDPOINTS", "VSS_NUGET_EXTERNAL_FEED_ENDPOINTS")


def located(value: str, folder: Path) -> str:
    """An address stays as it is, and a path is made whole."""
    if re.match(r"(?i)https?://", value):
        return value
    if value.lower().startswith("file:"):
        value = unquote(re.sub(r"(?i)^file:(///(?=[a-z]:)|//(?=/))?", "", value))
    return os.path.normpath(folder / value.replace("\\", "/"))


@dataclass(frozen=True)
class Source:
    name: str
    location: str
    authorization: str | None = field(default=None, repr=False)

    @property
    def is_web(self) -> bool:
        return self.location.lower().startswith(("http://", "https://"))

    @cached_property
    def shown(self) -> str:
        """Without the password or token that its address may hold."""
        return _CREDENTIALS.sub("", self.location) if self.is_web else self.location

    @property
    def title(self) -> str:
        return f"{self.name} ({self.shown})" if self.name else self.shown

    @cached_property
    def identity(self) -> str:
        """Equal for two spellings of one source."""
        spelt = self.shown.lower().rstrip("/\\")
        return NUGET_ORG if _NUGET_ORG.match(spelt) else spelt


def _from_azure(source: Source, variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """What Azure Pipelines' NuGetAuthenticate task leaves for its credential provider."""
    for listed in filter(None, map(variables.get, _ENDPOINTS)):
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # The feed's 401 will tell.
            for entry in json.loads(listed)["endpointCredentials"]:
                if Source("", entry["endpoint"]).identity == source.identity:
                    yield entry.get("username") or "token", entry["password"]
    prefixes = filter(None, variables.get("VSS_NUGET_URI_PREFIXES", "").lower().split(";"))
    is_covered = any(source.shown.lower().startswith(f"{prefix.strip().rstrip('/')}/") for prefix in prefixes)
    if is_covered and (token := variables.get("VSS_NUGET_ACCESSTOKEN")):
        yield "token", token


def _logins(source: Source, stored: Mapping[str, str], variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    name = f"NuGetPackageSourceCredentials_{source.name}"
    given = variables.get(name) or variables.get(name.upper(), "")  # Windows has its variables in upper case.
    if found := re.fullmatch(r"(?is)\s*Username=(.*?);\s*Password=(.*?)(;\s*ValidAuthenticationTypes=.*)?", given):
        yield found[1], found[2]
    if "cleartextpassword" in stored:
        yield stored.get("username", ""), stored["cleartextpassword"]
    yield from _from_azure(source, variables)


def authorization(source: Source, stored: Mapping[str, str], variables: Mapping[str, str]) -> str | None:
    """`stored` is the source's entry in packageSourceCredentials. Only Windows can read an encrypted password there."""
    for user, password in _logins(source, stored, variables):
        return "Basic " + base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
    return None
