"""Where a command gets its answers."""

from pydantic import Field, SecretStr

from licensestream.schema.record import Model


class TokenSettings(Model):
    token: SecretStr | None = Field(None, description="The bearer token that a server demands, and a client sends.")


class ClientSettings(TokenSettings):
    server: str | None = Field(
        None, pattern=r"(?i)^https?://\S+$", description="Ask the licensestream server at this URL, not the database."
    )
    offline: bool = Field(False, description="Answer from the index alone: never ask nuget.org for what it lacks.")


class WaitSettings(Model):
    wait_seconds: float = Field(
        120, ge=0, le=86_400, description="How long `check` waits for licence documents that are still being fetched."
    )
