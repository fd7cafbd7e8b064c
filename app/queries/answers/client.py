"""Asks a licensestream server, waits while it is busy, and turns its faults into sentences."""

import logging
import ssl
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

from pydantic import SecretStr, ValidationError
from pydantic_core import to_json

from licensestream.queries.answers.settings import ClientSettings
from licensestream.queries.answers.wire import Problem
from licensestream.runtime.config import Config
from licensestream.runtime.exchange import BadAddress, NoReply, Reply, sender_for
from licensestream.runtime.trust import tls_context
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.record import Model
from licensestream.schema.trust import distrust

PATIENCE_SECONDS = 180
"""For one whole exchange, and for a server to stop being busy."""

M = TypeVar("M", bound=Model)


def tls_for(config: Config) -> ssl.SSLContext:
    """The roots are slow to load. Plain HTTP gets a context that trusts nobody, since no redirect is followed."""
    is_plain = (config.get(ClientSettings).server or "").lower().startswith("http://")
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else tls_context(config)


def _is_busy(response: Reply) -> bool:
    """A proxy's refusal counts too. Our own 503 for an outage has a cause to show, and is not waited out."""
    is_ours = response.text.startswith('{"detail"')
    return response.status_code == 429 or (response.status_code == 503 and ("busy" in response.text or not is_ours))


class Client:
    def __init__(self, server: str, token: SecretStr | None = None, tls: ssl.SSLContext | bool = True) -> None:
        try:
            self._sender = sender_for(f"{server.rstrip('/')}/api/v1", tls, PATIENCE_SECONDS + 1)
        except BadAddress:
            raise Refused("The server's address is no URL. Correct --server.") from None
        self._server = self._sender.host
        self._headers = {b"User-Agent": b"licensestream", b"Accept": b"*/*"}
        if token:
            self._headers[b"Authorization"] = f"Bearer {token.get_secret_value()}".encode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._sender.close()

    def _exchange(
        self,
        method: str,
        path: str,
        json: object = None,
        params: Mapping[str, object] | None = None,
        headers: Mapping[bytes, bytes] | None = None,
    ) -> Reply:
        """On a thread, because a socket's timeout starts again with every byte."""
        target = f"{path}?{urlencode(params)}" if params else path
        body = None if json is None else to_json(json)
        sent = {**self._headers, **({b"Content-Type": b"application/json"} if body else {}), **(headers or {})}
        answer: Future[Reply] = Future()

        def ask() -> None:
            try:
                answer.set_result(self._sender.send(method, target, sent, body))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        try:
            return answer.result(PATIENCE_SECONDS)
        except TimeoutError:
            cause = f"no whole answer in {PATIENCE_SECONDS} seconds"
        except NoReply as error:
            if untrusted := distrust(error):
                raise Refused(f"{self._server} was not asked: {untrusted}") from None
            cause = str(error)
        raise Unavailable(f"{self._server} did not answer ({cause}). Check the server and --server.")

    def _patiently(self, method: str, path: str, **request: Any) -> Reply:
        deadline, told = time.monotonic() + PATIENCE_SECONDS, False
        while _is_busy(response := self._exchange(method, path, **request)):
            if not (asked := response.retry_after):
                break
            from licensestream.registries.http.deadlines import retry_after

            if time.monotonic() + (pause := max(retry_after(asked), 0.2)) > deadline:
                break
            if not told:
                logging.getLogger(__name__).warning("%s is busy. Waiting for it.", self._server)
                told = True
            time.sleep(pause)
        return response

    def _ask(self, method: str, path: str, optional: bool = False, **request: Any) -> Reply:
        response = self._patiently(method, path, **request)
        if response.is_success or (optional and response.status_code == 404):
            return response
        if response.status_code == 401:
            raise Refused(f"{self._server} wants another token. Set LICENSESTREAM_TOKEN to the server's.")
        kind = Unavailable if response.status_code >= 500 or response.status_code == 429 else Refused
        raise kind(f"{self._server} says: {self._read(Problem, response).detail}")

    def _read(self, model: type[M], response: Reply) -> M:
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise Unavailable(
                f"{self._server} sent HTTP {response.status_code}, but not a licensestream answer. Check --server."
            ) from None
