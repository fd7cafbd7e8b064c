"""Where the servers' programs come from, and where they lie: once for each user, whatever the number of homes."""

from pathlib import Path

import platformdirs
from pydantic import Field, SecretStr

from licensestream.schema.record import Model

JAVA = "openjdk-21"
KAFKA = "kafka-4.3.2"
POSTGRES = "postgresql-17"


class MirrorSettings(Model):
    conda_mirror: SecretStr | None = Field(
        None, description="A mirror of the conda-forge channel, for the embedded servers' Java and Postgres."
    )
    maven_mirror: SecretStr | None = Field(
        None, description="A mirror of Maven Central, for the embedded Kafka. It has no say in what is checked."
    )


def cache() -> Path:
    return platformdirs.user_cache_path("licensestream")


def location(program: str) -> Path:
    return cache() / program


def receipt(program: str) -> Path:
    """Written last, so that an install that was interrupted counts as none."""
    return location(program) / ".installed"


def missing(*, kafka: bool, postgres: bool) -> list[str]:
    return [one for one in [JAVA, KAFKA] * kafka + [POSTGRES] * postgres if not receipt(one).exists()]
