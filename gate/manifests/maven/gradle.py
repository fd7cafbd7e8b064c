"""Gradle's lock files, and what a build script says without being run."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from licensestream.gate.manifests import names
from licensestream.gate.manifests.dependencies import Package, Unresolved, outside, unresolved_file, without_secrets
from licensestream.gate.manifests.disk import Disk
from licensestream.gate.manifests.graph import Node
from licensestream.gate.manifests.locking import Ask, Declared, Held, Lock, Need
from licensestream.gate.manifests.manifest import Contents, Given
from licensestream.gate.manifests.maven.requests import entry_of
from licensestream.licensing.policy.decisions import Scope
from licensestream.schema.identity.ecosystems import MAVEN

COMMAND = "gradle dependencies --write-locks"

_LOCKED = re.compile(r"([^\s:=]++):([^\s:=]++):([^\s=]++)\s*+(?:=\s*+([\w,.\s:-]*+))?")
_NOT_SHIPPED = re.compile(
    r"(^t|T)est(s|ing)?(?![a-z])|(^a|A)nnotationProcessor|^classpath$|^(developmentOnly|kapt|ksp|lint|checkstyle|pmd"
    r"|spotbugs|findbugs|jacoco|detekt|ktlint|spotless|errorprone|codenarc|dokka|kotlinCompiler|kotlinBuildTools"
    r"|kotlinKlib|zinc|incrementalScalaAnalysis|jmh)(?![a-z])"
)
_COMMENT = re.compile(
    r"""("(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?)|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"""
)
_CALL = r"""(?<![\w.])(\w++)["']?[ \t]*+\(?\s*+(?:(?:enforcedP|p)latform\s*+\(\s*+)?"""
_SHORT = re.compile(_CALL + r"""["']([\w.-]++):([\w.${}-]++)(?::([^"':@]*+))?[^"'\n]*+["']""")
_LONG = re.compile(
    _CALL + r"""group\s*+[:=]\s*+["']([^"'\n]++)["']\s*+,\s*+name\s*+[:=]\s*+["']([^"'\n]++)["']"""
    r"""(?:\s*+,\s*+version\s*+[:=]\s*+["']([^"'\n]++)["'])?"""
)
_FILES = re.compile(_CALL + r"""(?:files|fileTree)\s*+\([^"'\n)]{0,40}+["']([^"'\n]++)["']""")
_REPOSITORY = re.compile(
    r"""\bmaven\s*+(?:\(|\{[^{}]{0,200}?\b(?:url|setUrl)\b)[^"'\n]{0,20}+["'](https?://[^"'\s]++)"""
)
_CONFIGURATION = re.compile(r"(?i).*(implementation|api|compile|runtime|only|processor|classpath|kapt|ksp)")
_DEPLOYED = ("implementation", "api", "runtimeOnly")
_INDIRECT = re.compile(
    r"\b(constraints|subprojects|allprojects|if|when|dependencySubstitution|force|useVersion|replacedBy)\b"
)
_NOT_RUN = f"it is a program, which is not run; turn on dependency locking, and run `{COMMAND}`"


def _scope(configuration: str) -> Scope:
    return "development" if _NOT_SHIPPED.search(configuration) else "runtime"


def _is_of_plugins(file: PurePath) -> bool:
    return file.name.lower().startswith(("buildscript-", "settings-"))


def read_lock(given: Given) -> Contents:
    """Before Gradle 7, each configuration had a file of its own name."""
    file, held, locked = PurePath(given.name), [], set()
    for number, line in enumerate(map(str.strip, given.text.splitlines()), 1):
        if line.startswith("empty="):
            locked.update(line.removeprefix("empty=").split(","))
        elif found := _LOCKED.fullmatch(line):
            configurations = (found[4] or file.stem).replace(",", " ").split()
            locked.update(configurations)
            ships = not _is_of_plugins(file) and any(_scope(one) == "runtime" for one in configurations or [""])
            node = Node(entry_of(*found.groups()[:3]), scope="runtime" if ships else "development")
            held.append(Held(f"{found[1]}/{found[2]}", node))
        elif line and not line.startswith("#"):
            raise ValueError(f"line {number}, {line[:60]!r}, has no place in a Gradle lock file; run `{COMMAND}`")
    is_part = _is_of_plugins(file) or file.parent.name == "dependency-locks"
    runs = any(one.lower().endswith("runtimeclasspath") and _scope(one) == "runtime" for one in locked)
    return Contents(
        "gradle.lockfile",
        [one.node for one in held if one.node],
        transitive=runs or is_part or not any(one.node and one.node.scope == "runtime" for one in held),
        lock=Lock(COMMAND, shared=held, groups=locked),
    )


