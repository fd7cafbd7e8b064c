"""PostgreSQL, with one superuser whose password is generated."""

import os
import secrets
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from licensestream.schema.errors import Refused
from licensestream.services.programs import POSTGRES, location
from licensestream.services.server import HOST, Command, Server

_USER = "licensestream"
_NOBODY = 65534

# Written to postgresql.conf once, so that the operator's own changes last.
_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",  # A long home would overflow a socket's name.
    "max_connections": 200,
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "128MB",
    "random_page_cost": 1.1,
    "jit": "off",  # Compiling takes longer than any of our queries.
    "wal_compression": "lz4",
    "max_wal_size": "2GB",
    "checkpoint_timeout": "15min",
    "default_toast_compression": "lz4",
    "log_checkpoints": "off",
}

# Postgres refuses to run as root. Each way round that, with the owner that it needs the data to have.
_UNPRIVILEGED = {
    "unshare --user --map-user=1000 --map-group=1000": 0,
    # Containers forbid user namespaces. The capability lets nobody reach a home under /root.
    f"setpriv --reuid={_NOBODY} --regid={_NOBODY} --clear-groups --securebits=+no_setuid_fixup"
    " --inh-caps=+dac_override --ambient-caps=+dac_override": _NOBODY,
}


class PostgresServer(Server):
    title = "PostgreSQL"
    programs = (POSTGRES,)
    _ready_line = b"database system is ready to accept connections"
    _stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.
    _environment = {"LC_ALL": "C"}  # noqa: RUF012

    @property
    def address(self) -> str:
        password = (self.folder / "password").read_text().strip()
        return f"postgresql://{_USER}:{password}@{HOST}:{self.ports[0]}/postgres"

    def _prepare_setup(self) -> Command:
        password = self.folder / "password"
        password.touch(0o600)
        with password.open("w") as file:
            file.write(secrets.token_hex(24))
            file.flush()
            os.fsync(file)
        return [
            *_program("initdb", self._draft),
            f"--pgdata={self._draft / 'data'}",
            f"--username={_USER}",
            f"--pwfile={password}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--data-checksums",
            *(f"--set={name}={value}" for name, value in _SETTINGS.items()),
        ]

    def _prepare_run(self) -> Command:
        # Our lock proves that no server is left. Postgres's own check trusts a pid, which may have been reused.
        (self._data / "postmaster.pid").unlink(missing_ok=True)
        return [*_program("postgres", self._data), "-D", self._data, "-p", str(self.ports[0])]


def _program(name: str, data: Path) -> Command:
    """The start of a command that runs one of Postgres's programs on that folder, not as root."""
    program = location(POSTGRES) / "bin" / name
    if os.geteuid():
        return [program]
    for way, owner in _UNPRIVILEGED.items():
        with suppress(FileNotFoundError, subprocess.CalledProcessError):
            subprocess.run([*way.split(), "test", "-x", program], capture_output=True, check=True)
            if data.stat().st_uid != owner:
                for path in [*data.rglob("*"), data]:
                    os.lchown(path, owner, owner)
            return [*way.split(), program]
    raise Refused(
        "PostgreSQL refuses to run as root, and neither unshare nor setpriv works here. "
        "Run licensestream as an ordinary user, or set LICENSESTREAM_DATABASE_URL."
    )
