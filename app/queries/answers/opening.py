"""Chooses who answers a command."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from licensestream.gate.answers import IndexAnswers
from licensestream.queries.answers.settings import ClientSettings, DirectSettings, WaitSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused

if TYPE_CHECKING:
    from licensestream.gate.direct.answers import RoutedAnswers
    from licensestream.gate.direct.questions import Asking
    from licensestream.gate.direct.release_routes import ReleaseRoutes
    from licensestream.gate.direct.routes import Routes
    from licensestream.gate.manifests.manifest import Manifest


@contextmanager
def open_answers(config: Config) -> Iterator[IndexAnswers]:
    """Each branch imports only its own half, to keep a lookup quick."""
    client = config.get(ClientSettings)
    if client.server:
        from licensestream.queries.answers.remote import RemoteAnswers

        with RemoteAnswers.of(config) as remote:
            yield remote
        return

    from licensestream.queries.answers.demand import Demand
    from licensestream.queries.answers.local import LocalAnswers
    from licensestream.services.backend import connect

    with connect(config) as backend, backend.database() as db:
        yield LocalAnswers(backend.kafka, lambda: nullcontext(db), None if client.offline else Demand(backend))


def _routes(config: Config, manifests: "Sequence[Manifest]", nuget_config: bool) -> "Routes":
    """Without `nuget_config`, NuGet's packages are all left to the index."""
    from licensestream.gate.direct.nuget_routes import NuGetRoutes
    from licensestream.gate.direct.routes import Routes
    from licensestream.registries.nuget.config import Configs
    from licensestream.registries.nuget.settings import NuGetSettings
    from licensestream.registries.releases.settings import RegistrySettings

    direct = config.get(DirectSettings)

    def releases() -> "ReleaseRoutes":
        from licensestream.gate.direct.release_routes import ReleaseRoutes
        from licensestream.registries.local.addresses import Addresses

        addresses = Addresses(config.get(RegistrySettings), config.variables)
        return ReleaseRoutes(addresses, manifests, trusting=direct.project_registries)

    configs, index = Configs(config.variables, direct.nuget_config), config.get(NuGetSettings).nuget_index
    return Routes(NuGetRoutes(configs, index, manifests), releases, heeds_nuget=nuget_config)


@contextmanager
def open_routed(
    config: Config,
    manifests: "Sequence[Manifest]" = (),
    on_progress: Callable[[int, int], None] = lambda _done, _total: None,
    *,
    nuget_config: bool = True,
    weighs_copies: bool = True,
) -> "Iterator[RoutedAnswers]":
    """Answers that heed the package managers, with the index behind them unless `direct` is set."""
    from licensestream.gate.direct.answers import RoutedAnswers
    from licensestream.gate.direct.judge import Judge

    if (is_direct := config.get(DirectSettings).direct) and config.get(ClientSettings).server:
        raise Refused("--direct asks the registries, and --server a server. Drop one of them, or add --no-direct.")
    routes = _routes(config, manifests, nuget_config)
    judge = Judge(asking_of(config), cache_of(config), on_progress, lambda: set_logs_up(config))
    judge.weighs_copies = weighs_copies
    with nullcontext() if is_direct else open_answers(config) as index:
        yield RoutedAnswers(routes, judge, index)


def asking_of(config: Config) -> "Asking":
    from licensestream.gate.direct.questions import Asking
    from licensestream.producers.spdx.settings import SpdxSettings
    from licensestream.registries.nuget.settings import NuGetSettings
    from licensestream.registries.releases.settings import RegistrySettings
    from licensestream.registries.sources import Source

    nuget, offline = config.get(NuGetSettings), config.get(ClientSettings).offline
    spdx_url, seconds = config.get(SpdxSettings).spdx_url, config.get(WaitSettings).wait_seconds
    return Asking(nuget, Source("", nuget.nuget_index), config.get(RegistrySettings), spdx_url, offline, seconds)


def cache_of(config: Config) -> Path:
    from licensestream.services.backend import BackendSettings

    return config.get(DirectSettings).cache or config.get(BackendSettings).home / "cache"


def set_logs_up(config: Config) -> None:
    """Or the HTTP client would log to standard output."""
    from licensestream.runtime import logs

    logs.configure(config)