def _admits(request: str, version: str) -> bool:
    """Gradle takes the highest version that anything asks for."""
    asked = entry_of("any", "any", request)
    return not isinstance(asked, Package) or MAVEN.sort_key(version) >= MAVEN.sort_key(asked.version)


def _asks(script: str) -> Iterator[Ask]:
    is_plain = not _INDIRECT.search(script)
    for configuration, group, artifact, written in (*_SHORT.findall(script), *_LONG.findall(script)):
        if _CONFIGURATION.fullmatch(configuration[-100:]):
            version, is_due = (
                written.removesuffix("!!"),
                is_plain and configuration in _DEPLOYED and "$" not in artifact,
            )
            entry, scope = entry_of(group, artifact, version), _scope(configuration)
            need: Need = "always" if is_due else "sometimes" if isinstance(entry, Package) else "supplied"
            yield Ask(f"{group}/{artifact}", version, entry, scope, need, group="runtimeClasspath")


def _loose_files(script: str, given: Given) -> Iterator[Node]:
    """No lock file holds these. Android's template names a folder that most projects do not have."""
    for configuration, written in _FILES.findall(script):
        is_absent = given.path and "$" not in written and not given.disk.find(given.path.parent, f"{written}/**")
        if _CONFIGURATION.fullmatch(configuration[-100:]) and (not is_absent or written.endswith((".jar", ".aar"))):
            yield Node(outside(written, "", MAVEN), direct=True, scope=_scope(configuration))


def _locks_in(folder: Path, disk: Disk) -> list[Path]:
    folders = (folder, folder / "gradle/dependency-locks")
    return [file for one in folders for file in disk.files(one, lambda file: names.by_name(file) == "gradle.lockfile")]


def _locks_of_build(root: Path, disk: Disk) -> list[Path]:
    patterns = ("gradle.lockfile", "gradle/dependency-locks/*.lockfile")
    return [file for depth in range(4) for one in patterns for file in disk.find(root, "*/" * depth + one)]


def read_script(given: Given) -> Contents:
    script = _COMMENT.sub(lambda found: found[1] or " ", given.text)
    beside, pins = list[Path](), list[Path]()
    if path := given.path:
        beside = _locks_in(path.parent, given.disk)
        # A script without sources of its own configures the other projects of its build.
        if not path.name.startswith("build.") or "src" not in given.disk.listing(path.parent):
            settings = (given.disk.above(path.parent, f"settings.gradle{ending}") for ending in ("", ".kts"))
            root = max((one.parent for one in settings if one), key=lambda one: len(one.parts), default=path.parent)
            is_shared = root == path.parent or not path.name.startswith("build.")
            pins = [one for one in given.disk.once(_locks_of_build, root) if is_shared and one not in beside]
    own = [one for one in beside if not _is_of_plugins(one)]
    locks = [one for one in own if one.parent.name != "dependency-locks" or one.stem == "runtimeClasspath"]
    doubts: list[Unresolved] = []
    if re.search(r"\bdependencies\s*+[{.(]", script):
        doubts.append(unresolved_file(given.name, _NOT_RUN, MAVEN))
    declared = Declared(list(_asks(script)), _admits, doubts=doubts, locks=locks, pins=[*pins, *beside])
    files = [(one, None) for one in beside]
    is_whole = bool(pins) or not re.search(r"\bapply\b|\bplugins\s*+\{", script)
    loose, sources = list(_loose_files(script, given)), list(map(without_secrets, _REPOSITORY.findall(script)))
    return Contents("build.gradle", loose, is_whole, sources=sources, declared=declared, leads_to=files)
