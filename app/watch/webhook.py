"""Posts to a webhook until it accepts. Its URL is a secret, so messages name only the host."""

import base64
import hmac
import time
from contextlib import suppress

import httpx
import structlog

from licensestream.schema.errors import Refused, Unavailable
from licensestream.watch.bodies import body_of, format_of
from licensestream.watch.exchange import Later, Overdue, exchange
from licensestream.watch.messages import Message
from licensestream.watch.settings import WatchSettings

_TRIES_ONCE = 6
_MISSES_ONCE = 2
_SHORTEST_KEY = 24

log = structlog.get_logger()


def back_off(faults: int, longest: float = 60) -> float:
    return min(0.25 * (1 << min(faults - 1, 16)), longest)


def _key(secret: str, source: str) -> bytes:
    with suppress(ValueError):
        if len(key := base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)) >= _SHORTEST_KEY:
            return key
    cure = "Make one with: echo whsec_$(openssl rand -base64 32)"
    raise Refused(f"The secret for {source} is not {_SHORTEST_KEY} bytes or more in Base64. {cure}")


class Webhook:
    def __init__(
        self, url: str, *, patient: bool, settings: WatchSettings | None = None, source: str = "--webhook"
    ) -> None:
        """A `patient` one never gives up on a fault that may pass. `source` says where the URL was given."""
        try:
            self.url = httpx.URL(url.strip())
            if self.url.scheme not in ("http", "https") or not self.url.host or (self.url.port or 0) > 65535:
                raise ValueError
        except (httpx.InvalidURL, ValueError):
            raise Refused(f"The webhook is no http or https URL. Correct {source}.") from None
        self._trust = settings = settings or WatchSettings()
        self.format = format_of(self.url.host) if settings.webhook_format == "auto" else settings.webhook_format
        self.source, self._patient, self._seconds = source, patient, settings.webhook_seconds
        self._key = _key(settings.webhook_secret.get_secret_value(), source) if settings.webhook_secret else None

    def post(self, message: Message) -> None:
        body, tries, misses = body_of(message, self.format), 0, 0
        while True:
            tries += 1
            try:
                # A receiver that is only slow gets longer, or it would get the same alert for ever.
                return self.send(message.id, body, self._seconds * (1 << min(misses, 2)))
            except Refused as error:
                raise Refused(f"{error} The alert is kept.") from None
            except Later as fault:
                misses += isinstance(fault, Overdue)
                if not self._patient and (tries == _TRIES_ONCE or misses == _MISSES_ONCE):
                    raise Unavailable(f"{fault} The alert is kept, for {self.source}.") from None
                log.warning("The alert will be posted again", cause=str(fault), id=message.id, receiver=self.source)
                time.sleep(max(back_off(tries), fault.seconds))

    def send(self, message_id: str, body: bytes, seconds: float | None = None) -> None:
        """One try."""
        headers = {"webhook-id": message_id, "webhook-timestamp": (stamp := str(int(time.time())))}
        if self._key:
            signature = hmac.digest(self._key, f"{message_id}.{stamp}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        who = f"The webhook at {self.url.host}"
        response = exchange(who, self.url, body, headers, seconds or self._seconds, self._trust, read=False)
        if not response.is_success:
            also = f", or its format, which is {self.format}" * (response.status_code == 400)
            raise Refused(f"{who} answered HTTP {response.status_code}. Correct {self.source}{also}.")
