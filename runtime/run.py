"""How a stage reports on itself. `app` records it, serves it as metrics, and asks the stage to stop."""

import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime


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

    def beat(self) -> None:
        """The work loop turned, if only to wait for a server. A stage silent for minutes is restarted."""
        self.beat_at = time.monotonic()

    def checked(self) -> None:
        """The source answered, with news or without. Freshness counts from here."""
        self.checked_at = datetime.now(UTC)
        self.beat()

    def rest(self, seconds: float) -> bool:
        """Waits, beating meanwhile. False if the stage should stop."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.stopping.wait(min(left, 1)):
            self.beat()
        return not self.stopping.is_set()
