"""Reads which owner has which webhook."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

from pydantic import ConfigDict, SecretStr

from licensestream.schema.errors import Refused
from licensestream.schema.projects import Label
from licensestream.schema.record import Model, explain
from licensestream.watch.settings import Format, WatchSettings
from licensestream.watch.webhook import Webhook


class _Route(Model):
    model_config = ConfigDict(extra="forbid")

    url: SecretStr | None = None
    url_env: str | None = None
    secret_env: str | None = None
    format: Format | None = None


class _Routes(Model):
    model_config = ConfigDict(extra="forbid")

    owners: dict[Label, _Route]


def _read(path: Path) -> dict[str, _Route]:
    try:
        return _Routes.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).owners
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}. Correct --webhook-routes.") from None
    except UnicodeError:
        raise Refused(f"{path} is not in UTF-8. Save it so.") from None
    except (ValueError, RecursionError) as error:
        cause = explain(error).rstrip(".") if isinstance(error, ValueError) else "it is nested too deeply"
        raise Refused(f"{path} is wrong: {cause}. Give each owner a table [owners.NAME] with url_env.") from None


def read_routes(settings: WatchSettings, variables: Mapping[str, str], *, patient: bool) -> dict[str, Webhook]:
    """By owner, in folded case."""

    def value(name: str, field: str, source: str) -> str:
        if not (found := variables.get(name, "").strip()):  # The name is not shown: it may be the secret itself.
            raise Refused(f"In {source}, {field} names a variable that is not set. Set it.")
        return found

    routes: dict[str, Webhook] = {}
    for owner, route in (_read(settings.webhook_routes) if settings.webhook_routes else {}).items():
        source = f"the route of {owner}"
        if owner.casefold() in routes:
            raise Refused(f"{owner} has two routes, since letter case does not count. Remove one.")
        if bool(route.url) == bool(route.url_env):
            raise Refused(f"Give {source} either url or url_env.")
        url = route.url.get_secret_value() if route.url else value(route.url_env or "", "url_env", source)
        own: dict[str, object] = {"webhook_format": route.format or settings.webhook_format}
        if route.secret_env:
            own["webhook_secret"] = SecretStr(value(route.secret_env, "secret_env", source))
        routes[owner.casefold()] = Webhook(
            url, patient=patient, settings=settings.model_copy(update=own), source=source
        )
    return routes
