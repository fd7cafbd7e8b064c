"""Runs `licensestream` as users do: as a process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from licensestream.services import embedded
from tests.support.config import OFFLINE


class Cli:
    """A context manager that ends what it started. With no `backend`, commands use the embedded services of `home`.

    `env`, here and in each call, lies over the test's own environment; None removes a variable.
    """

    def __init__(self, backend, home):
        self.home = home
        self.env = OFFLINE | {"LICENSESTREAM_HOME": str(home)}
        if backend:
            self.env |= backend.environ() | {"LICENSESTREAM_PARTITIONS": str(backend.kafka.partitions)}
        self._started = []

    def __call__(self, *args, env=None, input=None, check=True, timeout=180, **popen):
        """Runs a command to its end, capturing text; bytes if `input` is bytes."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(*args, env=env, **pipes | {"text": not isinstance(input, bytes)} | popen)
        stdout, stderr = process.communicate(input, timeout)
        assert not check or process.returncode == 0, f"{args} exited {process.returncode}:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def start(self, *args, env=None, **popen):
        """Starts a command in a process group of its own. Its output is the test's, unless `popen` says otherwise."""
        variables = os.environ | self.env | (env or {})
        process = subprocess.Popen(
            [sys.executable, "-m", "licensestream", *map(str, args)],
            env={name: str(value) for name, value in variables.items() if value is not None},
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, "text": True} | popen,
        )
        self._started.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for process in self._started:
            if process.poll() is None:
                family = psutil.Process(process.pid).children(recursive=True)
                os.killpg(process.pid, signal.SIGKILL)
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
                process.wait()
        for lock in self.home.glob("**/services.lock"):
            for name in ("kafka", "postgres"):
                embedded.stop(lock.parent, name)
