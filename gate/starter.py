"""The policy that `init-policy` writes."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from datetime import date

from licensestream.gate.report import CheckedPackage, CheckedUnread, CheckedUnresolved
from licensestream.licensing.policy.packages import naming
from licensestream.licensing.spdx.flags import FLAGS

REASON = "In use when the policy was adopted; not reviewed yet."

Failure = CheckedPackage | CheckedUnresolved | CheckedUnread

_TEMPLATE = """\
# The licence policy that `licensestream check` applies.

# What happens to a package whose licence is unknown, or that names no exact version: "deny", "warn" or "allow".
unknown = "deny"

# What happens to a manifest of a kind that is not read, such as Cargo.lock: "deny", "warn" or "allow".
unread = "warn"

# What happens to a project with no restore or lock file, whose transitive packages are not known: "deny" or "warn".
unrestored = "warn"

# Packages that pass whatever their licence, such as your own. * and ? are wildcards, and letter case does not count.
ignore = []

# Names that are never sent to a public registry, nor given the licence of a public package of the same name.
# A source mapping in nuget.config, or a scope's registry in .npmrc, does the same. List your own under `ignore` too.
private = {private}

# A licence passes only if [allow] or [warn] covers it. An OR passes if one choice does, and an AND if all do.
# A licence's name outranks a pattern or a flag, and those outrank a class. Among equals, the strictest wins.
#
# Classes: "open_source", which means approved by OSI, and "proprietary".
# Licences: SPDX ids, such as "CC0-1.0"; the LicenseRef ids in a report; or patterns, such as "AGPL-*".
# Flags:
{flags}
[allow]
classes = ["open_source"]
licenses = []
flags = []

# Under strong copyleft, such as the GPL or the RPL, your own program must be shared on the same terms.
# To allow one such licence, add its id to `licenses` under [allow]. To allow them all, remove the flag here.
[deny]
classes = []
licenses = []
flags = ["strong_copyleft"]

# What a [warn] table covers passes, and is shown in every report.
#
# [warn]
# flags = ["copyleft"]

# Test and build-only packages do not ship. Each key or table given here takes the place of the one above, for them.
#
# [development]
# unknown = "warn"
# deny = {{ flags = [] }}

# An exception lets one package through until the end of a day, in UTC. It needs a package, a reason and that day.
# A plain name is a NuGet package. Name any other by its purl, such as "pkg:npm/left-pad" or "pkg:pypi/six".
#
# [[exceptions]]
# package = "Acme.Grid"
# versions = "[2.0,3.0)"
# license = "LicenseRef-acme-grid"
# reason = "Twenty seats are paid for."
# approver = "Ada Okafor"
# ticket = "LEGAL-142"
# expires = 2030-06-30
"""


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # Printable text in JSON's quotes is also TOML.


def _exception(entry: Failure, expires: date, said: Mapping[str, str]) -> str:
    """As narrow as it can be, so that an upgrade or a new licence is checked afresh."""
    if isinstance(entry, CheckedPackage):
        fields = {"package": naming(entry.ecosystem, entry.name), "versions": entry.version or "*"}
        fields["license"] = entry.license or "unknown"
    elif isinstance(entry, CheckedUnread):
        fields = {"package": naming(None, entry.path), "license": "unknown"}
    else:
        fields = {"package": naming(None if entry.is_file else entry.ecosystem, entry.name), "license": "unknown"}
    lines = "".join(f"{key} = {_quoted(value)}\n" for key, value in {**fields, **said}.items())
    return f"\n[[exceptions]]\n{lines}expires = {expires}\n"


def exceptions(accepted: Sequence[Failure], expires: date, said: Mapping[str, str]) -> str:
    """`said` has their `reason`, and perhaps an `approver` and a `ticket`."""
    return "".join(dict.fromkeys(_exception(entry, expires, said) for entry in accepted))


def starter(private: Sequence[str], accepted: Sequence[Failure], expires: date) -> str:
    flags = "\n".join(
        textwrap.fill(f"{flag}: {meaning}", 118, initial_indent="#   ", subsequent_indent="#     ")
        for flag, meaning in FLAGS.items()
    )
    text = _TEMPLATE.format(private=_quoted(list(private)), flags=flags)
    return text + exceptions(accepted, expires, {"reason": REASON})
