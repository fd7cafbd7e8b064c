"""Verdicts and manifests for tests of the build gate."""

import json

from licensestream.licensing.findings import from_expression
from licensestream.licensing.policy.decisions import spdx
from licensestream.schema.identity.nuget import nuget_purl
from licensestream.schema.verdicts import Verdict


def verdict(expression, name="Acme.Grid", version="2.0.0", extra_flags=(), **fields):
    """As the classifier judges that expression. One that it cannot read, such as `?`, gives unknown."""
    finding = dict(from_expression(spdx(), expression))
    finding["flags"] += tuple(extra_flags)
    return Verdict(purl=nuget_purl(name, version), name=name, version=version, **finding | fields)


def lock_file(*packages):
    """From `Name@version` texts."""
    pairs = [package.split("@") for package in packages]
    targets = {f"net{n}": {name: {"type": "Direct", "resolved": version}} for n, (name, version) in enumerate(pairs)}
    return json.dumps({"version": 1, "dependencies": targets}, indent=2)
