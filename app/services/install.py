"""Downloads Java and PostgreSQL from conda-forge, and Kafka from Maven Central."""

import asyncio
import hashlib
import netrc
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import rattler
from jgo.constants import MAVEN_CENTRAL_URL
from rattler.networking import AddHeadersMiddleware, AuthenticationMiddleware
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn
from yarl import URL

from licensestream.registries.http.client import Denied, Gone, TooLarge
from licensestream.registries.http.confined import ConfinedHttp, Own
from licensestream.registries.http.rests import Rests
from licensestream.registries.http.settings import FetchSettings
from licensestream.registries.sources import basic
from licensestream.runtime.config import Config, variable
from licensestream.schema.errors import Refused, Unavailable
from licensestream.services.locks import held, locked
from licensestream.services.programs import KAFKA, MirrorSettings, cache, location, receipt

_AT_ONCE = 8
_PATIENCE_SECONDS = 30
_INDEX_TRIES = 3
_INDEX_SILENCES = 20
_MAX_PACKAGE_BYTES = 2**30


@dataclass(frozen=True)
class _Jar:
    coordinates: str
    size: int
    sha256: str

    @property
    def path(self) -> str:
        group, name, version = self.coordinates.split(":")
        return f"{group.replace('.', '/')}/{name}/{version}/{name}-{version}.jar"


class _Origin:
    """A public registry, or the mirror that the setting `name` gives. `url` holds no credentials."""

    def __init__(self, config: Config, name: str, public: str) -> None:
        given = getattr(config.get(MirrorSettings), name)
        address, self._variable = given.get_secret_value().strip() if given else public, variable(name)
        try:
            url = URL(address)
            if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment or "@" in url.path:
                raise ValueError
        except ValueError:
            form = "https://HOST/PATH or https://USER:PASSWORD@HOST/PATH, with the password percent-encoded"
            raise Refused(f"{self._variable} is no address of a mirror. Write {form}.") from None
        self.url, self._host = f"{str(url.with_user(None)).rstrip('/')}/", url.host
        self._cure = f"Check {self._variable}" if given else f"Check HTTPS_PROXY, or set {self._variable} to a mirror"
        self.authorization = basic(url.user or "", url.password or "") if url.user or url.password else _netrc(url.host)
        self.settings = config.get(FetchSettings)

    def open(self) -> ConfinedHttp:
        return ConfinedHttp(
            self.settings,
            [self.url],
            self.authorization,
            patience=_PATIENCE_SECONDS,
            rests=Rests(),
            on_wait=lambda: None,
        )

    def failure(self, what: str, cause: object) -> Unavailable:
        """It names only the host, since some mirrors take a token in the path."""
        return Unavailable(f"{self._host} did not serve {what}: {str(cause).rstrip('.')}. {self._cure}")

    async def fetch(self, http: ConfinedHttp, url: str, target: Path, size: int | None, sha256: str) -> None:
        with target.open("w+b") as file:
            try:
                with suppress(TooLarge):
                    await http.download(Own(url), file, limit=size or _MAX_PACKAGE_BYTES)
                    file.seek(0)
                    if hashlib.file_digest(file, "sha256").hexdigest() == sha256:
                        return
            except (Gone, Denied, Unavailable) as error:
                target.unlink()
                raise self.failure(target.name, error) from None
        target.unlink()
        raise Refused(f"The download of {target.name} lacks its pinned SHA-256, so it was changed. {self._cure}.")


def _netrc(host: str) -> str | None:
    with suppress(OSError, KeyError, ValueError, netrc.NetrcParseError):
        user, account, password = netrc.netrc(os.environ.get("NETRC")).hosts[host]
        return basic(user or account or "", password or "")
    return None


def install(programs: Iterable[str], config: Config | None = None) -> None:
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
            asyncio.run(_download(missing, downloads, console, config or Config.of_process()))
        except Refused:
            raise
        except Exception as error:  # rattler's errors have no common base.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise Unavailable(
                f"Could not install {', '.join(missing)} in {cache()}: {cause}. Check the disk too, "
                "or set LICENSESTREAM_KAFKA and LICENSESTREAM_DATABASE_URL to servers of your own."
            ) from None
        finally:
            shutil.rmtree(downloads, ignore_errors=True)
        os.sync()  # A receipt must not outlast the files in a power cut.
        for program in missing:
            receipt(program).touch()


