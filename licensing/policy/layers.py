"""Reads one policy file's TOML. Every fault is a ValueError that names the key, and what was probably meant."""

import difflib
import re
import tomllib
from collections.abc import Collection
from datetime import date, datetime
from itertools import combinations
from typing import Any, NamedTuple, cast, get_args

from licensestream.licensing.policy.decisions import OnUnknown
from licensestream.licensing.policy.packages import excepted_ecosystem, matches, split
from licensestream.licensing.policy.tiers import KINDS, TIERS, Selection, Tiers, canonical, spdx
from licensestream.licensing.policy.waivers import Permit, Waiver
from licensestream.licensing.spdx.expressions import BadExpression, Term, parse
from licensestream.licensing.spdx.flags import FLAGS
from licensestream.licensing.spdx.index import bundled_list
from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.verdicts import FETCH_PENDING, Classification

MAX_PATTERNS = 500

_KEYS = (
    *TIERS, "unknown", "ignore", "private", "exceptions", "unread", "unrestored", "development",
    "extends", "extends_sha256", "locked", "permit",
)  # fmt: skip
_PERMIT_KEYS = ("exceptions", "wildcards", "require", "approvers", "max_days", "ignore", "private")
_SELECTION_KEYS = ("classes", "licenses", "flags")
_EXCEPTION_KEYS = ("package", "versions", "license", "reason", "expires", "approver", "ticket")
_SYNONYMS = {"fail": "deny", "error": "deny", "pass": "allow", "ignore": "allow", "warning": "warn"}
_MEANT_AS_RANGE = re.compile(r"^[~^=]|[][()<>*,|\s]|\.\.|\.[xX]$")
# These describe the evidence. To allow one would let any licence through.
_NOT_TERMS = {"moving_branch", FETCH_PENDING, "not_indexed", "private"}


class Rules(NamedTuple):
    """What one file says of licences, at its top or under `[development]`."""

    tiers: Tiers
    unknown: OnUnknown | None
    given: frozenset[str]
    """The tables that it has. An empty `allow` counts as none."""


class Layer(NamedTuple):
    """What one file says. None is a key that it leaves out."""

    extends: str | None
    extends_sha256: str | None
    rules: Rules
    development: Rules | None
    unread: OnUnknown | None
    unrestored: OnUnknown | None
    ignore: tuple[str, ...]
    private: tuple[str, ...]
    exceptions: tuple[Waiver, ...]
    lock: Permit | None


