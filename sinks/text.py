"""Makes JSON fit for Postgres, which holds neither NUL nor half a surrogate pair."""

import re

from licensestream.schema.record import without_lone_surrogates

_ESCAPE = re.compile(rb"(\\u0000)|\\.")


def storable(document: bytes) -> bytes:
    if b"\\u" not in document:
        return document
    return without_lone_surrogates(_ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], document))
