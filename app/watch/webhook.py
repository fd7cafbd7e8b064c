"""Posts to a webhook until it accepts. Its URL is a secret, so messages name only the host."""

from typing import Any

import httpx
import structlog
import tenacity
from pydantic import Field, SecretStr

from licensestream.registries.http.client import PRODUCT
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.record import Model

_BACK_OFF = tenacity.wait_exponential(multiplier=0.25, max=60) + tenacity.wait_random(0, 0.25)
_LONGEST_WAIT_SECONDS = 600
_TRIES_ONCE = 6

log = structlog.get_logger()


class WatchSettings(Model):
    webhook: SecretStr | None = Field(None, description="The URL that `watch` posts to, such as one of Slack's.")


class _Later(Unavailable):
    def __init__(self, cause: str, seconds: int = 0) -> None:
        super().__init__(cause)
        self.seconds = min(seconds, _LONGEST_WAIT_SECONDS)


def _pause(state: tenacity.RetryCallState) -> float:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, _Later)
    log.warning("The alert will be posted again", cause=str(fault))
    return max(_BACK_OFF(state), fault.seconds)


class Webhook:
    def __init__(self, url: str, *, patient: bool) -> None:
        """A `patient` one never gives up on a fault that may pass."""
        try:
            self._url = httpx.URL(url.strip())
            if self._url.scheme not in ("http", "https") or not self._url.host:
                raise ValueError
        except (httpx.InvalidURL, ValueError):
            raise Refused("The webhook is no http or https URL. Correct --webhook.") from None
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Later),
            stop=tenacity.stop_never if patient else tenacity.stop_after_attempt(_TRIES_ONCE),
            wait=_pause,
            reraise=True,
        )

    def post(self, body: dict[str, Any]) -> None:
        self._retrying(self._post, body)

    def _post(self, body: dict[str, Any]) -> None:
        host = self._url.host
        try:
            with httpx.stream("POST", self._url, json=body, headers={"User-Agent": PRODUCT}, timeout=15) as response:
                answer = f"The webhook at {host} answered HTTP {response.status_code}"
        except httpx.RequestError as error:
            raise _Later(f"The webhook at {host} did not answer ({type(error).__name__}). The alert is kept.") from None
        if response.is_server_error or response.status_code in (408, 429):
            wait = response.headers.get("Retry-After", "")[:9]
            raise _Later(f"{answer}. The alert is kept.", int(wait) if wait.isdecimal() else 0)
        if not response.is_success:
            raise Refused(f"{answer}. Correct --webhook and start again: the alert is kept.")