def suggestion(word: str, choices: Collection[str]) -> str:
    """The end of a sentence about a word that is not among the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:100].lower(), by_lower, n=1)
    if close:
        return f"Did you mean {by_lower[close[0]]}?"
    return f"Choose from {', '.join(choices)}." if len(choices) < 20 else "See https://spdx.org/licenses/."


def _choice(where: str, word: str, choices: Collection[str]) -> str:
    spelt = re.sub(r"[- ]", "_", word.strip().lower())
    if spelt not in choices:
        raise ValueError(f"{where} has no {word[:100]!r}. {suggestion(_SYNONYMS.get(spelt, spelt), choices)}")
    return spelt


def _table(where: str, value: object, keys: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a table with the keys {', '.join(keys)}.")
    table = {}
    for key, entry in value.items():
        if key not in keys and key in _KEYS:
            raise ValueError(f"{key} stands inside {where}. Move it above the first [table].")
        if (spelt := _choice(where, key.lower().replace("licence", "license"), keys)) in table:
            raise ValueError(f"{where} has {spelt} twice. Keep one.")
        table[spelt] = entry
    return table


def _text(where: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{where} must be text in quotes, and not empty.")
    return value.strip()


def _texts(where: str, value: object) -> list[str]:
    return [_text(f"each entry of {where}", entry) for entry in (value if isinstance(value, list) else [value])]


def _patterns(where: str, value: object, *, purls: bool = False) -> tuple[str, ...]:
    patterns = _texts(where, value)
    if len(patterns) > MAX_PATTERNS:
        raise ValueError(f"{where} has more than {MAX_PATTERNS} patterns. Join some with *.")
    for pattern in patterns:
        # Such a pattern would match nothing, and the names that it was meant to hide would be sent out.
        name = split(pattern)[1] if purls else pattern
        if len(name) > 256 or name.lower().startswith("pkg:") or re.search(r"[,;\s\\^$]|.@", name):
            raise ValueError(f'{where} has {pattern[:100]!r}, which is no pattern of names. Write ["Acme.*", "Other"].')
    return tuple(patterns)


def check_term(term: Term) -> None:
    """Raises ValueError, with a suggestion, unless SPDX lists the licence and its exception."""
    listed = bundled_list()
    if not term.is_reference and term.id.lower() not in (*spdx().licenses, "unlicensed"):
        current = [entry.id for entry in listed.licenses if not entry.deprecated]
        raise ValueError(f"SPDX lists no licence {term.id[:100]!r}. {suggestion(term.id, current)}")
    if term.exception and term.exception.lower() not in map(str.lower, listed.exceptions):
        hint = suggestion(term.exception, listed.exceptions)
        raise ValueError(f"SPDX lists no exception {term.exception[:100]!r}. {hint}")


def _term(text: str) -> Term:
    try:
        term = parse(text)
    except BadExpression:
        term = Term(text)  # Such as "Apache 2.0", for which there is a suggestion.
    if not isinstance(term, Term):
        raise ValueError(f"{text[:100]!r} is an expression. List its licences one by one.")
    check_term(term)
    return canonical(term)


def _selection(name: str, value: object) -> Selection:
    table = _table(f"[{name}]", value, _SELECTION_KEYS)
    classes, licenses, flags = (_texts(f"{name}.{key}", table.get(key, [])) for key in _SELECTION_KEYS)
    patterns = _patterns(f"{name}.licenses", [text for text in licenses if "*" in text])
    try:
        for pattern in patterns:
            if not pattern.lower().startswith("licenseref-") and not any(matches(i, pattern) for i in spdx().licenses):
                raise ValueError(f"no SPDX id matches {pattern!r}. See https://spdx.org/licenses/.")
        terms = frozenset(_term(text) for text in licenses if "*" not in text)
    except ValueError as error:
        raise ValueError(f"in {name}.licenses, {error}") from None
    return Selection(
        classes=frozenset(_choice(f"{name}.classes", word, get_args(Classification)) for word in classes),
        licenses=terms,
        patterns=patterns,
        flags=frozenset(_choice(f"{name}.flags", word, FLAGS) for word in flags),
    )


def _date(where: str, value: object) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return date.fromisoformat(re.sub("[/.]", "-", str(value).strip()))
    except ValueError:
        raise ValueError(f"{where} is {str(value)[:40]!r}. Write year, month and day, as in 2027-06-30.") from None


def _waiver(number: int, value: object) -> Waiver:
    where = f"exception {number}"
    table = _table(where, value, _EXCEPTION_KEYS)
    if missing := [key for key in ("package", "reason", "expires") if key not in table]:
        raise ValueError(f"{where} lacks {missing[0]}. Each needs a package, a reason and the date when it expires.")
    texts = {key: _text(f"{key} of {where}", entry) for key, entry in table.items() if key != "expires"}
    if len(texts["package"]) > 512:
        raise ValueError(f"package of {where} is longer than any name.")
    name = split(texts["package"])[1]
    if name.lower().startswith("pkg:"):
        raise ValueError(f"package of {where} is no purl. Write a type and a name, as in pkg:npm/left-pad.")
    if re.search(r".@v?\d", name):
        raise ValueError(f"package of {where} holds a version. Put that under the key versions.")
    ecosystem, versions = excepted_ecosystem(texts["package"]), texts.get("versions", "*")
    is_interval = versions == "*" or versions.startswith(("[", "("))
    if not is_interval and _MEANT_AS_RANGE.search(versions):
        raise ValueError(f"in {where}, {versions[:100]!r} is not a version or a range such as [8.0,9.0).")
    # Elsewhere a version can have no place in the order, and an exception then names it exactly.
    if is_interval or (ecosystem and ecosystem.has_catalog):
        try:
            (ecosystem or NUGET).range(versions)
        except ValueError as error:
            raise ValueError(f"in {where}, {error}.") from None
    fields: dict[str, Any] = texts | {"expires": _date(f"expires of {where}", table["expires"])}
    return Waiver(**fields)


def _tier(table: dict[str, Any], key: str, choices: Collection[str] = get_args(OnUnknown)) -> OnUnknown | None:
    return cast(OnUnknown, _choice(key, _text(key, table[key]), choices)) if key in table else None


def _rules(table: dict[str, Any], prefix: str) -> Rules:
    tiers = Tiers(*(_selection(prefix + name, table.get(name, {})) for name in TIERS))
    for (one, said), (other, also) in combinations(zip(tiers, ("allowed", "warned of", "denied"), strict=True), 2):
        for kind in KINDS:
            if both := set(getattr(one, kind)) & set(getattr(other, kind)):
                raise ValueError(f"{min(map(str, both))} is both {said} and {also}. Keep one.")
    for name, passing in (("allow", tiers.allow), ("warn", tiers.warn)):
        if evidence := passing.flags & _NOT_TERMS:
            raise ValueError(
                f"{name}.flags has {min(evidence)}, which says nothing of the terms. It can only be denied."
            )
    # `unknown` is also a class, so a list of classes may say it too.
    unknown = {name for name, tier in zip(TIERS, tiers, strict=True) if "unknown" in tier.classes}
    unknown.update(filter(None, [_tier(table, "unknown")]))
    if len(unknown) > 1:
        raise ValueError("a list of classes contradicts the key unknown. Take unknown out of the list.")
    given = frozenset(name for name in TIERS if name in table and (table[name] or name != "allow"))
    return Rules(tiers, cast(OnUnknown, unknown.pop()) if unknown else None, given)


def _switch(where: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{where} must be true or false, without quotes.")
    return value


def _lock(policy: dict[str, Any]) -> Permit | None:
    if not _switch("locked", policy.get("locked", False)):
        if "permit" in policy:
            raise ValueError("[permit] binds nobody unless the policy is locked. Put locked = true at the top.")
        return None
    table = _table("[permit]", policy.get("permit", {}), _PERMIT_KEYS)
    days = table.get("max_days")
    if days is not None and (type(days) is not int or days < 1):
        raise ValueError("permit.max_days must be a whole number of days, such as 180.")
    required = _texts("permit.require", table.get("require", []))
    permit = Permit(
        exceptions=_switch("permit.exceptions", table.get("exceptions", False)),
        wildcards=_switch("permit.wildcards", table.get("wildcards", False)),
        require=tuple(
            _choice("permit.require", key, ("approver", "ticket", "license", "versions")) for key in required
        ),
        approvers=tuple(_texts("permit.approvers", table.get("approvers", []))),
        max_days=days,
        ignore=_patterns("permit.ignore", table.get("ignore", []), purls=True),
        private=_patterns("permit.private", table.get("private", [])),
    )
    if "exceptions" not in table and (idle := table.keys() - {"ignore", "private"}):
        raise ValueError(f"permit.{min(idle)} is a term for exceptions. Add exceptions = true to [permit].")
    return permit


def _base(table: dict[str, Any]) -> tuple[str | None, str | None]:
    if isinstance(table.get("extends"), list):
        raise ValueError("extends names one base, not a list. Let each base extend the next.")
    base, pin = (_text(key, table[key]) if key in table else None for key in ("extends", "extends_sha256"))
    if base and (len(base) > 2000 or not base.isprintable()):
        raise ValueError("extends is no path or address. Write a path with /, as in ../policy/base.toml.")
    pin = pin and pin.lower().removeprefix("sha256:")
    if pin is not None and not (base and re.fullmatch("[0-9a-f]{64}", pin)):
        raise ValueError("extends_sha256 must be the 64 digits that sha256sum prints for the base, beside extends.")
    return base, pin


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}.") from None
    except RecursionError:
        raise ValueError("it is nested too deeply for a policy.") from None


def base_of(document: dict[str, Any]) -> tuple[str | None, str | None]:
    """What it extends, and the SHA-256 that this must have."""
    return _base(_table("the policy", document, _KEYS))


def parse_layer(text: str) -> Layer:
    table = _table("the policy", parse_toml(text), _KEYS)
    exceptions = table.get("exceptions", [])
    if not isinstance(exceptions, list):
        raise ValueError("exceptions must be a list of tables. Begin each with [[exceptions]].")
    apart = _table("[development]", table.get("development", {}), (*TIERS, "unknown"))
    return Layer(
        *_base(table),
        rules=_rules(table, ""),
        development=_rules(apart, "development.") if apart else None,
        unread=_tier(table, "unread"),
        unrestored=_tier(table, "unrestored", ("deny", "warn")),
        ignore=_patterns("ignore", table.get("ignore", []), purls=True),
        private=_patterns("private", table.get("private", [])),
        exceptions=tuple(_waiver(number, entry) for number, entry in enumerate(exceptions, 1)),
        lock=_lock(table),
    )
