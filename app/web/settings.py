"""Where the web server listens, and whom it answers."""

from pydantic import Field

from licensestream.queries.settings import TokenSettings


class WebSettings(TokenSettings):
    host: str = Field("127.0.0.1", description="The address that the pages and the API listen on.")
    port: int = Field(
        8470, ge=0, le=65535, description="Their port. 0 picks a free one, as does the default when it is taken."
    )
    allow_anonymous: bool = Field(False, description="Listen beyond loopback without a token.")
    web_fetches_per_minute: int = Field(
        3000, ge=0, description="The most packages a minute that the server asks nuget.org for. 0 never asks."
    )
