"""Catalog timestamps: UTC, to 100 ns. Padded to seven digits, their text order is their time order."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

BEGINNING = "0001-01-01T00:00:00.0000000Z"

_FRACTION = re.compile(r"\.([0-9]+)")
_CATALOG_FORM = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T(?:[01][0-9]|2[0-3]):[0-9:]{5}\.[0-9]{1,7}Z")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)


@lru_cache(maxsize=4096)
def pad(text: str) -> str:
    """Any ISO 8601 date or time as a padded timestamp. One with no zone is UTC."""
    try:
        moment = datetime.fromisoformat(text)
        if _CATALOG_FORM.fullmatch(text):
            return text[:-1].ljust(27, "0") + "Z"
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a date or time such as 2026-07-01 or 2026-07-01T12:00:00Z") from None
    fraction = _FRACTION.search(text)
    return f"{moment.isoformat()[:19]}.{fraction[1][:7] if fraction else '':0<7}Z"


def from_datetime(moment: datetime) -> str:
    return pad(moment.isoformat())


def to_datetime(stamp: str) -> datetime:
    """Loses the seventh digit."""
    return datetime.fromisoformat(stamp)


def now() -> str:
    return from_datetime(datetime.now(UTC))


@lru_cache(maxsize=4096)
def to_ticks(stamp: str) -> int:
    """Units of 100 ns since 1970, which is how Postgres keeps all seven digits."""
    since = datetime.fromisoformat(stamp) - _EPOCH
    return (since.days * 86400 + since.seconds) * 10**7 + int(stamp[20:27])


def from_ticks(ticks: int) -> str:
    seconds, fraction = divmod(ticks, 10**7)
    return f"{(_EPOCH + seconds * _SECOND).isoformat()[:19]}.{fraction:07}Z"


Timestamp = Annotated[str, AfterValidator(pad)]
