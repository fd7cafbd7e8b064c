"""Where a package really comes from, which decides who may be asked about it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from licensestream.gate.direct.nuget_routes import NuGetRoutes
from licensestream.gate.direct.questions import Route
from licensestream.schema.identity.purls import Wanted, private_among

if TYPE_CHECKING:
    from licensestream.gate.direct.release_routes import ReleaseRoutes


class Routes:
    """Those of npm, PyPI and Maven are made only when one of their packages is asked about."""

    def __init__(
        self, nuget: NuGetRoutes, releases: "Callable[[], ReleaseRoutes]", *, heeds_nuget: bool = True
    ) -> None:
        self.nuget, self._make_releases, self._heeds_nuget = nuget, releases, heeds_nuget

    @cached_property
    def _releases(self) -> "ReleaseRoutes":
        return self._make_releases()

    def of(self, wanted: Wanted, *, private: bool) -> list[Route]:
        """One for each way in which some project gets it. `private` keeps a name from the public source."""
        if wanted.ecosystem.has_catalog:
            return self.nuget.of(wanted, private=private) if self._heeds_nuget else []
        return self._releases.of(wanted, private=private) if wanted.ecosystem.indexed else []

    def shared(self, packages: Iterable[Wanted], private: Sequence[str] = ()) -> list[Wanted]:
        """Those that the shared index may be told of, whether or not they are installed."""
        hidden = private_among(packages := list(packages), private)
        return [one for one in packages if any(route.public for route in self.of(one, private=one in hidden))]

    def notes(self) -> list[str]:
        return self.nuget.notes() + (self._releases.notes() if "_releases" in vars(self) else [])
