"""The registries of npm, Yarn, pnpm and Bun. Each of their files is brought into the form of an .npmrc."""

import base64
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from licensestream.registries.local.setups import Machine, Setup, parse_toml, read, source_of, table
from licensestream.registries.sources import Source, basic

Entries = dict[str, str]

_ENTRY = re.compile(r"""^[ \t]*([^;#=\s][^=\r\n]*)=[ \t]*(?:"(.*?)"|'(.*?)'|([^;#\r\n]*))""", re.MULTILINE)
_CLASSIC = re.compile(r"""^[ \t]*"?((?:@[^\s":]+:)?registry)"?[ \t]+"?([^\s"]+)""", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{(\w+)(?:(\?)|:?-([^${}]*))?\}")
_LOGIN = ("_authtoken", "_auth", "username", "_password")
_FROM_YARN = {"YARN_REGISTRY": "registry", "YARN_NPM_REGISTRY_SERVER": "registry", "YARN_NPM_AUTH_TOKEN": "_authtoken"}


def _prefix(address: str) -> str:
    """As the keys of credentials begin."""
    return "//" + Source("", address if "://" in address else f"https:{address}").identity.partition("://")[2]


def _npmrc(text: str) -> Entries:
    found = _ENTRY.finditer(text.replace("\r", "\n"))
    return {one[1].strip().strip("\"'"): (one[2] or one[3] or one[4] or "").strip() for one in found}


def _yaml(text: str) -> dict[str, Any]:
    import yaml

    try:
        return table(yaml.load(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError("it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None


def _texts(entries: Mapping[str, object]) -> Entries:
    return {key: value for key, value in entries.items() if value and isinstance(value, str)}


def _yarnrc(text: str) -> Entries:
    document = _yaml(text)
    scopes = {f"@{scope.lstrip('@')}:": one for scope, one in table(document, "npmScopes").items()}
    entries: dict[str, object] = {}
    for key, part in {"": document, **scopes, **table(document, "npmRegistries")}.items():
        own = _texts(table(part))
        address = key if "//" in key else own.get("npmRegistryServer")
        entries |= {} if "//" in key else {f"{key}registry": address}
        place = f"{address}:" if address else key
        entries |= _texts({f"{place}_authtoken": own.get("npmAuthToken"), f"{place}_auth": own.get("npmAuthIdent")})
    return _texts(entries)


def _pnpm(text: str) -> Entries:
    document = _yaml(text)
    named = {"default": document.get("registry"), **table(document, "registries")}
    return _texts({"registry" if key == "default" else f"{key}:registry": one for key, one in named.items()})


def _bunfig(text: str) -> Entries:
    install = table(parse_toml(text), "install")
    scopes = {f"@{scope.lstrip('@')}:": one for scope, one in table(install, "scopes").items()}
    entries: Entries = {}
    for key, part in {"": install.get("registry"), **scopes}.items():
        own = _texts(table(part) or {"url": part})
        if address := own.get("url"):
            pair = "password" in own and f"{own.get('username', '')}:{own['password']}"
            entries |= _texts(
                {f"{key}registry": address, f"{address}:_authtoken": own.get("token"), f"{address}:_auth": pair}
            )
    return {key: re.sub(r"\$(\w+)", r"${\1}", value) for key, value in entries.items()}


FILES: dict[str, Callable[[str], Entries]] = {
    "bunfig.toml": _bunfig,
    ".yarnrc": lambda text: dict(_CLASSIC.findall(text)),
    ".npmrc": _npmrc,
    "pnpm-workspace.yaml": _pnpm,
    ".yarnrc.yml": _yarnrc,
}
"""Of a folder, each outranking those before it."""
_OF_THE_USER: dict[str, Callable[[str], Entries]] = {
    ".bunfig.toml": _bunfig,
    ".config/pnpm/rc": _npmrc,
    ".config/pnpm/auth.ini": _npmrc,
}
_OF_THE_USER |= {name: FILES[name] for name in (".yarnrc", ".yarnrc.yml")}


def _variables(machine: Machine) -> Entries:
    given = {name: value for name, value in sorted(machine.variables.items()) if value}
    own = {name[11:].lower(): value for name, value in given.items() if name.lower().startswith("npm_config_")}
    return {key: given[name] for name, key in _FROM_YARN.items() if name in given} | own


def _global_file(machine: Machine, said: Entries) -> Path:
    """npm's own folder may have a file that says where it is, as Debian's and Homebrew's have."""
    npm, node = machine.program("npm"), machine.program("node")
    said = ((npm and read(npm.parent.parent / "npmrc", _npmrc)) or {}) | said
    if sys.platform == "win32":
        usual = Path(machine.get("APPDATA"), "npm")
    else:
        usual = Path(machine.get("PREFIX") or (node.parent.parent if node else "/usr/local"))
    prefix = machine.path(said["prefix"]) if "prefix" in said else usual
    return machine.path(said["globalconfig"]) if "globalconfig" in said else prefix / "etc/npmrc"


def _layers(machine: Machine, folder: Path | None) -> Iterator[tuple[Entries, bool]]:
    """The weakest first, each with whether it is the project's."""
    variables = _variables(machine)
    user = machine.path(variables.get("userconfig", "~/.npmrc"))
    own = read(user, _npmrc) or {}
    yield read(_global_file(machine, own | variables), _npmrc) or {}, False
    yield from ((read(user.parent / name, parse) or {}, False) for name, parse in _OF_THE_USER.items())
    yield own, False
    for one in reversed(machine.above(folder)):
        yield from ((read(one / name, parse) or {}, True) for name, parse in FILES.items() if one / name != user)
    yield variables, False


def _filled(text: str, value_of: Callable[[str], str | None]) -> str:
    """A variable that is not set stays as it is written."""

    def value(found: re.Match[str]) -> str:
        otherwise = "" if found[2] else found[0] if found[3] is None else found[3]
        return value_of(found[1]) or otherwise

    return _VARIABLE.sub(value, text)


def _header(login: Mapping[str, str]) -> str | None:
    if token := login.get("_authtoken"):
        return f"Bearer {token}"
    if pair := login.get("_auth"):
        return basic(*pair.split(":", 1)) if ":" in pair else f"Basic {pair}"
    with suppress(KeyError, ValueError):
        return basic(login["username"], base64.b64decode(login["_password"]).decode(errors="replace"))
    return None


def npm_setup(machine: Machine, folder: Path | None) -> Setup:
    """With no `folder`, the user's and the machine's settings alone."""
    registries: dict[str, Source] = {}
    logins: dict[str, Entries] = {}
    listed: list[Source] = []
    users: dict[str, Source] = {}
    for entries, is_project in _layers(machine, folder):

        def filled(text: str, address: str = "", is_project: bool = is_project) -> str:
            return _filled(text, lambda name: machine.for_project(name, address) if is_project else machine.get(name))

        parts = [(*key.rpartition(":")[::2], value) for key, value in entries.items() if value]
        for scope, _, value in (one for one in parts if one[1].lower() == "registry"):
            listed.append(source_of(scope.lower(), value, filled(value)))
            registries[scope.lower()] = listed[-1]
            users |= {} if is_project else {scope.lower(): listed[-1]}
        for place, key, value in (one for one in parts if one[1].lower() in _LOGIN):
            known = registries if is_project else users  # A project cannot draw credentials that name no address.
            owner = known.get(place.lower()) or known.get("")
            address = filled(place) if "//" in place else owner.location if owner else ""
            if address and not _VARIABLE.search(secret := filled(value, address).strip()):
                logins.setdefault(_prefix(address), {})[key.lower()] = secret

    def login(source: Source) -> str | None:
        own = f"{_prefix(source.location)}/"
        covering = sorted((prefix for prefix in logins if own.startswith(f"{prefix}/")), key=len, reverse=True)
        return next(filter(None, (_header(logins[prefix]) for prefix in covering)), None)

    return Setup(registries.pop("", None), pinned=registries, listed=tuple(listed), login=login)
