"""Makes a stranger's text safe for a terminal."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(value: object) -> str:
    return "" if value is None else _CONTROL.sub("\ufffd", str(value).replace("\r\n", "\n"))
