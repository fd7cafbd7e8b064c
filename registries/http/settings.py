"""Settings of the HTTP client and of the fetching of licence documents."""

from typing import Annotated

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr

from licensestream.schema.record import Model

WEB_ADDRESS = r"(?i)^https?://[^\s/]\S*$"


def _listed(value: object) -> object:
    return value.replace(",", " ").replace(";", " ").split() if isinstance(value, str) else value


class HttpSettings(Model):
    http_requests_per_second: float = Field(
        0, ge=0, description="The most requests a second that one process sends to configured servers. 0 is no cap."
    )
    http_timeout_seconds: float = Field(
        30, gt=0, description="How long a configured server may stay silent before the request is tried again."
    )


class FetchSettings(HttpSettings):
    follow_urls: bool = Field(True, description="Whether to fetch the licence URLs that packages name.")
    link_requests_per_second: float = Field(
        5, gt=0, description="The most requests a second to one host that licence URLs name."
    )
    link_timeout_seconds: float = Field(
        15, gt=0, description="The most time for one request to a licence URL, from connecting to the last byte."
    )
    link_allowed_networks: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(_listed)] = Field(
        (), description="Networks that licence URLs may lead to besides public ones, such as 10.1.0.0/16,fd00::/8."
    )
    github_token: SecretStr | None = Field(
        None, description="Sent with requests for licence files on GitHub. Unless set, it is the plain GITHUB_TOKEN."
    )
