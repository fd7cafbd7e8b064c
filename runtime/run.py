"""How a stage reports on itself. `app` records it, serves it as metrics, and asks the stage to stop."""

import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from licensestream.runtime.findings import Contact, Finding


@dataclass
class Run:
    stage: str
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    stopping: threading.Event = field(default_factory=threading.Event)
    counts: Counter[str] = field(default_factory=Counter)
    watermark: str | None = None
    done: int = 0
    total: int = 0
    """With `done`, the progress of the work in hand."""
    checked_at: datetime | None = None
    beat_at: float = field(default_factory=time.monotonic)
    _contacts: dict[str, Contact] = field(default_factory=dict, init=False)
    _notes: dict[str, Finding] = field(default_factory=dict, init=False)

    def beat(self) -> None:
        """The work loop turned, if only to wait for a server. A stage silent for minutes is restarted."""
        self.beat_at = time.monotonic()

    def checked(self) -> None:
        """The source answered, with news or without. Freshness counts from here."""
        self.checked_at = datetime.now(UTC)
        self.beat()

    def contact(self, name: str, title: str) -> Contact:
        """Several titles may share a gate's `name`, which fails if any of them does."""
        return self._contacts.setdefault(title, Contact(name, title))

    def note(self, name: str, finding: Finding | None) -> None:
        if finding:
            self._notes[name] = finding
        else:
            self._notes.pop(name, None)

    def slowed(self, source: str, why: str | None) -> None:
        """Says why a source is polled less often than was set, or with None that it is not."""
        name = f"{source}_polling"
        if bool(why) != (name in self._notes):
            import structlog

            structlog.get_logger().warning(why or "Polling is back at its usual pace", gate=name)
        self.note(name, Finding(name, "warning", why, "polling slowed") if why else None)

    def findings(self, patience: float) -> list[Finding]:
        """A server is unreachable once it has been asked in vain for `patience` seconds."""
        found = [contact.finding(patience) for contact in list(self._contacts.values())]
        return [*filter(None, found), *self._notes.copy().values()]

    def rest(self, seconds: float) -> bool:
        """Waits, beating meanwhile. False if the stage should stop."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.stopping.wait(min(left, 1)):
            self.beat()
        return not self.stopping.is_set()
