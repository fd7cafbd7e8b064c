"""The TOML of Python's projects and lock files."""

from typing import Any


def parse_toml(text: str) -> dict[str, Any]:
    """The standard library's parser is five times slower, and has no limit on depth."""
    import rtoml

    try:
        return rtoml.loads(text)
    except ValueError as error:
        raise ValueError(f"it is not valid TOML ({error}); look for a merge conflict or a cut-off end") from None


def table(holder: object, *keys: str) -> dict[str, Any]:
    """Empty if it is absent."""
    for key in keys:
        holder = holder.get(key, {}) if isinstance(holder, dict) else None
    if not isinstance(holder, dict):
        raise ValueError(f"{'.'.join(keys) or 'an entry'} is not a table")
    return holder
