"""Where the web server listens, and whom it answers."""

import ipaddress
from typing import Self

from pydantic import Field, model_validator

from licensestream.queries.answers.settings import TokenSettings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().rstrip(".").rpartition(".")[2] == "localhost"


class WebSettings(TokenSettings):
    host: str = Field("127.0.0.1", description="The address that the pages and the API listen on.")
    port: int = Field(
        8470, ge=0, le=65535, description="Their port. 0 picks a free one, as does the default when it is taken."
    )
    allow_anonymous: bool = Field(False, description="Listen beyond loopback without a token.")
    web_fetches_per_minute: int = Field(
        3000,
        ge=0,
        description="The most versions a minute that the server asks registries for; whole packages have as many "
        "again. 0 never asks.",
    )

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        self.refuse_empty_token()
        if self.write_token and self.write_token == self.token:
            raise ValueError("The write token is the same as the token, so every reader could write. Make another")
        if not (is_loopback(self.host) or self.token or self.allow_anonymous):
            raise ValueError("Listening beyond loopback needs --token, or --allow-anonymous to let anyone in")
        return self
