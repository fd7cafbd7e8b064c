"""What is asked of one source or one package on disk, and what can come of it."""

from pathlib import Path
from typing import NamedTuple

from licensestream.gate.manifests.dependencies import printable
from licensestream.registries.nuget.folders import Installed
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.registries.registry import Release
from licensestream.registries.releases.protocol import Fetched
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.registries.sources import Source
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.verdicts import Finding, Verdict

Read = Release | Fetched
"""All that a verdict rests on: NuGet's, or another registry's."""


class Route(NamedTuple):
    public: Source | None = None
    """Set only if the name may be sent there."""
    feeds: tuple[Source, ...] = ()
    """The company's, on the web or on disk."""
    copy: Installed | None = None
    """The restored or installed package, which answers in place of every feed."""
    why_nowhere: str = ""
    in_order: bool = False
    """Whether the package manager stops at the first feed that has the package, and asks the public source last."""


class Question(NamedTuple):
    where: Source | Path
    """A feed, or a package on disk."""
    wanted: Wanted
    """With no version, the latest listed."""
    local_only: bool = False
    """For a package on disk: use no network, even for its licence URL."""
    around: tuple[str, ...] = ()
    """Asks for the package's history instead, as a user of these versions needs it."""


def kind_of(wanted: Wanted) -> str:
    """What a message calls one of its sources."""
    return "feed" if wanted.ecosystem.has_catalog else "registry"


def unreadable(wanted: Wanted, why: str) -> Verdict:
    finding = Finding(classification="unknown", signal="none", reasoning=printable(why), unknown_reason="fetch_failed")
    return Verdict.of(wanted, finding)


class Failed(NamedTuple):
    """The source was not asked or did not answer, which never means that it lacks the package."""

    why: str


Answer = list[Verdict] | Failed
"""An empty list if the source has no such package."""


class Asking(NamedTuple):
    settings: NuGetSettings
    public: Source
    """NuGet's."""
    registries: RegistrySettings
    spdx_url: str
    offline: bool = False
    wait_seconds: float = 0
    """For licence documents that are slow to come."""
