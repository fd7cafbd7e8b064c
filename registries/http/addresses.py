"""Which addresses a stranger's link may lead to."""

import asyncio
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from aiohttp import AddrInfoType
from aiohttp.abc import AbstractResolver, ResolveResult

Networks = Sequence[IPv4Network | IPv6Network]

_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Some Python releases call these global: protocol assignments, tunnels, documentation, and Azure's host agent.
_SPECIAL = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "2002::/16", "3fff::/20"))
)


class NotPublic(OSError):
    """The link leads into a private network. Do not follow it."""

    def __init__(self) -> None:
        super().__init__("the address is not public")


def is_allowed(text: str, networks: Networks = ()) -> bool:
    """Whether an IP address is public or lies in one of `networks`. An IPv4 address inside IPv6 counts as itself."""
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    if any(address in network for network in networks):
        return True
    routed = address.is_global and not address.is_multicast and (address.version == 4 or address in _UNICAST)
    return routed and not any(address in network for network in _SPECIAL)


class Guard(AbstractResolver):
    """Resolves the names in links, and opens sockets only to the addresses that are allowed."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        # Look-ups of dead domains can hang. In the loop's own threads they would delay the catalog's.
        self._threads = ThreadPoolExecutor(8, "link-dns")

    def open_socket(self, target: AddrInfoType) -> socket.socket:
        """Sees the very address about to be connected to, so a name that changes its answer gains nothing."""
        family, kind, protocol, _, address = target
        if not is_allowed(address[0], self._networks):
            raise NotPublic
        return socket.socket(family, kind, protocol)

    async def check_name(self, host: str) -> None:
        """For a request through a proxy, which does its own connecting."""
        try:
            addresses = [result["host"] for result in await self._look_up(host, 0, socket.AF_UNSPEC)]
        except socket.gaierror:
            # Behind a proxy, outside names often do not resolve. One without a dot is an inside name, though.
            if "." not in host.rstrip("."):
                raise NotPublic from None
            return
        if not all(is_allowed(address, self._networks) for address in addresses):
            raise NotPublic

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        allowed = [one for one in await self._look_up(host, port, family) if is_allowed(one["host"], self._networks)]
        if not allowed:
            raise NotPublic
        return allowed

    async def _look_up(self, host: str, port: int, family: socket.AddressFamily) -> list[ResolveResult]:
        found = await asyncio.get_running_loop().run_in_executor(
            self._threads, socket.getaddrinfo, host, port, family, socket.SOCK_STREAM
        )
        return [
            ResolveResult(hostname=host, host=str(address[0]), port=port, family=kind, proto=protocol, flags=0)
            for kind, _, protocol, _, address in found
        ]

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
