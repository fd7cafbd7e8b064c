"""What is asked of one source or one package on disk, and what can come of it."""

from pathlib import Path
from typing import NamedTuple

from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.registries.sources import Source
from licensestream.schema.verdicts import Verdict


class Question(NamedTuple):
    where: Source | Path
    """A feed, or a package on disk."""
    name: str
    version: str | None
    """None for the latest listed."""
    local_only: bool = False
    """For a package on disk: use no network, even for its licence URL."""
    around: tuple[str, ...] = ()
    """Asks for the package's history instead, as a user of these versions needs it."""


class Failed(NamedTuple):
    """The source was not asked or did not answer, which never means that it lacks the package."""

    why: str


Answer = list[Verdict] | Failed
"""An empty list if the source has no such package."""


class Asking(NamedTuple):
    settings: NuGetSettings
    public: Source
    spdx_url: str
    offline: bool = False
    wait_seconds: float = 0
    """For licence documents that are slow to come."""
