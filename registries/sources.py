"""A place that packages come from, which is a registry or a folder, with the credentials for it."""

import base64
import re
from dataclasses import dataclass, field
from functools import cached_property

NUGET_ORG = "https://api.nuget.org/v3/index.json"

_NUGET_ORG = re.compile(r"https?://((api|www|packages)\.)?nuget\.org(:443)?(/|$)")
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|[?#].*")
_USUAL_PORT = re.compile(r"^(https://[^/]+):443(?=/|$)|^(http://[^/]+):80(?=/|$)")


@dataclass(frozen=True)
class Source:
    name: str
    location: str = field(repr=False)
    authorization: str | None = field(default=None, repr=False)
    written: str = field(default="", repr=False, compare=False)
    """The address before its variables were filled in, if it had any. One of them may be a token."""

    @property
    def is_web(self) -> bool:
        return self.location.lower().startswith(("http://", "https://"))

    @cached_property
    def bare(self) -> str:
        """Without the password or the query that its address may hold."""
        return _CREDENTIALS.sub("", self.location) if "://" in self.location else self.location

    @cached_property
    def shown(self) -> str:
        return Source("", self.written).bare if self.written else self.bare

    @property
    def title(self) -> str:
        return f"{self.name} ({self.shown})" if self.name else self.shown

    @cached_property
    def identity(self) -> str:
        """Equal for two spellings of one source."""
        spelt = _USUAL_PORT.sub(r"\1\2", self.bare.lower().rstrip("/\\"))
        return NUGET_ORG if _NUGET_ORG.match(spelt) else spelt


def basic(user: str, password: str) -> str:
    """The value of the Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
