"""The repositories that Maven's settings.xml gives, each behind its mirror."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from licensestream.registries.local.setups import Machine, Setup, host_of, read, source_of
from licensestream.registries.sources import Source, basic
from licensestream.registries.syntax import children, parse_xml, tag

_CENTRAL = Source("central", "https://")
_KINDS = ("releases", "snapshots")
_PROPERTY = re.compile(r"\$\{([^${}]+)\}")
_DEFINED = re.compile(r"""(?<!\S)-D\s*([\w.-]+)=(?:"([^"]*)"|(\S*))""")
_OPTION = r"""(?<!\S)(?:{})(?:=|\s+)(?:"([^"]*)"|(\S+))"""
_PROFILES = re.compile(r"(?<!\S)(?:-P|--activate-profiles=?)\s*(\S+)")


def _parse(text: str) -> Element:
    if tag(root := parse_xml(text.lstrip())) != "settings":
        raise ValueError("its root is not <settings>")
    return root


def _under(element: Element, *path: str) -> list[Element]:
    found = [element]
    for name in path:
        found = [child for one in found for child in children(one, name)]
    return found


def _text(element: Element, *path: str) -> str:
    return next(((one.text or "").strip() for one in _under(element, *path)), "")


def _is_mirrored(repository: Source, patterns: str) -> bool:
    is_external = repository.is_web and host_of(repository.location) not in ("localhost", "127.0.0.1")
    is_plain = is_external and repository.location.lower().startswith("http:")
    wildcards = {"*": True, "external:*": is_external, "external:http:*": is_plain}
    words = [word.strip() for word in patterns.split(",")]
    return f"!{repository.name}" not in words and any(word == repository.name or wildcards.get(word) for word in words)


