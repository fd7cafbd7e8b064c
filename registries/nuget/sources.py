"""Where a NuGet source is, and the credentials that a build agent has for it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from licensestream.registries.http.settings import LOOSE_PASSWORD
from licensestream.registries.sources import NUGET_ORG, Source, basic

__all__ = ["NUGET_ORG", "Source", "authorization", "located"]

_ENDPOINTS = ("ARTIFACTS_CREDENTIALPROVIDER_EXTERNAL_FEED_ENDPOINTS", "VSS_NUGET_EXTERNAL_FEED_ENDPOINTS")


def located(value: str, folder: Path) -> str:
    """An address gets its password encoded, and a path is made whole."""
    if re.match(r"(?i)https?://", value):
        return LOOSE_PASSWORD.sub(lambda found: found[1] + quote(found[2], safe="%"), value.strip())
    if value.lower().startswith("file:"):
        value = unquote(re.sub(r"(?i)^file:(///(?=[a-z]:)|//(?=/))?", "", value))
    return os.path.normpath(folder / value.replace("\\", "/"))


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
        return basic(user.strip(), password.strip())
    return None
