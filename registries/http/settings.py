"""Settings of the HTTP client and of the fetching of licence documents."""

import re
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field, IPvAnyNetwork, SecretStr, field_validator

from licensestream.schema.trust import TrustSettings

WEB_ADDRESS = r"(?i)^https?://[^\s/]\S*$"
LOOSE_PASSWORD = re.compile(r"(?i)^(https?://[^/?#:\[]*:)(?![0-9]*(?:/|$)|[^/?#]*@)([^@]*)(?=@)")
"""One that holds / ? or #, which would end the host. What follows would be shown as a path."""


def without_loose_password(value: object) -> object:
    if isinstance(value, str) and LOOSE_PASSWORD.match(value):
        raise ValueError("its password holds / ? or #, which an address writes as %2F, %3F and %23")
    return value


def _listed(value: object) -> object:
    return value.replace(",", " ").replace(";", " ").split() if isinstance(value, str) else value


class HttpSettings(TrustSettings):
    model_config = ConfigDict(str_strip_whitespace=True)  # An address from a secret store often ends in a newline.

    http_requests_per_second: float = Field(
        0, ge=0, description="The most requests a second that one process sends to configured servers. 0 is no cap."
    )
    http_timeout_seconds: float = Field(
        30, gt=0, description="How long a configured server may stay silent before the request is tried again."
    )
    http_lowest_bytes_per_second: int = Field(
        10_000, gt=0, description="An answer that falls twice that time behind this rate is given up, and tried again."
    )

    _addresses = field_validator("*")(without_loose_password)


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
