"""Manifests of the kinds that are not read. A report names each, so that nobody takes it for checked."""

import re
from pathlib import Path, PurePath
from typing import NamedTuple


class Unread(NamedTuple):
    path: str
    kind: str
    """A purl type, where the ecosystem has one."""
    file: Path | None = None


_NAMES = {
    "npm": r"bun\.lockb|deno\.(lock|jsonc?)|bower\.json|libman\.json|shrinkwrap\.yaml",
    "pypi": r"pyvenv\.cfg",
    "maven": r"settings\.gradle(\.kts)?|[\w.-]+\.versions\.toml|build\.sbt|ivy\.xml|project\.clj|deps\.edn"
    r"|maven_install\.json",
    "cargo": r"cargo\.(toml|lock)",
    "golang": r"go\.(mod|sum|work)|gopkg\.(toml|lock)|glide\.(yaml|lock)",
    "gem": r"gemfile(\.lock)?|gems\.(rb|locked)|.+\.gemspec",
    "composer": r"composer\.(json|lock)",
    "swift": r"package\.(swift|resolved)|cartfile(\.resolved)?",
    "cocoapods": r"podfile(\.lock)?|.+\.podspec",
    "pub": r"pubspec\.(yaml|lock)",
    "hex": r"mix\.(exs|lock)|rebar\.(config|lock)|gleam\.toml",
    "conan": r"conanfile\.(txt|py)|conan\.lock",
    "vcpkg": r"vcpkg\.json",
    "conda": r"environment\.ya?ml|conda-lock\.ya?ml|pixi\.(toml|lock)",
    "cran": r"renv\.lock|packrat\.lock",
    "hackage": r".+\.cabal|cabal\.project(\.freeze)?|stack\.yaml(\.lock)?",
    "cpan": r"cpanfile(\.snapshot)?",
    "luarocks": r".+\.rockspec",
    "opam": r".+\.opam(\.locked)?",
    "julia": r"(julia)?manifest\.toml",
    "bazel": r"module\.bazel(\.lock)?|workspace\.bazel",
    "zig": r"build\.zig\.zon",
    "nix": r"flake\.lock",
    "helm": r"chart\.lock",
    "terraform": r"\.terraform\.lock\.hcl",
    "unity": r"packages-lock\.json",
    "spdx": r".+\.spdx3?(\.(ya?ml|rdf|xml|rdf\.xml|ttl|tv|tag|txt))?|s?bom\.(ya?ml|rdf)",
}
_NAME = re.compile("|".join(f"(?P<{kind}>{names})" for kind, names in _NAMES.items()), re.IGNORECASE)

KINDS = tuple(_NAMES)
"""Some of these are no ecosystem, or hold packages of any."""
OF_ANY_ECOSYSTEM = ("spdx", "empty")


def kind_of(file: PurePath) -> str | None:
    return found.lastgroup if (found := _NAME.fullmatch(file.name[-255:])) else None
