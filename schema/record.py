"""What all topic records share."""

import codecs
import re
from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)


class BadRecord(ValueError):
    """The bytes are no record of their topic. Reject them and move on. Any other ValueError is a bug of ours."""


class Model(BaseModel):
    """Unknown fields are ignored, so that a later release can add some."""

    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)


class Record(Model):
    v: Literal[1] = 1
    """The format version."""

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, by_alias=True)


def decoded(decode: Callable[[bytes], T], value: bytes) -> T:
    """Raises `BadRecord`, so that a caller can tell bad input from a fault in the work that follows."""
    try:
        return decode(value)
    except ValueError as error:
        raise BadRecord(explain(error)) from error


def explain(error: ValueError) -> str:
    """Why a value was refused, in one line."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors(include_url=False, include_input=False)[0]
    message = first["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, first['loc']))}: {message}" if first["loc"] else message


def without_lone_surrogates(document: bytes) -> bytes:
    """JSON allows half a surrogate pair, but pydantic and Postgres refuse one."""
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], document)


def parse(model: type[M], content: bytes) -> M:
    """A stranger's JSON, which may have a byte-order mark or half a surrogate pair."""
    content = content.removeprefix(codecs.BOM_UTF8)
    try:
        return model.model_validate_json(content)
    except ValidationError:
        return model.model_validate_json(without_lone_surrogates(content))