class _Settings:
    def __init__(self, machine: Machine, folder: Path | None) -> None:
        self._machine = machine
        top = next((one for one in machine.above(folder) if (one / ".mvn").is_dir()), None)
        own = (top and read(top / ".mvn/maven.config", lambda text: re.sub(r"(?m)^\s*#.*", "", text))) or ""
        self._arguments = " ".join([machine.get("MAVEN_OPTS"), own, machine.get("MAVEN_ARGS")])
        self.properties = {"user.home": str(machine.home)}
        self.properties |= dict.fromkeys(("maven.multiModuleProjectDirectory", "session.rootDirectory"), str(top or ""))
        self.properties |= {one[1]: one[2] or one[3] or "" for one in _DEFINED.finditer(self._arguments)}
        self._is_projects = bool(re.search(_OPTION.format("-g?s|--(global-)?settings"), own))
        program = machine.program("mvn")
        installed = machine.get("MAVEN_HOME", "M2_HOME") or (program and program.parent.parent)
        usual = {
            "-s|--settings": Path(self.properties["user.home"], ".m2/settings.xml"),
            "-gs|--global-settings": Path(installed, "conf/settings.xml") if installed else None,
        }
        files = (self._named(flags, top) or file for flags, file in usual.items())
        self._roots = [root for file in files if file and (root := read(file, _parse)) is not None]

    def _named(self, flags: str, top: Path | None) -> Path | None:
        given = re.findall(_OPTION.format(flags), self._arguments)
        return self._machine.path(self.filled("".join(given[-1])), top) if given else None

    def filled(self, text: str, address: str = "") -> str:
        def value(found: re.Match[str]) -> str:
            if (name := found[1].removeprefix("env.")) == found[1]:
                return self.properties.get(name) or found[0]
            given = self._machine.for_project(name, address) if self._is_projects else self._machine.get(name)
            return given or found[0]

        return _PROPERTY.sub(value, text)

    def all(self, *path: str) -> list[Element]:
        """The user's, and then the installation's."""
        return [one for root in self._roots for one in _under(root, *path)]

    def source(self, element: Element) -> Source:
        name, written = _text(element, "id"), _text(element, "url")
        source = source_of(name, written, self.filled(written))
        return Source(name, source.location, self.login(name, source.location), source.written)

    def login(self, name: str, address: str) -> str | None:
        """An encrypted password, which stands in braces, is not read."""
        for server in (one for one in self.all("servers", "server") if _text(one, "id") == name):
            for header in _under(server, "configuration", "httpheaders", "property"):
                if _text(header, "name").lower() == "authorization":
                    return self.filled(_text(header, "value"), address)
            user, password = (self.filled(_text(server, key), address) for key in ("username", "password"))
            return basic(user, password) if password and not re.fullmatch(r"\$?\{.*\}", password) else None
        return None

    def profiles(self) -> Iterator[tuple[Element, bool]]:
        """The strongest first, each with whether it is active. One that hangs on the JDK or the like may be."""
        chosen = {(one.text or "").strip() for one in self.all("activeprofiles", "activeprofile")}
        chosen |= {word.lstrip("+?") for words in _PROFILES.findall(self._arguments) for word in words.split(",")}
        for root in self._roots:
            for profile in reversed(_under(root, "profiles", "profile")):
                name, conditions = _text(profile, "id"), [one for part in _under(profile, "activation") for one in part]
                is_active = name in chosen or any(map(self._may_hold, conditions))
                yield profile, is_active and not chosen & {f"!{name}", f"-{name}"}

    def _may_hold(self, condition: Element) -> bool:
        if tag(condition) == "activebydefault":
            return _text(condition).lower() == "true"
        if tag(condition) != "property":
            return True
        name, wanted = _text(condition, "name"), _text(condition, "value")
        key = name.lstrip("!")
        is_flag = bool(re.search(rf"(?<!\S)-D{re.escape(key)}(?!\S)", self._arguments))
        value = self._machine.get(key[4:]) if key.startswith("env.") else self.properties.get(key, "true" * is_flag)
        return (value == wanted.lstrip("!")) != wanted.startswith("!") if wanted else bool(value) != (name != key)

    def mirrored(self, repository: Source) -> Source | None:
        """None if its mirror blocks it."""
        mirrors = self.all("mirrors", "mirror")
        exact = [one for one in mirrors if _text(one, "mirrorof") == repository.name]
        for mirror in exact or [one for one in mirrors if _is_mirrored(repository, _text(one, "mirrorof"))]:
            return None if _text(mirror, "blocked").lower() == "true" else self.source(mirror)
        return repository


def maven_setup(machine: Machine, folder: Path | None) -> Setup:
    """With no `folder`, the user's and the machine's settings alone."""
    settings = _Settings(machine, folder)
    active: dict[str, Source] = {}
    disabled: set[tuple[str, str]] = set()
    listed = [settings.source(one) for one in settings.all("mirrors", "mirror")]
    for profile, is_active in settings.profiles():
        for one in _under(profile, "properties") if is_active else ():
            settings.properties = {said.tag.rpartition("}")[2]: _text(said) for said in one} | settings.properties
        for repository in _under(profile, "repositories", "repository"):
            listed.append(settings.source(repository))
            if is_active and (name := listed[-1].name) not in active:
                active[name] = listed[-1]
                disabled |= {(name, kind) for kind in _KINDS if _text(repository, kind, "enabled").lower() == "false"}
    default = settings.mirrored(active.pop(_CENTRAL.name, _CENTRAL))
    enabled = ((one for name, one in active.items() if (name, kind) not in disabled) for kind in _KINDS)
    extra, snapshots = (tuple(dict.fromkeys(filter(None, map(settings.mirrored, some)))) for some in enabled)

    def login(source: Source) -> str | None:
        return next((one.authorization for one in listed if one.identity == source.identity), None)

    named = settings.properties.get("maven.repo.local") or next(map(_text, settings.all("localrepository")), "")
    store = machine.path(settings.filled(named or "${user.home}/.m2/repository"), folder)
    default = None if default is _CENTRAL else default
    return Setup(default, extra, snapshots, extra_first=True, listed=tuple(listed), login=login, store=store)
