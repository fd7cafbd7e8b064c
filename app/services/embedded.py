"""Shares a home's servers between commands: the first to need one starts it, and the last to leave stops it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from licensestream.schema.errors import Refused
from licensestream.services import disk
from licensestream.services.kafka import KafkaServer
from licensestream.services.locks import held, locked
from licensestream.services.postgres import PostgresServer
from licensestream.services.programs import receipt
from licensestream.services.server import Server

Name = Literal["kafka", "postgres"]
_LOCK = "services.lock"


@dataclass(frozen=True)
class Addresses:
    """None for a server that was not asked for."""

    kafka: str | None
    database_url: str | None = field(repr=False)


@contextmanager
def embedded(home: Path, *, kafka: bool, postgres: bool, on_start: Callable[[Addresses], None]) -> Iterator[Addresses]:
    """Uses the home's servers for the duration.

    `on_start` runs if one was started, or taken over from users who were all killed. Nobody joins until it returns.
    """
    home = home.expanduser().resolve()
    broker, database = _servers(home).values()
    wanted = [broker] * kafka + [database] * postgres
    try:
        for server in wanted:
            server.folder.mkdir(0o700, parents=True, exist_ok=True)
        (home / _LOCK).touch()
    except OSError as error:
        if disk.is_no_room(error):
            raise disk.DiskFull(home) from None
        raise Refused(f"Cannot keep data in {home}: {error.strerror}. Choose another LICENSESTREAM_HOME.") from None
    try:
        with ExitStack() as using:
            with locked(home / _LOCK):
                fresh = not all(server.ready and held(server.users) for server in wanted)
                start_servers([server for server in wanted if not server.ready])
                for server in wanted:
                    server.trim_log()
                    using.enter_context(locked(server.users, shared=True))
                addresses = Addresses(broker.address if kafka else None, database.address if postgres else None)
                if fresh:
                    on_start(addresses)
            yield addresses
    finally:
        with locked(home / _LOCK):
            stop_servers([server for server in (broker, database) if server.alive and not held(server.users)])


def revive(home: Path) -> list[str]:
    """Starts again, on the same ports, the servers that died while in use, and returns their names."""
    servers = _servers(home)

    def dead() -> list[Name]:
        return [name for name, server in servers.items() if not server.ready and held(server.users)]

    for server in servers.values():
        server.trim_log()
    if all(server.ready or not server.folder.exists() for server in servers.values()):
        return []
    with locked(home.expanduser() / _LOCK):
        names = dead()
        start_servers([servers[name] for name in names])
    return list(names)


def pid(home: Path, name: Name) -> int | None:
    return _servers(home)[name].pid


def stop(home: Path, name: Name) -> None:
    """Stops a server cleanly, even under its users."""
    with locked(home.expanduser() / _LOCK):
        stop_servers([_servers(home)[name]])


def start(home: Path, name: Name) -> None:
    """Undoes `stop` or a kill, unless `revive` has."""
    server = _servers(home)[name]
    with locked(home.expanduser() / _LOCK):
        start_servers([] if server.ready else [server])


def _servers(home: Path) -> dict[Name, Server]:
    home = home.expanduser().resolve()
    return {"kafka": KafkaServer(home / "kafka"), "postgres": PostgresServer(home / "postgres")}


def start_servers(servers: Sequence[Server]) -> None:
    if full := disk.full(server.folder for server in servers):
        raise full
    if missing := [program for server in servers for program in server.programs if not receipt(program).exists()]:
        from licensestream.services.install import install

        install(missing)
    stop_servers(servers)  # What a killed command left half started or half stopped.
    try:
        for server in servers:
            server.set_up(keep_ports=held(server.users))
        for server in servers:
            server.launch()
        for server in servers:
            server.await_ready()
    except OSError as error:
        if disk.is_no_room(error):
            raise disk.DiskFull(server.folder) from None
        raise


def stop_servers(servers: Sequence[Server]) -> None:
    for server in servers:
        server.ask_to_stop()
    for server in servers:
        server.await_stop()
