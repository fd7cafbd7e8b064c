"""Where a command gets its answers."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from licensestream.schema.record import Model


class TokenSettings(Model):
    kept_when_empty: ClassVar[tuple[str, ...]] = ("token", "write_token")
    """A secret that a deployment failed to fill in must not turn the guard off."""

    token: SecretStr | None = Field(None, description="The bearer token that a server demands, and a client sends.")
    write_token: SecretStr | None = Field(
        None, description="The token for recording and removing projects. A server without one refuses both."
    )

    @field_validator("token", "write_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        """A secret that was read from a file often ends in a new line."""
        if token is None:
            return None
        if not (text := token.get_secret_value().strip().removeprefix("\ufeff")).isprintable():
            raise ValueError("it has a line break or a control character inside")
        return SecretStr(text)

    def refuse_empty_token(self) -> None:
        for name, token in (("token", self.token), ("write-token", self.write_token)):
            if token is not None and not token.get_secret_value().strip():
                variable = f"LICENSESTREAM_{name.replace('-', '_').upper()}"
                raise ValueError(f"{variable} or --{name} is empty, and must be a token or not be set at all")


class ClientSettings(TokenSettings):
    server: str | None = Field(
        None, pattern=r"(?i)^https?://\S+$", description="Ask the licensestream server at this URL, not the database."
    )
    offline: bool = Field(False, description="Never ask a registry: answer from the index, or the cache, alone.")

    @model_validator(mode="after")
    def _token_is_one(self) -> Self:
        if self.server:
            self.refuse_empty_token()
        return self


class DirectSettings(Model):
    direct: bool = Field(False, description="Ask the registries themselves: no Java, Kafka or Postgres.")
    cache: Path | None = Field(
        None, description="Where answers from registries, feeds and package folders are kept. By default, in the home."
    )
    nuget_config: Path | None = Field(
        None, description="The one nuget.config to use, in place of NuGet's chain of them."
    )
    project_registries: bool = Field(
        True,
        description="Whether to ask a registry of npm, PyPI or Maven that only a project's own files name. "
        "Turn it off to check a stranger's branch.",
    )


class WaitSettings(Model):
    wait_seconds: float = Field(
        120, ge=0, le=86_400, description="How long `check` waits for licence documents that are still being fetched."
    )
