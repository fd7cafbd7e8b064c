"""Spares a command the work that its libraries do for nothing as they load."""

import atexit
import gc
import os
import sys
from typing import Any

QUICK = ("lookup", "check", "notices", "projects", "who-uses", "init-policy", "policy", "classify")
"""They start quickly, and set logs up only if they come to need them."""
_UNUSED = ("httpx._main", "rich.traceback")
"""httpx and structlog load these, with pygments, unless that fails: a command line, and coloured tracebacks."""


def lighten(command: str) -> None:
    """Changes the whole process, so only the program's entry point calls it, before it imports anything more."""
    if command not in QUICK:
        return
    gc.set_threshold(50_000)  # Imports and manifests make many objects and few cycles.
    atexit.register(gc.freeze)  # Or they are all walked once more at the exit.
    # pydantic would read the entry points of every installed distribution.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    modules: dict[str, Any] = sys.modules
    for name in _UNUSED:
        modules.setdefault(name, None)
