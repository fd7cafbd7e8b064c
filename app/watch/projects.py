"""Delivers the recorded projects' alerts. Each receiver has a thread and a place of its own."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

import structlog

from licensestream.portfolio.records import Placed
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.projects import Alert
from licensestream.watch import messages
from licensestream.watch.alerts import gist
from licensestream.watch.exchange import Later
from licensestream.watch.messages import Message, digest
from licensestream.watch.places import Places
from licensestream.watch.webhook import Webhook, back_off

_REREAD_SECONDS = 3600
_REFUSED_SECONDS = 60
_TRIES_ONCE = 6

log = structlog.get_logger()


class Feed(Protocol):
    def alerts_after(self, position: int) -> Sequence[Placed]:
        """A page, which is empty at the end. Raises `Unavailable` for a fault that may pass."""


class Courier:
    """Takes alerts to one receiver, with the projects whose owner it `takes`."""

    def __init__(
        self, places: Places, name: str, post: Callable[[Message], None], takes: Callable[[str], bool], owner: str = ""
    ) -> None:
        self._places, self._post, self._takes, self._owner = places, post, takes, owner
        self._place = self._saved = places.load(name)

    def deliver(self, latest: Callable[[], Sequence[Placed]]) -> None:
        """The place moves only past what the receiver has accepted. It returns early once there is a later list."""
        start, standing = self._place, latest()
        for placed in standing:
            if placed.position > start.position or placed.alert.at > start.at:
                told = self._tell(placed.alert)
                moved = {"position": placed.position, "at": max(self._place.at, placed.alert.at)}
                self._place = self._place.model_copy(update=moved | ({} if told is None else {"told": told}))
                if told is not None:
                    self._save()
                    if latest() is not standing:
                        return
        self._save()

    def _save(self) -> None:
        if self._place is not self._saved:
            self._places.save(self._place)
            self._saved = self._place

    def _tell(self, alert: Alert) -> dict[str, str] | None:
        """If it posts, returns all that the receiver has now been told."""
        own = tuple(one for one in alert.projects if self._takes((one.owner or "").casefold()))
        told, news = self._place.told.get(alert.id), None
        if alert.change and alert.kind == "relicensing":
            news = digest(gist(alert.change), *(one.project for one in own))
        if not own or (alert.change and news == told):
            return None
        is_update = bool(told and news)
        self._post(messages.of_alert(alert.model_copy(update={"projects": own, "is_update": is_update}), self._owner))
        return self._place.telling(alert.id, news)


def _posting(webhook: Webhook) -> Callable[[Message], None]:
    def post(message: Message) -> None:
        webhook.post(message)
        log.info("Posted", kind=message.kind, id=message.id, receiver=webhook.source)

    return post


def _report(message: Message) -> None:
    cure = "Give their owners routes, or give --webhook: a new receiver gets all that stands."
    projects = message.details["projects"]
    log.warning(f"An alert has no receiver for some projects. {cure}", alert=message.lines(0)[0], projects=projects)


def couriers(places: Places, default: Webhook | None, routes: Mapping[str, Webhook], name: str | None) -> list[Courier]:
    """The default webhook gets every alert whole. Without one, what no route takes is logged."""

    def courier(webhook: Webhook, takes: Callable[[str], bool], owner: str = "") -> Courier:
        return Courier(
            places, f"watch/{digest('projects', name or webhook.url, owner)}", _posting(webhook), takes, owner
        )

    found = [courier(webhook, owner.__eq__, owner) for owner, webhook in routes.items()]
    if default:
        return [*found, courier(default, lambda _owner: True)]
    unrouted = f"watch/{digest('unrouted', name, *sorted(routes))}"
    return [*found, Courier(places, unrouted, _report, lambda owner: owner not in routes)]


def persisting(work: Callable[[], None], *, once: bool, on_fault: Callable[[], None] = lambda: None) -> None:
    """Rides out a source that is away or busy: for as long as it takes, or under `once` for some tries."""
    faults = 0
    while True:
        try:
            return work()
        except Unavailable as fault:
            if (faults := faults + 1) == _TRIES_ONCE and once:
                raise
            log.warning("Waiting to read the alerts", cause=str(fault))
            on_fault()
            time.sleep(max(back_off(faults, 5), fault.seconds if isinstance(fault, Later) else 0))


class ProjectsWatcher:
    def __init__(self, feed: Feed, team: Collection[Courier], poll_seconds: float = 1) -> None:
        self._feed, self._team, self._poll_seconds = feed, team, poll_seconds
        self._standing: list[Placed] = []
        """Where each matter ended up, in the feed's order. It is replaced, never changed."""
        self._read_whole_at: float | None = None
        self._faults: dict[Courier, Exception] = {}
        self.stopping = threading.Event()

    def _read(self) -> None:
        """From the start now and then, and after a fault, since the index may have been replaced."""
        whole = self._read_whole_at is None or time.monotonic() - self._read_whole_at > _REREAD_SECONDS
        found = [] if whole else list(self._standing)
        while page := self._feed.alerts_after(found[-1].position if found else -1):
            found += page
        if whole or len(found) > len(self._standing):
            self._standing = sorted({one.alert.id: one for one in found}.values(), key=lambda one: one.position)
        if whole:
            self._read_whole_at = time.monotonic()

    def _forget(self) -> None:
        self._read_whole_at = None

    def _serve(self, courier: Courier, once: bool) -> None:
        while True:
            pause = self._poll_seconds / 4
            try:
                courier.deliver(lambda: self._standing)
                self._faults.pop(courier, None)
            except Exception as error:
                self._faults[courier] = error
                pause = _REFUSED_SECONDS if isinstance(error, Refused) else 5 * self._poll_seconds
                if len(self._team) > 1 or not (once or isinstance(error, Refused)):
                    log.error("A receiver's alerts are waiting", cause=str(error))
            if once or self.stopping.wait(pause):
                return

    def _raise_if_hopeless(self) -> None:
        faults = list(self._faults.values())
        for fault in faults:
            if not isinstance(fault, Refused | Unavailable | OSError):
                raise fault
        if len(self._team) == 1 and faults and isinstance(faults[0], Refused):
            raise faults[0]

    def run(self, *, once: bool) -> None:
        """With `once`, every receiver gets what it will take before the first fault is raised."""
        persisting(self._read, once=once)
        threads = [threading.Thread(target=self._serve, args=[one, once], daemon=True) for one in self._team]
        for thread in threads:
            thread.start()
        try:
            if once:
                for thread in threads:
                    thread.join()
                for fault in self._faults.values():
                    raise fault
                return
            log.info("Watching the recorded projects")
            while not self.stopping.wait(self._poll_seconds):
                self._raise_if_hopeless()
                persisting(self._read, once=False, on_fault=self._forget)
        finally:
            self.stopping.set()
