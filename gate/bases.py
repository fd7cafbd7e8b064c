"""Fetches the base that a policy extends by its address."""

import hashlib
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, urljoin, urlsplit

from pydantic import Field, SecretStr, model_validator

from licensestream.schema.trust import TrustSettings

MAX_BYTES = 4 * 2**20
_MAX_REDIRECTS = 5
_PORTS = {"http": 80, "https": 443}
_SECRET = re.compile(r"token|secret|password|signature|^sig$|key$", re.IGNORECASE)


class PolicySettings(TrustSettings):
    policy_token: SecretStr | None = Field(None, description="The bearer token for a base policy's private address.")
    policy_host: str | None = Field(
        None,
        pattern=r"^([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?$",
        description="The one host that `POLICY_TOKEN` is sent to, with its port if that is not the usual one.",
    )
    policy_timeout_seconds: float = Field(30, gt=0, description="The most time for fetching all of a policy's bases.")

    @model_validator(mode="after")
    def _has_a_host(self) -> Self:
        if self.policy_token and not self.policy_host:
            raise ValueError("LICENSESTREAM_POLICY_TOKEN needs LICENSESTREAM_POLICY_HOST, the one host that may see it")
        if self.policy_token and not re.fullmatch(r"\s*[!-~]+\s*", self.policy_token.get_secret_value()):
            raise ValueError("LICENSESTREAM_POLICY_TOKEN must be the token alone, with no spaces")
        return self


class Access(NamedTuple):
    """How addresses are reached. `cache` is the folder that also holds registries' answers."""

    settings: PolicySettings | None = None
    cache: Path | None = None
    offline: bool = False
    tell: Callable[[str], None] = lambda _note: None


def is_address(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+:", text))  # One letter is a drive.


def shown(address: str) -> str:
    return re.sub(r"[?#].*", "", re.sub(r"//.*@", "//", address))[:300]


def _is_protected(address: str) -> bool:
    """Whether nobody on the way can read or change the exchange."""
    parts = urlsplit(address)
    with suppress(ValueError):
        return parts.scheme == "https" or parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    return False


def _check(address: str, *, pinned: bool) -> None:
    parts = urlsplit(address)
    if parts.scheme not in _PORTS or not parts.hostname:
        raise ValueError("it is no https address. A base that was fetched can name no local file.")
    if not (pinned or _is_protected(address)):
        raise ValueError("anyone on the way can change what plain http brings. Use https, or add extends_sha256.")


def _headers(address: str, settings: PolicySettings) -> dict[str, str]:
    headers = {"User-Agent": "licensestream", "Accept": "application/vnd.github.raw, */*"}
    parts, trusted = urlsplit(address), urlsplit(f"//{settings.policy_host}")
    usual = _PORTS[parts.scheme]
    is_trusted = (parts.hostname, parts.port or usual) == (trusted.hostname, trusted.port or usual)
    if settings.policy_token and is_trusted and _is_protected(address):
        headers["Authorization"] = f"Bearer {settings.policy_token.get_secret_value().strip()}"
    return headers


async def _download(address: str, settings: PolicySettings, seconds: float, *, pinned: bool) -> bytes:
    import asyncio

    import aiohttp
    import httpx

    from licensestream.registries.http.transport import Lasting, TooLarge, Transport

    try:
        async with asyncio.timeout(seconds), Transport(aiohttp.ClientTimeout(), settings) as transport:
            for _ in range(_MAX_REDIRECTS + 1):
                url = str(httpx.URL(address).copy_with(userinfo=b""))
                answer = await transport.exchange(url, _headers(url, settings), MAX_BYTES)
                if answer.status == 200:
                    return answer.body
                location = answer.response().headers.get("location")
                if answer.status not in (301, 302, 303, 307, 308) or not location:
                    cure = "Check the address, and LICENSESTREAM_POLICY_TOKEN and _POLICY_HOST if it is private."
                    raise ValueError(f"it answered {answer.status}. {cure if answer.status < 429 else 'Try again.'}")
                address = urljoin(url, location)
                if url.startswith("https:") and urlsplit(address).scheme != "https":
                    raise ValueError("it redirects away from https. Name the base's final address.")
                _check(address, pinned=pinned)
    except TooLarge as error:
        raise ValueError(f"it is {error}. Check the address.") from None
    except TimeoutError:
        limit = f"{settings.policy_timeout_seconds:g} seconds (LICENSESTREAM_POLICY_TIMEOUT_SECONDS)"
        raise ValueError(f"it did not arrive in {limit}. Try again, or use its last copy with --offline.") from None
    except httpx.InvalidURL:
        raise ValueError("it is no valid address. Correct it.") from None
    except Lasting as error:
        raise ValueError(f"{error}.") from None
    except httpx.TransportError as error:
        raise ValueError(f"it cannot be reached ({error}). Try again, or use its last copy with --offline.") from None
    raise ValueError(f"it redirects more than {_MAX_REDIRECTS} times. Name the base's final address.")


class Fetcher:
    """For one chain, whose bases share a deadline. Every fault is a ValueError."""

    def __init__(self, access: Access) -> None:
        self._access, self._settings = access, access.settings or PolicySettings()
        self._deadline = time.monotonic() + self._settings.policy_timeout_seconds
        self._fetched: dict[str, bytes] = {}

    def get(self, address: str, pin: str | None) -> bytes:
        """A copy stands in only under `offline`, or if it has the pinned hash: an old base may lack a new denial."""
        import asyncio

        parts = urlsplit(address)
        if "@" in parts.netloc or any(_SECRET.search(name) for name, _ in parse_qsl(parts.query)):
            raise ValueError("the address holds a secret, and policies are shared. Set LICENSESTREAM_POLICY_TOKEN.")
        _check(address, pinned=bool(pin))
        if copy := self._copy(address):
            day, content = copy
            if pin == hashlib.sha256(content).hexdigest():
                return content
            if self._access.offline:
                self._access.tell(f"Using the copy of {shown(address)} from {day}.")
                return content
        if self._access.offline:
            raise ValueError("the cache has no copy of it. Run once without --offline.")
        seconds = self._deadline - time.monotonic()
        self._fetched[address] = asyncio.run(_download(address, self._settings, seconds, pinned=bool(pin)))
        return self._fetched[address]

    def _copy(self, address: str) -> tuple[str, bytes] | None:
        from licensestream.gate.direct.cache import Cache

        folder = self._access.cache
        match folder and Cache(folder / "policies", forever=True).get(address):
            case [str(day), str(content)]:
                return day, content.encode("latin-1", errors="replace")
        return None

    def keep(self) -> None:
        """Once what was fetched has proved to be a policy, so that a login page never displaces a good copy."""
        if self._access.cache and self._fetched:
            from licensestream.gate.direct.cache import Cache

            cache = Cache(self._access.cache / "policies", pruned=False)
            for address, content in self._fetched.items():
                cache.put(address, [str(datetime.now(UTC).date()), content.decode("latin-1")], 0)
