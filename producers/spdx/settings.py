"""The settings of the SPDX producer."""

from pydantic import Field

from licensestream.producers.following import BudgetSettings
from licensestream.registries.http.settings import WEB_ADDRESS, HttpSettings


class SpdxSettings(BudgetSettings, HttpSettings):
    spdx_url: str = Field(
        "https://spdx.org/licenses/licenses.json",
        pattern=WEB_ADDRESS,
        description="SPDX's licenses.json; exceptions.json lies beside it.",
    )
    spdx_refresh_hours: float = Field(7 * 24, gt=0, description="How often to look for a new list, after each start.")
