"""Makes each setting a flag of the commands that it affects."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click
from pydantic import SecretStr, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import SettingsError

from licensestream.runtime.config import ENV_PREFIX, Settings
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.settings import StageSettings
from licensestream.schema.errors import Refused
from licensestream.schema.record import explain
from licensestream.services.backend import BackendSettings

BACKEND = (BackendSettings, Kafka)
_QUIET = ("lookup", "check", "classify")  # They start quickly, and set logs up only if they come to need them.


def variable(name: str) -> str:
    return ENV_PREFIX + name.upper()


class SettingOption(click.Option):
    """A flag that sets its variable, so that settings read later, and child processes, see it."""

    def __init__(self, name: str, field: FieldInfo) -> None:
        flag = name.replace("_", "-")
        switch = field.annotation is bool
        default = field.default
        shown = isinstance(default, str | int | float) and not isinstance(default, SecretStr)
        super().__init__(
            [f"--{flag}/--no-{flag}" if switch else f"--{flag}", name],
            default=None,
            expose_value=False,
            callback=self._export,
            metavar=None if switch else "VALUE",
            help=f"{field.description}  [default: {default}]" if shown else field.description,
        )

    @staticmethod
    def _export(_context: click.Context, option: click.Parameter, value: object) -> None:
        if value is not None:
            os.environ[variable(option.name or "")] = str(value)


def _validate(group: type[Settings]) -> None:
    try:
        group()
    except ValidationError as error:
        name, _, reason = explain(error).partition(": ")
        wrong = f"{variable(name.split('.')[0])} is wrong: {reason}" if reason else name
        raise Refused(f"{wrong.rstrip('.')}. Correct the variable or its flag.") from None
    except SettingsError as error:
        raise Refused(f"A setting that takes JSON holds something else: {error}.") from None


C = TypeVar("C", bound=click.Command)


def settings(*groups: type[Settings]) -> Callable[[C], C]:
    """Goes above `@click.command`. The command reads a group by constructing it."""

    def add(command: C) -> C:
        fields = {name: field for group in groups for name, field in group.model_fields.items()}
        command.params += [SettingOption(name, field) for name, field in fields.items()]
        callback = command.callback
        assert callback is not None

        def checked(**arguments: Any) -> Any:
            for group in groups:
                _validate(group)
            if command.name not in _QUIET:
                from licensestream.runtime import logs

                _validate(StageSettings)
                logs.configure()
            return callback(**arguments)

        command.callback = checked
        return command

    return add
