"""What marks a NuGet package or a project as one that does not ship."""

import re

from licensestream.licensing.policy.decisions import Scope

TEST_RUNNERS = frozenset({"microsoft.net.test.sdk", "mstest", "mstest.sdk", "tunit", "xunit.v3"})
"""Each of these sets `IsTestProject` in the project that refers to it."""

FSHARP_CORE = "fsharp.core"
"""The F# SDK refers to it by itself."""

_SHIPPED = {"compile", "runtime", "native", "contentfiles"}


def _assets(text: str) -> set[str]:
    named = set(re.findall(r"[\w$]+", text.lower()))
    return _SHIPPED if "all" in named else named


def scope_of(private: str, included: str = "", excluded: str = "") -> Scope:
    """From a reference's PrivateAssets, IncludeAssets and ExcludeAssets."""
    if private.strip().lower() == "all":
        return "development"
    if "(" in included:
        return "runtime"
    return "runtime" if (_assets(included or "all") - _assets(excluded)) & _SHIPPED else "development"
