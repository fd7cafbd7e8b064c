"""Gives each request its turn, and refuses a body that would cost too much before it is parsed."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from licensestream.schema.projects import MAX_PACKAGES
from licensestream.web.guard import MAX_BODY_BYTES, PROBES, WRITABLE
from licensestream.web.load.lanes import Busy, Lanes

MAX_VALUES = 20_000
BODY_SECONDS = 60

_UNSIZED_BYTES = 2**20
_VALUES_A_PACKAGE = 25


def _bounded(receive: Receive, most_values: int | None, declared: int) -> Receive:
    """A value of JSON takes three bytes, and a hundred once parsed. So they are counted, by what separates them."""
    deadline, values, received = time.monotonic() + BODY_SECONDS, 0, 0
    is_whole = False

    async def take() -> Message:
        nonlocal values, received, is_whole
        if is_whole:  # Only a disconnection is left to hear of.
            return await receive()
        try:
            message = await asyncio.wait_for(receive(), deadline - time.monotonic())
        except TimeoutError:
            raise HTTPException(408, f"The request took more than {BODY_SECONDS} seconds to arrive.") from None
        body, is_whole = message.get("body", b""), not message.get("more_body")
        received += len(body)
        if max(declared, received) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The request is larger than {MAX_BODY_BYTES >> 20} MB. Send it in parts.")
        if most_values and (values := values + sum(map(body.count, (b",", b"[", b"{")))) > most_values:
            raise HTTPException(422, f"The body has more than {most_values:,} values. Send it in parts.")
        return message

    return take


@dataclass(frozen=True)
class Admission:
    app: ASGIApp
    refuse: Callable[[Request, Exception], Awaitable[Response]]
    lanes: Lanes = field(default_factory=lambda: Lanes())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in (*PROBES, "/healthz", "/metrics"):
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        declared = int(headers.get("content-length", 0))
        most: int | None = _VALUES_A_PACKAGE * MAX_PACKAGES if scope["path"].startswith(WRITABLE) else MAX_VALUES
        if headers.get("content-type", "").lower().startswith(("multipart/", "application/x-www-form-urlencoded")):
            most = None
        size = _UNSIZED_BYTES if "transfer-encoding" in headers else declared * (declared <= MAX_BODY_BYTES)
        try:
            async with self.lanes.turn(size):
                return await self.app(scope, _bounded(receive, most, declared), send)
        except Busy as busy:
            return await (await self.refuse(Request(scope), busy))(scope, receive, send)
