"""Watches through a licensestream server, over HTTP alone."""

import json
import time
from collections.abc import Callable, Iterator, Sequence

import httpx
import structlog

from licensestream.gate.answers import NOT_INDEXED
from licensestream.portfolio.records import AlertsPage, Placed
from licensestream.queries.answers.settings import ClientSettings
from licensestream.queries.answers.wire import Problem, Verdicts
from licensestream.schema.changes import Change
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.record import M, Model
from licensestream.schema.trust import TrustSettings
from licensestream.watch import messages
from licensestream.watch.alerts import Holdings, Reread, gist
from licensestream.watch.exchange import exchange
from licensestream.watch.places import Places
from licensestream.watch.projects import persisting
from licensestream.watch.webhook import Webhook

_SECONDS = 60
_BATCH = 1000

log = structlog.get_logger()


class _Followed(Model):
    changes: list[Change]


class Server:
    def __init__(self, client: ClientSettings, trust: TrustSettings | None = None) -> None:
        self._client, self._trust = client, trust or TrustSettings()
        try:
            self._base = httpx.URL(f"{(client.server or '').rstrip('/')}/api/v1/")
        except httpx.InvalidURL:
            raise Refused("The server's address is no URL. Correct --server.") from None
        self._who = self._base.netloc.decode()  # Without any password in the URL.
        token = client.token.get_secret_value().strip() if client.token else ""
        if not (token.isascii() and token.isprintable()):
            raise Refused("The token holds a character that a header cannot. Correct LICENSESTREAM_TOKEN.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tracked: set[str] = set()

    def _ask(self, model: type[M], path: str, body: object = None) -> M:
        content = None if body is None else json.dumps(body).encode()
        response = exchange(self._who, self._base.join(path), content, self._headers, _SECONDS, self._trust, read=True)
        if response.status_code == 401:
            raise Refused(f"{self._who} wants another token. Set LICENSESTREAM_TOKEN to the server's.")
        try:
            if response.is_success:
                return model.model_validate_json(response.content)
            detail = Problem.model_validate_json(response.content).detail
        except ValueError:  # A proxy may be standing in for it.
            cause = f"{self._who} sent HTTP {response.status_code}, but not a licensestream answer."
            raise Unavailable(f"{cause} Check --server.") from None
        if response.status_code == 404:
            raise Refused(f"{self._who} serves no alerts. Check --server, or upgrade the server.")
        raise Refused(f"{self._who} says: {detail}")

    def alerts_after(self, position: int) -> list[Placed]:
        return self._ask(AlertsPage, f"alerts?after={position}&limit=100").alerts

    def changes(self, purls: Sequence[str]) -> Iterator[Change]:
        for start in range(0, len(purls), _BATCH):
            yield from self._ask(_Followed, "changes/follow", {"packages": purls[start : start + _BATCH]}).changes

    def track(self, wanted: list[Wanted]) -> None:
        """Asking has them tracked. What the server could not fetch is asked for again at the next reading."""
        purls = sorted({one.purl for one in wanted} - self._tracked)
        try:
            for start in range(0, len(purls), _BATCH):
                asked = purls[start : start + _BATCH]
                found = self._ask(Verdicts, "verdicts", {"purls": asked, "offline": self._client.offline}).verdicts
                self._tracked |= {purl for purl, one in zip(asked, found, strict=True) if NOT_INDEXED not in one.flags}
        except Unavailable as error:
            log.warning("Some packages are not tracked yet", cause=str(error))
        else:
            if left := len(set(purls) - self._tracked):
                log.warning("Some packages are not tracked yet", cause=f"The server has yet to fetch {left:,}.")


class RemoteWatcher:
    """For the user of some manifests. Its place is the last revision of each change that it dealt with."""

    def __init__(
        self, server: Server, places: Places, name: str, read_holdings: Callable[[], Holdings], webhook: Webhook
    ) -> None:
        self._server, self._places, self._webhook = server, places, webhook
        self._place, self._manifests = places.load(name), Reread(read_holdings)
        self._changes: list[Change] = []

    def _read(self) -> None:
        self._manifests.refresh()
        self._changes = sorted(self._server.changes(self._manifests.holdings.purls()), key=lambda change: change.at)

    def _tell(self, change: Change) -> None:
        place, holdings = self._place, self._manifests.holdings
        if change.revision <= place.revisions.get(change.id, 0) or not (versions := holdings.behind(change)):
            return
        told = place.told.get(change.id)
        news = messages.digest(gist(change)) if change.kind == "relicensing" else None
        if news != told:
            self._webhook.post(messages.of_change(change, versions, bool(told and news), place.name))
            log.info("Posted", kind=change.kind, package=change.name, version=change.after.version)
        revisions = place.revisions | {change.id: change.revision}
        self._place = place.model_copy(update={"told": place.telling(change.id, news), "revisions": revisions})
        self._places.save(self._place)

    def run(self, *, once: bool, poll_seconds: float = 5) -> None:
        log.info("Watching", packages=len(self._manifests.holdings))
        while True:
            persisting(self._read, once=once)
            for change in self._changes:
                self._tell(change)
            if once:
                return
            time.sleep(poll_seconds)
