import json
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.licensing.policy.parsing import parse_policies, parse_policy
from licensestream.licensing.policy.tiers import Selection
from licensestream.licensing.spdx.expressions import parse, terms
from licensestream.schema.identity.ecosystems import NUGET
from tests.support.gate import verdict

TODAY = date(2027, 3, 1)
EXTENDS = 'extends = "base.toml"\n'
LOCKED = 'locked = true\nwarn.licenses = ["MPL-2.0"]\ndeny.flags = ["strong_copyleft"]\nunread = "deny"\n'
EXCEPTION = '[[exceptions]]\npackage = "Acme.Grid"\nreason = "Paid for."\nexpires = 2027-04-01\n'


def chain(base, *children):
    return parse_policies((base, *(EXTENDS + child for child in children)))


def outcomes(policy, *expressions):
    return " ".join(policy.decide(verdict(one), TODAY).outcome for one in expressions)


@pytest.mark.parametrize(
    ("text", "expressions", "expected"),
    [
        ('warn.flags = ["copyleft"]', "MIT; MPL-2.0; SSPL-1.0", "allowed warned denied"),
        ('warn.flags = ["free_not_osi"]', "CC0-1.0; BUSL-1.1", "warned denied"),
        ('warn.classes = ["proprietary"]\ndeny.licenses = ["SSPL-*"]', "BUSL-1.1; SSPL-1.0; ?", "warned denied denied"),
        ('warn.classes = ["open_source", "unknown"]\nallow.licenses = ["MIT"]', "MIT; ISC; ?", "allowed warned warned"),
        ('warn.licenses = ["GPL-2.0"]\ndeny.flags = ["copyleft"]', "GPL-2.0-or-later; GPL-3.0-only", "warned denied"),
        ('warn.licenses = ["GPL-*"]\ndeny.flags = ["strong_copyleft"]', "GPL-3.0-only", "denied"),
    ],
)
def test_a_warning_stands_between_allow_and_deny(text, expressions, expected):
    assert outcomes(parse_policy(text), *expressions.split("; ")) == expected


IDS = ["MIT", "MPL-2.0", "GPL-3.0-only", "BUSL-1.1", "CC0-1.0", "LicenseRef-acme"]
EXPRESSIONS = st.recursive(
    st.sampled_from(IDS),
    lambda parts: st.builds("({} {} {})".format, parts, st.sampled_from(["AND", "OR"]), parts),
    max_leaves=4,
)
WORDS = st.sampled_from(["allow", "warn", "deny"])


@given(EXPRESSIONS, st.fixed_dictionaries(dict.fromkeys(IDS, WORDS)))
def test_an_or_fares_as_its_best_choice_and_an_and_as_its_worst_term(expression, tiers):
    def holds(*passing):
        logic = expression.replace("AND", "and").replace("OR", "or")
        for name, tier in tiers.items():
            logic = logic.replace(name, str(tier in passing))
        return eval(logic)

    text = "".join(f"{t}.licenses = {[name for name in IDS if tiers[name] == t]}\n" for t in ("allow", "warn", "deny"))
    expected = "allowed" if holds("allow") else "warned" if holds("allow", "warn") else "denied"
    assert outcomes(parse_policy(text), expression) == expected


def test_development_has_warnings_of_its_own_and_can_deny_what_is_warned_of():
    above = 'warn.licenses = ["ISC"]\ndeny.flags = ["strong_copyleft"]\n[development]\n'
    eased = parse_policy(above + 'warn.flags = ["strong_copyleft"]')
    assert outcomes(eased, "GPL-3.0-only", "ISC") == "denied warned"
    assert outcomes(eased.of("development"), "GPL-3.0-only", "ISC") == "warned allowed"
    assert outcomes(parse_policy(above + 'deny.licenses = ["ISC"]').of("development"), "ISC") == "denied"


def test_a_warned_licence_is_chosen_over_a_denied_one_but_not_over_an_allowed_one():
    policy = parse_policy('warn.licenses = ["ISC"]')
    for expression, chosen in (("BUSL-1.1 OR ISC", "ISC"), ("ISC OR MIT", "MIT")):
        assert list(map(str, policy.allows(verdict(expression), terms(parse(expression))))) == [chosen]


