"""A command's settings, as a value. A field `poll_seconds` is LICENSESTREAM_POLL_SECONDS and --poll-seconds.

A group of settings is a plain model beside the code that it steers, and reads nothing by itself.
"""

import os
import re
from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ValidationError

from licensestream.runtime.exits import SUPERVISED
from licensestream.schema.errors import Refused
from licensestream.schema.record import M, explain

_PREFIX = "LICENSESTREAM_"
_SECRET = re.compile(rf"\w*(PASSWORD|TOKEN|SECRET|_KEY)|{_PREFIX}\w*WEBHOOK")
"""Other programs' variables too, since a registry's address can name one."""


def variable(name: str) -> str:
    return _PREFIX + name.upper()


class Config:
    """`variables` is a whole environment, so that a child process can be given it. An empty one counts as unset."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables: Mapping[str, str] = {
            name.upper() if name.upper().startswith(_PREFIX) else name: value for name, value in variables.items()
        }

    @classmethod
    def of_process(cls) -> Self:
        return cls(os.environ)

    def get(self, group: type[M]) -> M:
        """Raises `Refused`, with the name of the variable that is wrong."""
        kept = getattr(group, "kept_when_empty", ())
        values = {name: self.variables.get(variable(name)) for name in group.model_fields}
        given = {name: value for name, value in values.items() if value or (value is not None and name in kept)}
        try:
            return group.model_validate(given)
        except ValidationError as error:
            name, _, reason = explain(error).partition(": ")
            wrong = f"{variable(name.split('.')[0])} is wrong: {reason}" if reason else name
            raise Refused(f"{wrong.rstrip('.')}. Correct the variable or its flag.") from None

    def sets(self, group: type[BaseModel]) -> bool:
        """Whether any of its settings is given. It is known without building the group's validator."""
        return any(variable(name) in self.variables for name in group.model_fields)

    def with_variables(self, variables: Mapping[str, str]) -> "Config":
        return Config({**self.variables, **variables})

    def with_settings(self, **values: object) -> "Config":
        """None leaves a setting as it is."""
        return self.with_variables({variable(name): str(value) for name, value in values.items() if value is not None})

    def with_defaults(self, **values: object) -> "Config":
        """Sets those that are unset."""
        return self.with_settings(**{name: self.variables.get(variable(name)) or one for name, one in values.items()})

    def without(self, *groups: type[BaseModel]) -> "Config":
        dropped = {variable(name) for group in groups for name in group.model_fields}
        return Config({name: value for name, value in self.variables.items() if name not in dropped})

    @property
    def supervised(self) -> bool:
        """Whether this process is a stage that another licensestream started."""
        return SUPERVISED in self.variables

    @property
    def secrets(self) -> list[str]:
        """What no log or audit may show. A shorter value would mask ordinary words."""
        values = (value for name, value in self.variables.items() if _SECRET.fullmatch(name))
        return [secret for value in values for secret in dict.fromkeys((value, value.strip())) if len(secret) >= 6]
