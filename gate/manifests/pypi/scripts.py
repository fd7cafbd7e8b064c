"""setup.cfg, and what setup.py says without being run."""

import ast
import configparser
import re
import warnings
from collections import Counter
from collections.abc import Iterator

from licensestream.gate.manifests.dependencies import unresolved_file
from licensestream.gate.manifests.locking import Ask, Declared
from licensestream.gate.manifests.manifest import Contents, Format, Given
from licensestream.gate.manifests.pypi.projects import pins_near
from licensestream.gate.manifests.pypi.requests import admits, ask_of, scope_of
from licensestream.gate.manifests.pypi.requirements import PROJECT_FILES
from licensestream.schema.identity.ecosystems import PYPI

_TITLES = {"install_requires": "", "tests_require": "test", "setup_requires": "dev"}
_EXTRAS = "extras_require"
_MAX_SCRIPT_LENGTH = 2**20
_COMPUTED = "it computes its requirements, and is not run; keep a lock file or pinned requirements beside it"


def _asks(title: str, listed: object) -> Iterator[Ask]:
    lines = listed.splitlines() if isinstance(listed, str) else listed
    if not isinstance(lines, list | tuple | set) or not all(isinstance(one, str) for one in lines):
        raise ValueError("its requirements are not a list of texts")
    texts = (re.split(r"(?:^|\s)#", one, maxsplit=1)[0].strip() for one in lines)
    yield from (ask_of(text, scope_of(title.partition(":")[0])) for text in texts if text)


def _contents(format: Format, given: Given, asks: list[Ask], is_computed: bool) -> Contents:
    pins = pins_near(given.path.parent, given.disk) if given.path else []
    doubts = [unresolved_file(given.name, _COMPUTED, PYPI)] if is_computed else []
    declared = Declared(asks, admits, doubts=doubts, pins=pins)
    beside = (given.disk.file(given.path.parent, name) for name in PROJECT_FILES) if given.path else ()
    return Contents(format, (), declared=declared, leads_to=[(one, None) for one in beside if one])


def _constants(module: ast.Module) -> dict[str, ast.expr]:
    """The names that are given a value once and used once, so that nothing can have changed it."""
    uses = Counter(node.id for node in ast.walk(module) if isinstance(node, ast.Name))
    assigned = (one for one in module.body if isinstance(one, ast.Assign) and len(one.targets) == 1)
    return {
        name.id: one.value for one in assigned if isinstance(name := one.targets[0], ast.Name) and uses[name.id] == 2
    }


def read_script(given: Given) -> Contents | None:
    """None for a module that only has the name."""
    if not re.search(r"setuptools|distutils|skbuild|install_requires", given.text):
        return None
    try:
        if len(given.text) > _MAX_SCRIPT_LENGTH:
            raise ValueError
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(given.text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _contents("setup.py", given, [], is_computed=True)
    calls = (node for node in ast.walk(module) if isinstance(node, ast.Call))
    setups = [one for one in calls if getattr(one.func, "id", getattr(one.func, "attr", "")) == "setup"]
    asks, constants = list[Ask](), _constants(module)
    is_computed = not setups and "install_requires" in given.text
    for keyword in (keyword for call in setups for keyword in call.keywords):
        if keyword.arg in (None, "pbr"):
            is_computed = True
        elif keyword.arg in (*_TITLES, _EXTRAS):
            written = constants.get(getattr(keyword.value, "id", ""), keyword.value)
            try:
                value = ast.literal_eval(written)
                titled = value.items() if isinstance(value, dict) else [(_TITLES.get(keyword.arg or "", ""), value)]
                asks += [ask for title, listed in titled for ask in _asks(str(title), listed)]
            except (ValueError, TypeError, RecursionError):
                is_computed = True
    return _contents("setup.py", given, asks, is_computed) if setups or is_computed else None


def read_settings(given: Given) -> Contents | None:
    """None if it only holds the settings of tools."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(given.text)
    except configparser.Error as error:
        raise ValueError(f"it is not a valid settings file ({error.message.splitlines()[0]})") from None
    section = parser.items("options") if parser.has_section("options") else []
    options = {key.replace("-", "_"): value for key, value in section}
    titled = [(title, options[key]) for key, title in _TITLES.items() if key in options]
    titled += parser[f"options.{_EXTRAS}"].items() if f"options.{_EXTRAS}" in parser else []
    asks, files, faults = list[Ask](), [], []
    for title, listed in titled:
        if not listed.strip().startswith("file:"):
            # On one line, semicolons part the requirements.
            asks += _asks(title, listed if "\n" in listed else re.sub(r";(?!\s*\w+\s*[<>=!]+\s*['\"])", "\n", listed))
            continue
        for written in map(str.strip, listed.strip().removeprefix("file:").split(",")):
            files += (found := given.disk.find(given.path.parent, written) if given.path else [])
            faults += (
                [] if found else [unresolved_file(written, f"{given.name} includes it, and it is not there", PYPI)]
            )
    if not titled:
        return None
    declared = _contents("setup.cfg", given, asks, is_computed=False).declared
    return Contents("setup.cfg", faults, declared=declared, leads_to=[(one, "requirements") for one in files])