def test_lists_add_up_and_an_entry_stands_where_the_later_file_has_it():
    base = 'deny.licenses = ["ISC", "Zlib"]\nignore = ["A"]\nunread = "deny"\ndevelopment.unknown = "warn"\n'
    policy = chain(
        base + EXCEPTION.replace("Grid", "X"), 'warn.licenses = ["ISC"]\nallow.licenses = ["CC0-1.0"]\nignore = "B"'
    )
    assert outcomes(policy, "MIT", "CC0-1.0", "ISC", "Zlib", "?") == "allowed allowed warned denied denied"
    assert outcomes(policy.of("development"), "CC0-1.0", "Zlib", "?") == "allowed denied warned"
    assert (policy.ignore, policy.unread, [one.inherited for one in policy.exceptions]) == (("A", "B"), "deny", [True])


@pytest.mark.parametrize(
    ("child", "key"),
    [
        ('allow.licenses = ["GPL-3.0-only"]', "allow.licenses"),
        ('allow.licenses = ["MPL-2.0"]', "allow.licenses"),
        ('allow.licenses = ["LicenseRef-*"]', "allow.licenses"),
        ('allow.classes = ["proprietary"]', "allow.classes"),
        ('allow.flags = ["maintenance_fee"]', "allow.flags"),
        ('warn.flags = ["strong_copyleft"]', "warn.flags"),
        ('development.warn.licenses = ["BUSL-1.1"]', "development.warn.licenses"),
        ('development.unknown = "warn"', 'development.unknown = "warn"'),
        ('warn.classes = ["unknown"]', 'unknown = "warn"'),
        ('unread = "warn"', 'unread = "warn"'),
        ('ignore = ["Acme.*"]', "'Acme.*' in ignore"),
        ('private = ["Acme.*"]', "'Acme.*' in private"),
        (EXCEPTION, "exception 1"),
    ],
)
@pytest.mark.parametrize(
    "between", [[], ["locked = false"], ['locked = true\npermit = {exceptions = true, ignore = "*"}']]
)
def test_a_loosening_is_an_error_that_names_its_key(child, key, between):
    with pytest.raises(ValueError) as refusal:
        chain(LOCKED, *between, child)
    assert str(refusal.value).startswith(f"{key} loosens a locked base")


def test_a_locked_base_can_be_tightened_and_repeated():
    child = (
        'allow.licenses = ["MIT"]\nallow.classes = "open_source"\nwarn.flags = "copyleft"\ndeny.licenses = "MPL-2.0"'
    )
    policy = chain(LOCKED, child)
    assert outcomes(policy, "MIT", "EPL-2.0", "MPL-2.0", "GPL-3.0-only") == "allowed warned denied denied"
    assert policy.merits != chain(LOCKED.replace("true", "false"), child).merits
    assert len({parse_policy("").merits, parse_policy('warn.flags = "copyleft"').merits}) == 2


def test_a_base_sets_the_terms_of_what_it_permits():
    base = (
        LOCKED
        + '[permit]\nexceptions = true\napprovers = ["Ada"]\nrequire = ["ticket"]\nmax_days = 31\nignore = "Us.*"'
    )
    granted = EXCEPTION + 'approver = "ada"\nticket = "L-1"\n'
    policy = chain(base, 'ignore = ["us.web.*"]\n' + granted)
    assert (
        policy.decide(verdict("BUSL-1.1"), TODAY).why
        == "Excepted until 2027-04-01 (approved by ada, ticket L-1): Paid for."
    )
    assert policy.decide(verdict("BUSL-1.1"), date(2027, 2, 28)).outcome == "denied"
    for child, cause in {
        granted.replace("ada", "Eve"): "permits only Ada",
        granted.replace("ticket", "license"): "requires the key ticket",
        granted.replace("Acme.Grid", "*"): "permits no wildcards",
        'ignore = ["Us*"]': "permit.ignore",
    }.items():
        with pytest.raises(ValueError, match=cause):
            chain(base, child)


