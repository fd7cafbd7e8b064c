"""The broker and the database that a command works on: configured ones, or the home's embedded ones."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
from pydantic import Field, SecretStr

from licensestream.runtime.config import Config
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.schema.errors import Unavailable
from licensestream.schema.record import Model
from licensestream.schema.trust import TrustSettings
from licensestream.services import disk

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

        from licensestream.runtime.postgres.trust import trusting

        url = trusting(self.database_url, self.config.get(TrustSettings))
        return psycopg.connect(url, autocommit=True, connect_timeout=5, client_encoding="utf8")

    def folders(self) -> list[Path]:
        """Those of the embedded servers among the two. A stage that `up` started knows them only by their ports."""
        home, found = self.config.get(BackendSettings).home.expanduser().resolve(), []
        for name, address in (("kafka", f"{self.kafka.kafka}/"), ("postgres", self.database_url)):
            with suppress(OSError, IndexError):
                if f"127.0.0.1:{(home / name / 'ports').read_text().split()[0]}/" in address:
                    found.append(home / name)
        return found

    def disk_full(self, error: BaseException) -> disk.DiskFull | None:
        """The real cause, if `error` is a server's and an embedded one has no room. Their own words seldom say so."""
        of_a_client = type(error).__module__.startswith(("psycopg", "cimpl", "confluent_kafka", "aiokafka"))
        if of_a_client or isinstance(error, Unavailable) or disk.is_no_room(error):
            return disk.full(self.folders())
        return None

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
def _naming_a_full_disk(backend: Backend) -> Iterator[Backend]:
    try:
        yield backend
    except Exception as error:
        if full := backend.disk_full(error):
            raise full from error
        raise


@contextmanager
def connect(config: Config) -> Iterator[Backend]:
    """Starts and migrates the embedded services if they are needed and not running. The last to leave stops them."""
    settings, kafka = config.get(BackendSettings), config.get(Kafka)
    url = settings.database_url.get_secret_value() if settings.database_url else None
    if kafka.kafka and url:
        with _naming_a_full_disk(Backend(kafka, url, config)) as given:
            yield given
        return

    from licensestream.services import programs
    from licensestream.services.embedded import Addresses, embedded

    if lacking := programs.missing(kafka=not kafka.kafka, postgres=not url):
        from licensestream.services.install import install

        install(lacking, config)

    def backend(addresses: Addresses) -> Backend:
        brokers = kafka.model_copy(update={"kafka": kafka.kafka or addresses.kafka})
        return Backend(brokers, url or addresses.database_url or "", config)

    def prepare(addresses: Addresses) -> None:
        with _naming_a_full_disk(backend(addresses)) as started:
            started.migrate()

    with (
        embedded(settings.home, kafka=not kafka.kafka, postgres=not url, on_start=prepare) as addresses,
        _naming_a_full_disk(backend(addresses)) as running,
    ):
        yield running
