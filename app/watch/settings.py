"""Where `watch` posts, and in what form."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from licensestream.schema.trust import TrustSettings

Format = Literal["auto", "json", "slack", "teams"]


class WatchSettings(TrustSettings):
    webhook: SecretStr | None = Field(None, description="The URL that `watch` posts to, such as one of Slack's.")
    webhook_format: Format = Field("auto", description="The body: json, slack, teams, or auto to go by the URL's host.")
    webhook_secret: SecretStr | None = Field(
        None, description="Signs each post, as Standard Webhooks does: whsec_ and at least 24 bytes in Base64."
    )
    webhook_seconds: float = Field(
        30, gt=0, le=600, description="How long a whole post may take. After a miss it is doubled, twice at most."
    )
    webhook_routes: Path | None = Field(None, description="A TOML file that gives projects' owners their own webhooks.")
    watch_state: Path | None = Field(
        None, description="Where `watch --server` remembers what it posted. By default, watch.json in the home."
    )
