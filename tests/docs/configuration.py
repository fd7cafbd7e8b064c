"""Writes docs/configuration.md from the settings classes: `python -m tests.docs.configuration`."""

import inspect
import typing
from pathlib import Path

from licensestream.gate.bases import PolicySettings
from licensestream.producers.following import BudgetSettings, FollowSettings
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.producers.nuget.settings import WalkSettings
from licensestream.producers.releases.settings import ReleaseSettings, TrackSettings
from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.queries.answers.settings import ClientSettings, DirectSettings, TokenSettings, WaitSettings
from licensestream.registries.http.settings import FetchSettings, HttpSettings
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.rejects import RejectSettings
from licensestream.runtime.settings import StageSettings
from licensestream.runtime.trust import TrustSettings
from licensestream.services.backend import BackendSettings
from licensestream.services.programs import MirrorSettings
from licensestream.services.settings import QualitySettings, UpkeepSettings
from licensestream.sinks.settings import SinkSettings
from licensestream.streams.settings import ReplaySettings, StreamSettings
from licensestream.watch.settings import WatchSettings
from licensestream.web.settings import WebSettings

DOCS = Path(__file__).parents[2] / "docs"
SECTIONS = {
    "Servers": (BackendSettings, Kafka),
    "A company's network": (TrustSettings, MirrorSettings),
    "Catalog and SPDX": (NuGetSettings, WalkSettings, FollowSettings, BudgetSettings, SpdxSettings),
    "npm, PyPI and Maven": (RegistrySettings, TrackSettings, ReleaseSettings),
    "Fetching": (HttpSettings, FetchSettings),
    "Licence database": (LicenseDbSettings,),
    "Stream and sink": (StreamSettings, SinkSettings, RejectSettings),
    "Pages, API and clients": (WebSettings, TokenSettings, ClientSettings, DirectSettings, WaitSettings, WatchSettings),
    "Base policies": (PolicySettings,),
    "Stages and upkeep": (StageSettings, UpkeepSettings, ReplaySettings),
    "Quality gates": (QualitySettings,),
}
HEAD = """# Configuration

Each setting is an environment variable with the prefix `LICENSESTREAM_`, and a flag of the commands that it affects:
`POLL_SECONDS` below is `LICENSESTREAM_POLL_SECONDS` and `--poll-seconds`. A flag outranks its variable, and an empty
variable counts as unset, but an empty `TOKEN` is an error.
Give secrets as variables, since other users of a machine can read a command line.

<!-- Written by `python -m tests.docs.configuration`, from the descriptions in the code. -->
"""


def _row(name, field):
    default = "the platform's data folder" if name == "home" else ""
    if isinstance(field.default, bool | int | float | str):
        default = f"`{str(field.default).lower() if isinstance(field.default, bool) else field.default}`"
    choices = typing.get_args(field.annotation) if typing.get_origin(field.annotation) is typing.Literal else ()
    meaning = field.description + (f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else "")
    return f"| `{name.upper()}` | {default} | {meaning.replace('|', '&#124;')} |\n"


def page():
    text = HEAD
    for title, groups in SECTIONS.items():
        fields = {
            k: v for group in groups for k, v in group.model_fields.items() if k in inspect.get_annotations(group)
        }
        text += f"\n## {title}\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
        text += "".join(_row(name, field) for name, field in fields.items())
    return text


if __name__ == "__main__":
    (DOCS / "configuration.md").write_text(page())
