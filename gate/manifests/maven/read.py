"""The reader for each format of Maven and Gradle."""

from collections.abc import Callable

from licensestream.gate.manifests.manifest import Contents, Format, Given
from licensestream.gate.manifests.maven import gradle, output, poms

_READERS: dict[Format, Callable[[Given], Contents | None]] = {
    "gradle.lockfile": gradle.read_lock,
    "build.gradle": gradle.read_script,
    "maven-output": output.read_output,
    "pom.xml": poms.read_pom,
}


def read(format: Format, given: Given) -> Contents | None:
    return _READERS[format](given)
