"""Where the servers' programs lie: once for each user, whatever the number of homes."""

from pathlib import Path

import platformdirs

JAVA = "openjdk-21"
KAFKA = "kafka-4.3.2"
POSTGRES = "postgresql-17"


def cache() -> Path:
    return platformdirs.user_cache_path("licensestream")


def location(program: str) -> Path:
    return cache() / program


def receipt(program: str) -> Path:
    """Written last, so that an install that was interrupted counts as none."""
    return location(program) / ".installed"
