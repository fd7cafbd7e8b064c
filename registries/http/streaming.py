"""Plain httpx, for a body that is not read or not held whole. The caller sets the deadline."""

import httpx

from licensestream.registries.http.transport import BAD_PROXY, Lasting
from licensestream.schema.trust import TrustSettings, distrust


def streaming_client(trust: TrustSettings) -> httpx.AsyncClient:
    """It heeds the proxy variables, and raises `Lasting` for one that is wrong."""
    context = trust.context()
    try:
        return httpx.AsyncClient(timeout=None, verify=context)
    except (httpx.InvalidURL, ValueError, ImportError):  # They quote the proxy's address. SOCKS needs a package.
        raise Lasting(BAD_PROXY) from None


def fault_of(error: httpx.RequestError) -> httpx.TransportError:
    """In words that quote no address and no header."""
    if isinstance(error, Lasting):
        return error
    if cause := distrust(error):
        return Lasting(cause)
    if isinstance(error, httpx.ProxyError):
        return httpx.TransportError(f"the proxy answered HTTP {str(error)[:3]}. Check HTTPS_PROXY and NO_PROXY")
    return httpx.TransportError(type(error).__name__)