def _jars() -> list[_Jar]:
    lines = (files("licensestream.services") / "data/kafka-jars.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return [_Jar(coordinates, int(size), sha256) for coordinates, size, sha256 in rows]


@contextmanager
def _trusting(bundle: Path | None) -> Iterator[None]:
    """rattler takes certificates from this variable alone, when a client is made."""
    before = os.environ.get("SSL_CERT_FILE")
    if bundle:
        os.environ["SSL_CERT_FILE"] = str(bundle)
    try:
        yield
    finally:
        os.environ.pop("SSL_CERT_FILE", None)
        os.environ.update({} if before is None else {"SSL_CERT_FILE": before})


def _gateway(conda: _Origin, downloads: Path) -> rattler.Gateway:
    root = URL(conda.url)

    def login(host: str, path: str) -> dict[str, str] | None:
        is_own = host == root.raw_host and path.startswith(root.raw_path)
        return {"Authorization": conda.authorization} if conda.authorization and is_own else None

    if bundle := conda.settings.ca_file and downloads / "roots.pem":
        bundle.write_text(conda.settings.bundle())
    with _trusting(bundle):
        client = rattler.Client([AddHeadersMiddleware(login), AuthenticationMiddleware()])
    return rattler.Gateway(cache_dir=downloads / "index", client=client)


async def _solve(
    program: str, conda: _Origin, gateway: rattler.Gateway, http: ConfinedHttp
) -> list[rattler.RepoDataRecord]:
    specs, machine = [program.replace("-", "=")], rattler.VirtualPackage.detect()
    seconds, cause = _INDEX_SILENCES * conda.settings.http_timeout_seconds, ""
    for _ in range(_INDEX_TRIES):
        try:
            async with asyncio.timeout(seconds):
                return await rattler.solve([conda.url], specs, gateway, virtual_packages=machine)
        except TimeoutError:
            raise conda.failure("its index", f"it did not arrive in {seconds:g} seconds") from None
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].replace(conda.url.rstrip("/"), "the channel")
        try:  # Our own client waits a passing fault out, and names a lasting one better.
            with suppress(TooLarge, Gone):
                await http.get(Own(f"{conda.url}noarch/repodata.json.zst"), limit=1)
        except (Denied, Unavailable) as error:
            raise conda.failure("its index", error) from None
    raise conda.failure(program, re.sub(r"https?://[^\s)]+", "an address", cause))


async def _download(programs: list[str], downloads: Path, console: Console, config: Config) -> None:
    conda = _Origin(config, "conda_mirror", rattler.Channel("conda-forge").base_url)
    maven = _Origin(config, "maven_mirror", MAVEN_CENTRAL_URL)
    async with conda.open() as channel, maven.open() as repository:
        gateway = _gateway(conda, downloads)
        solved = {one: await _solve(one, conda, gateway, channel) for one in programs if one != KAFKA}
        wanted = {
            downloads / Path(one.file_name).name: (conda, channel, one.url, one.size, (one.sha256 or b"").hex())
            for records in solved.values()
            for one in records
        } | {
            location(KAFKA) / Path(jar.path).name: (maven, repository, maven.url + jar.path, jar.size, jar.sha256)
            for jar in (_jars() if KAFKA in programs else [])
        }
        total, slots = sum(size or 0 for *_, size, _ in wanted.values()), asyncio.Semaphore(_AT_ONCE)
        console.print(f"Installing {', '.join(programs)}, once: downloading {total / 1e6:.0f} MB to {cache()}")

        async def fetch(target: Path) -> None:
            origin, http, url, size, sha256 = wanted[target]
            async with slots:
                await origin.fetch(http, url, target, size, sha256)

        await _watching([asyncio.create_task(fetch(target)) for target in wanted], list(wanted), total, console)
    for program, records in solved.items():
        for record in records:
            record.url = (downloads / Path(record.file_name).name).absolute().as_uri()
        await rattler.install(records, location(program), downloads / "conda", show_progress=False)


async def _watching(tasks: list[asyncio.Task[None]], targets: list[Path], total: int, console: Console) -> None:
    """Shows how the files grow, until all are there or one fails."""
    columns = (BarColumn(), DownloadColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
    try:
        with bar:
            line, pending = bar.add_task("", total=total), set(tasks)
            while pending:
                done, pending = await asyncio.wait(pending, timeout=0.2, return_when=asyncio.FIRST_EXCEPTION)
                for task in done:
                    task.result()
                bar.update(line, completed=sum(one.stat().st_size for one in targets if one.exists()))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
