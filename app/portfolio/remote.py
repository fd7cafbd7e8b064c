"""The projects on a server."""

from urllib.parse import quote

from licensestream.portfolio.records import Asked, Detail, Standing, Standings, Usages
from licensestream.queries.answers.client import Client, tls_for
from licensestream.queries.answers.settings import ClientSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused
from licensestream.schema.projects import Contents, check_name


def _path(name: str) -> str:
    check_name(name)
    return f"/projects/{quote(name)}"


class RemotePortfolio(Client):
    def __init__(self, config: Config) -> None:
        settings = config.get(ClientSettings)
        super().__init__(settings.server or "", settings.token, tls_for(config))
        self._write_token = settings.write_token

    def _writing(self) -> dict[bytes, bytes]:
        if not self._write_token:
            raise Refused("Writing to a server needs its write token. Set LICENSESTREAM_WRITE_TOKEN.")
        return {b"Authorization": f"Bearer {self._write_token.get_secret_value()}".encode()}

    def standings(self) -> list[Standing]:
        return self._read(Standings, self._ask("GET", "/projects")).projects

    def detail(self, name: str) -> Detail | None:
        response = self._ask("GET", _path(name), optional=True)
        return self._read(Detail, response) if response.is_success else None

    def users(self, asked: Asked) -> Usages:
        return self._read(Usages, self._ask("GET", "/who-uses", params=asked.model_dump(exclude_none=True)))

    def record(self, name: str, contents: Contents) -> Detail:
        body = contents.model_dump(mode="json", exclude_defaults=True)
        return self._read(Detail, self._ask("PUT", _path(name), json=body, headers=self._writing()))

    def remove(self, name: str) -> bool:
        return self._ask("DELETE", _path(name), optional=True, headers=self._writing()).is_success
