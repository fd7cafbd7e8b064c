"""Tells the demo's home from a real one, by a file in it that holds the command which reaches it."""

from pathlib import Path

from licensestream.runtime.config import Config
from licensestream.services.backend import BackendSettings

_MARK = "SAMPLE"


def mark_as_sample(home: Path, command: str) -> None:
    (home / _MARK).write_text(command, encoding="utf-8", errors="replace")


def sample_command(config: Config) -> str | None:
    """None for a real index."""
    try:
        return (config.get(BackendSettings).home.expanduser() / _MARK).read_text(encoding="utf-8")
    except OSError:
        return None
