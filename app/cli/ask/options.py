"""The settings of the commands that ask for verdicts."""

from licensestream.cli.options import BACKEND, settings
from licensestream.gate.bases import PolicySettings
from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.queries.answers.settings import ClientSettings, DirectSettings, WaitSettings
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.registries.releases.settings import RegistrySettings

_GROUPS = (
    DirectSettings,
    ClientSettings,
    WaitSettings,
    PolicySettings,
    NuGetSettings,
    RegistrySettings,
    SpdxSettings,
    *BACKEND,
)

asking_settings = settings(*_GROUPS, shown=("direct", "server", "offline"))
