"""The base of every group of settings."""

from pydantic_settings import BaseSettings, SettingsConfigDict

ENV_PREFIX = "LICENSESTREAM_"


class Settings(BaseSettings):
    """A field `poll_seconds` is the variable LICENSESTREAM_POLL_SECONDS and the flag --poll-seconds."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True, defer_build=True)
