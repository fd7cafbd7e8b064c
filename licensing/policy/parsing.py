"""Reads a policy from TOML. Every fault is a ValueError that names the key, and what was probably meant."""

import difflib
import re
import tomllib
from collections.abc import Collection
from dataclasses import replace
from datetime import date, datetime
from typing import Any, cast, get_args

from licensestream.licensing.policy.decisions import OnUnknown, Policy, Selection, Waiver, canonical, spdx
from licensestream.licensing.policy.packages import excepted_ecosystem, matches, split
from licensestream.licensing.spdx.expressions import BadExpression, Term, parse
from licensestream.licensing.spdx.flags import FLAGS
from licensestream.licensing.spdx.index import bundled_list
from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.verdicts import FETCH_PENDING, Classification

MAX_PATTERNS = 500

_KEYS = ("allow", "deny", "unknown", "ignore", "private", "exceptions", "unread", "unrestored", "development")
_SELECTION_KEYS = ("classes", "licenses", "flags")
_EXCEPTION_KEYS = ("package", "versions", "license", "reason", "expires")
_SYNONYMS = {"fail": "deny", "error": "deny", "pass": "allow", "ignore": "allow", "warning": "warn"}
_MEANT_AS_RANGE = re.compile(r"^[~^=]|[][()<>*,|\s]|\.\.|\.[xX]$")
# These describe the evidence. To allow one would let any licence through.
_NOT_TERMS = {"moving_branch", FETCH_PENDING, "not_indexed", "private"}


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
    return Waiver(expires=_date(f"expires of {where}", table["expires"]), **texts)


def _on_unknown(table: dict[str, Any], allow: Selection, deny: Selection) -> OnUnknown | None:
    """`unknown` is also a class, so a list of classes may say it too."""
    said = {name for name, side in (("allow", allow), ("deny", deny)) if "unknown" in side.classes}
    if "unknown" in table:
        said.add(_choice("unknown", _text("unknown", table["unknown"]), get_args(OnUnknown)))
    if len(said) > 1:
        raise ValueError("a list of classes contradicts the key unknown. Take unknown out of the list.")
    return cast(OnUnknown, said.pop()) if said else None


def _with_rules(policy: Policy, table: dict[str, Any], prefix: str) -> Policy:
    """Each of `allow`, `deny` and `unknown` that the table has takes the place of the policy's."""
    allow, deny = (_selection(prefix + name, table.get(name, {})) for name in ("allow", "deny"))
    for key in ("classes", "licenses", "patterns", "flags"):
        if both := set(getattr(allow, key)) & set(getattr(deny, key)):
            raise ValueError(f"{min(map(str, both))} is both allowed and denied. Keep one.")
    if evidence := allow.flags & _NOT_TERMS:
        raise ValueError(f"allow.flags has {min(evidence)}, which says nothing of the terms. It can only be denied.")
    unknown = _on_unknown(table, allow, deny) or policy.unknown
    if not table.get("allow"):
        allow = replace(policy.allow, classes=policy.allow.classes - deny.classes)
    return replace(policy, allow=allow, deny=deny if "deny" in table else policy.deny, unknown=unknown)


def parse_policy(text: str) -> Policy:
    try:
        table = _table("the policy", tomllib.loads(text), _KEYS)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}.") from None
    except RecursionError:
        raise ValueError("it is nested too deeply for a policy.") from None
    exceptions = table.get("exceptions", [])
    if not isinstance(exceptions, list):
        raise ValueError("exceptions must be a list of tables. Begin each with [[exceptions]].")
    unread, unrestored = (_text(key, table.get(key, "warn")) for key in ("unread", "unrestored"))
    policy = Policy(
        ignore=_patterns("ignore", table.get("ignore", []), purls=True),
        private=_patterns("private", table.get("private", [])),
        exceptions=tuple(_waiver(number, entry) for number, entry in enumerate(exceptions, 1)),
        unread=cast(OnUnknown, _choice("unread", unread, get_args(OnUnknown))),
        unrestored="deny" if _choice("unrestored", unrestored, ("deny", "warn")) == "deny" else "warn",
    )
    policy = _with_rules(policy, table, "")
    if apart := _table("[development]", table.get("development", {}), ("allow", "deny", "unknown")):
        policy = replace(policy, development=_with_rules(policy, apart, "development."))
    for package, waivers in policy.waivers.items():  # Each is tried on every version of its package.
        if len(waivers) > MAX_PATTERNS:
            whose = "with wildcards" if package == "*" else f"for {package[:100]}"
            raise ValueError(f"it has more than {MAX_PATTERNS} exceptions {whose}. Join some.")
    return policy


def parse_policies(texts: tuple[str, ...]) -> Policy:
    """A policy after those that it extends, as `Policy.texts` has them. It reads no file and no address."""
    return replace(parse_policy(texts[-1]), texts=texts) if texts else Policy()