ENTRIES = [
    *(("licenses", name) for name in (*IDS, "GPL-*", "LicenseRef-*", "GPL-3.0-or-later")),
    *(("flags", name) for name in ("copyleft", "strong_copyleft", "free_not_osi", "maintenance_fee")),
    *(("classes", name) for name in ("open_source", "proprietary")),
]
NAMES = st.sampled_from(["Acme.Grid", "Acme.*", "*"])


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(one)}" for key, one in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


@st.composite
def statements(draw):
    """Lines of a policy, each of which may stand beside any of the others."""
    lines = {}
    for prefix in ("", "development."):
        for (kind, name), tier in draw(st.dictionaries(st.sampled_from(ENTRIES), WORDS, max_size=3)).items():
            lines.setdefault(f"{prefix}{tier}.{kind}", []).append(name)
    licences = st.sampled_from([*IDS, "unknown"])
    waiver = st.fixed_dictionaries(
        {"package": NAMES, "reason": st.just("r"), "expires": st.just("2030-01-01")}, optional={"license": licences}
    )
    optional = dict.fromkeys(("unknown", "development.unknown", "unread"), WORDS)
    optional |= {"unrestored": st.sampled_from(["warn", "deny"]), "exceptions": st.lists(waiver, max_size=1)}
    optional |= dict.fromkeys(("ignore", "private"), st.sampled_from(["Other.*", "Other.*", "Acme.*"]))
    lines |= draw(st.fixed_dictionaries({}, optional=optional))
    if draw(st.booleans()):
        lines.setdefault("deny.flags", []).append("fetch_pending")
    return [f"{key} = {toml(value)}\n" for key, value in lines.items()]


VERDICTS = st.builds(
    lambda expression, flags, fields: verdict(expression, extra_flags=flags, **fields),
    EXPRESSIONS | st.sampled_from(["?", "GPL-3.0-or-later WITH Classpath-exception-2.0"]),
    st.sets(st.sampled_from(["maintenance_fee", "fetch_pending", "copyleft"]), max_size=2).map(sorted),
    st.sampled_from([{}, {}, {"license": None}, {"classification": "proprietary"}]),
)


def failures(policy, verdicts):
    found = {"unrestored": policy.unrestored == "deny" and policy.decide_unrestored("a/b", TODAY).outcome == "denied"}
    for scope in ("runtime", "development"):
        own = policy.of(scope)
        decisions = [own.decide(one, TODAY) for one in verdicts] + [
            own.decide(own.counted(one), TODAY) for one in verdicts
        ]
        decisions += [own.decide_file("a/b", TODAY, unread=unread) for unread in (True, False)]
        decisions.append(own.decide_unresolved("Acme.Grid", "2.*", TODAY, NUGET))
        found |= {(scope, number): one.outcome == "denied" for number, one in enumerate(decisions)}
    return {key for key, fails in found.items() if fails}


@given(statements(), st.lists(statements(), min_size=1, max_size=2), st.lists(VERDICTS, min_size=4, max_size=4))
def test_nothing_that_a_locked_base_fails_passes_below_it(base, children, verdicts):
    texts = ["locked = true\n" + "".join(base)]
    for lines in children:  # Each keeps all of its lines that are not refused.
        texts.append("")
        for line in lines:
            try:
                chain(*texts[:-1], texts[-1] + line)
                texts[-1] += line
            except ValueError as error:
                assert "loosens a locked base" in str(error)
    locked, policy = parse_policy(texts[0]), chain(*texts)
    assert failures(locked, verdicts) <= failures(policy, verdicts)
    assert set(policy.private) == set(locked.private)


def test_the_base_judges_too_where_no_key_could_be_blamed():
    policy = chain(LOCKED, 'allow.licenses = ["MIT"]')
    decision = policy.decide(verdict("MIT", classification="proprietary"), TODAY)
    assert decision[:2] == ("denied", "The locked base does not allow MIT, which is proprietary.")
    assert outcomes(replace(policy, deny=Selection()), "GPL-3.0-only") == "denied"


def test_lists_that_would_take_hours_to_compare_are_refused():
    base, child = ([f"LicenseRef-{side}{number}-*" for number in range(500)] for side in "ab")
    with pytest.raises(ValueError, match="too long to compare"):
        chain(f'locked = true\nallow.classes = "proprietary"\ndeny.licenses = {base}', f"allow.licenses = {child}")
