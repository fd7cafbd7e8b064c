"""The broker and the database that a command works on: configured ones, or the home's embedded ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
from pydantic import Field, SecretStr

from licensestream.runtime.config import Config
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.schema.record import Model

if TYPE_CHECKING:
    from licensestream.runtime.postgres import Database


class BackendSettings(Model):
    home: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("licensestream"),
        description="Data of the embedded services. Two homes run side by side.",
    )
    database_url: SecretStr | None = Field(
        None, description="A Postgres connection string. Without one, an embedded server runs."
    )


@dataclass(frozen=True)
class Backend:
    kafka: Kafka
    database_url: str = field(repr=False)
    config: Config
    """The settings of the command, which the stages that it starts are given too."""

    def database(self) -> "Database":
        """A new connection in autocommit mode."""
        import psycopg  # Not above, since a command with --direct or --server reads this module's settings.

        return psycopg.connect(self.database_url, autocommit=True, connect_timeout=5, client_encoding="utf8")

    def environ(self) -> dict[str, str]:
        """The variables that point a child process at the same servers."""
        return {
            "LICENSESTREAM_KAFKA": self.kafka.kafka or "",
            "LICENSESTREAM_TOPIC_PREFIX": self.kafka.topic_prefix,
            "LICENSESTREAM_DATABASE_URL": self.database_url,
        }

    def migrate(self) -> list[str]:
        """Creates the topics and tables that are missing, and returns their names."""
        from licensestream.runtime.kafka.admin import ensure_topics
        from licensestream.runtime.postgres.migrate import migrate

        created = ensure_topics(self.kafka)
        with self.database() as db:
            return created + migrate(db)


@contextmanager
def connect(config: Config) -> Iterator[Backend]:
    """Starts and migrates the embedded services if they are needed and not running. The last to leave stops them."""
    settings, kafka = config.get(BackendSettings), config.get(Kafka)
    url = settings.database_url.get_secret_value() if settings.database_url else None
    if kafka.kafka and url:
        yield Backend(kafka, url, config)
        return

    from licensestream.services.embedded import Addresses, embedded

    def backend(addresses: Addresses) -> Backend:
        brokers = kafka.model_copy(update={"kafka": kafka.kafka or addresses.kafka})
        return Backend(brokers, url or addresses.database_url or "", config)

    def prepare(addresses: Addresses) -> None:
        backend(addresses).migrate()

    with embedded(settings.home, kafka=not kafka.kafka, postgres=not url, on_start=prepare) as addresses:
        yield backend(addresses)
