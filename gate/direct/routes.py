"""Where a package really comes from, which decides who may be asked about it."""

from collections.abc import Callable, Sequence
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

    def of(
        self, asked: Sequence[Wanted], private: Sequence[str], *, installed: bool = True
    ) -> dict[Wanted, list[Route]]:
        """A route for each way in which some project gets it. `private` patterns keep names from the public source."""
        hidden = private_among(asked, private)

        def routes(wanted: Wanted) -> list[Route]:
            if wanted.ecosystem.has_catalog:
                return self.nuget.of(wanted, private=wanted in hidden) if self._heeds_nuget else []
            is_read = wanted.ecosystem.indexed
            return self._releases.of(wanted, private=wanted in hidden, installed=installed) if is_read else []

        return {wanted: routes(wanted) for wanted in asked}

    def notes(self) -> list[str]:
        return self.nuget.notes() + (self._releases.notes() if "_releases" in vars(self) else [])
