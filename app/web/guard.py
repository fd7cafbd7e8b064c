"""What every request passes first: the host name and the token."""

import base64
import hmac
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from licensestream.web.settings import is_loopback

MAX_BODY_BYTES = 32 * 1024 * 1024
PROBES = ("/livez", "/readyz")
WRITABLE = "/api/v1/projects/"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def _host(headers: Headers) -> str:
    host = headers.get("host", "localhost")
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _credential(headers: Headers) -> bytes:
    """A bearer token, or the password of Basic authentication, which is what browsers and feed readers can send."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode("latin-1")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    token: str | None
    loopback_only: bool
    """Refuses other host names, or a web page could point its own at 127.0.0.1 and read the answers."""
    write_token: str | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        return await (self._refusal(scope, headers) or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        if scope["path"] in PROBES:
            return None
        if scope["method"] in ("PUT", "DELETE") and scope["path"].startswith(WRITABLE):
            if not self.write_token:
                return JSONResponse({"detail": "This server takes no writes. Start it with a --write-token."}, 403)
            if not hmac.compare_digest(_credential(headers), self.write_token.encode()):
                return JSONResponse({"detail": "Writing needs the server's LICENSESTREAM_WRITE_TOKEN."}, 403)
        elif self.token and not hmac.compare_digest(_credential(headers), self.token.encode()):
            detail = "Send the token as `Authorization: Bearer TOKEN`, or as the password under any user name."
            response = JSONResponse({"detail": detail}, 401)
            for scheme in ("Basic", "Bearer"):
                response.headers.append("WWW-Authenticate", f'{scheme} realm="licensestream"')
            return response
        if self.loopback_only and not is_loopback(_host(headers)):
            detail = "This server answers only as localhost. To use another name, give it --token or --allow-anonymous."
            return JSONResponse({"detail": detail}, 403)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            return JSONResponse({"detail": "The address holds a NUL character. Remove it."}, 400)
        return None
