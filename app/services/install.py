"""Downloads Java and PostgreSQL from conda-forge, and Kafka from Maven Central."""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import rattler
import tenacity
from jgo.constants import MAVEN_CENTRAL_URL
from jgo.maven import MavenContext
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from licensestream.schema.errors import Refused, Unavailable
from licensestream.services.locks import held, locked
from licensestream.services.programs import KAFKA, cache, location, receipt

_Advance = Callable[[int], None]


@dataclass(frozen=True)
class _Jar:
    coordinates: str
    size: int
    sha256: str

    @tenacity.retry(  # One of dozens of requests may well meet a failed name look-up or a cut connection.
        retry=tenacity.retry_if_exception_type(OSError),
        stop=tenacity.stop_after_attempt(6),
        wait=tenacity.wait_exponential(0.5),
        reraise=True,
    )
    def fetch(self, downloads: Path) -> int:
        group, name, version = self.coordinates.split(":")
        cached = Path(tempfile.mkdtemp(dir=downloads))  # A failed try can leave part of the file behind.
        maven = MavenContext(repo_cache=cached, remote_repos={"central": MAVEN_CENTRAL_URL})
        path = maven.project(group, name).at_version(version).artifact().resolve()
        if hashlib.sha256(path.read_bytes()).hexdigest() != self.sha256:
            raise Refused(f"The download of {path.name} lacks its pinned SHA-256. Check what your proxy does to it.")
        shutil.move(path, location(KAFKA))
        return self.size


class _Reporter(InstallerReporter):
    def __init__(self, advance: _Advance) -> None:
        self._advance = advance
        self._received: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._advance(progress - self._received.get(download_idx, 0))
        self._received[download_idx] = progress


def install(programs: Iterable[str]) -> None:
    """Installs those that are missing. A second caller waits for the first."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    lock, downloads = cache() / "install.lock", cache() / "downloads"
    try:
        cache().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"Cannot create {cache()}: {error.strerror}. Set XDG_CACHE_HOME to a folder of yours.") from None
    if held(lock):
        console.print("Waiting for another licensestream to finish installing.")
    with locked(lock):
        missing = [program for program in programs if not receipt(program).exists()]
        if not missing:
            return
        console.print("`check`, `lookup` and `init-policy` need no servers, and no download of them, with --direct.")
        for folder in [downloads, *map(location, missing)]:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        try:
            asyncio.run(_download(missing, downloads, console))
        except Refused:
            raise
        except Exception as error:  # Neither library's errors have a common base.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise Unavailable(
                f"Could not install {', '.join(missing)} in {cache()}: {cause}. Check the disk, the network and "
                "HTTPS_PROXY, or set LICENSESTREAM_KAFKA and LICENSESTREAM_DATABASE_URL to servers of your own."
            ) from error
        finally:
            shutil.rmtree(downloads, ignore_errors=True)
        os.sync()  # A receipt must not outlast the files in a power cut.
        for program in missing:
            receipt(program).touch()


def _jars() -> list[_Jar]:
    lines = (files("licensestream.services") / "data/kafka-jars.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return [_Jar(coordinates, int(size), sha256) for coordinates, size, sha256 in rows]


async def _download(programs: list[str], downloads: Path, console: Console) -> None:
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    machine = rattler.VirtualPackage.detect()
    solved = {
        program: await rattler.solve(["conda-forge"], [program.replace("-", "=")], gateway, virtual_packages=machine)
        for program in programs
        if program != KAFKA
    }
    jars = _jars() if KAFKA in programs else []
    sizes = {record.url: record.size or 0 for records in solved.values() for record in records}
    total = sum(sizes.values()) + sum(jar.size for jar in jars)
    console.print(f"Installing {', '.join(programs)}, once: downloading {total / 1e6:.0f} MB to {cache()}")

    columns = (BarColumn(), DownloadColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
    with bar, ThreadPoolExecutor(8) as pool:
        task = bar.add_task("", total=total)

        def advance(received: int) -> None:
            bar.advance(task, received)

        fetched = pool.map(lambda jar: advance(jar.fetch(downloads)), jars)
        for program, records in solved.items():
            reporter = _Reporter(advance)  # type: ignore[abstract]  # The other callbacks do nothing by default.
            await rattler.install(
                records, location(program), downloads / "conda", show_progress=False, reporter=reporter
            )
        list(fetched)
