from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.policies import read_policy
from licensestream.licensing.policy.decisions import Policy
from licensestream.licensing.policy.parsing import parse_policy
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NUGET
from tests.support.gate import verdict

TODAY = date(2027, 3, 1)
OPEN = 'allow.classes = ["open_source"]\n'
EXCEPTION = '[[exceptions]]\npackage = "acme.*"\nreason = "Paid for."\n'


def outcome(policy, subject):
    return parse_policy(policy).decide(verdict(subject) if isinstance(subject, str) else subject, TODAY).outcome


@pytest.mark.parametrize(
    ("policy", "passing", "failing"),
    [
        ("", "MIT; GPL-3.0-only; MIT OR BUSL-1.1", "BUSL-1.1; CC0-1.0; MIT AND LicenseRef-x; UNLICENSED; ?"),
        ('allow.licenses = ["mit", "CC0-1.0"]', "MIT; CC0-1.0 AND (MIT OR ISC)", "ISC; MIT AND ISC"),
        (
            'deny.licenses = ["GPL-3.0"]',
            "LGPL-3.0-only; GPL-3.0-only OR MIT",
            "GPL-3.0-only; GPL-3.0-or-later; GPL-3.0+",
        ),
        ('deny.licenses = ["MIT"]', "MIT OR ISC", "MIT OR BUSL-1.1; MIT OR LicenseRef-commercial"),
        ('deny.licenses = ["*GPL-*"]', "MIT", "AGPL-3.0-only; LGPL-2.1+"),
        ('allow.licenses = ["GPL-2.0-or-later"]', "GPL-2.0+", "GPL-2.0-only"),
        ('allow.licenses = ["Apache-2.0"]', "Apache-2.0 WITH LLVM-exception; Apache-2.0+", "MIT"),
        (
            'allow.licenses = ["GPL-2.0 WITH Classpath-exception-2.0"]\ndeny.licenses = ["GPL-2.0"]',
            "GPL-2.0-only WITH Classpath-exception-2.0",
            "GPL-2.0-only; GPL-2.0-only WITH Font-exception-2.0",
        ),
        ('deny.flags = ["copyleft"]', "MPL-2.0 OR MIT", "MPL-2.0; MIT AND RPL-1.5; GPL-2.0-only OR BUSL-1.1"),
        (OPEN + 'allow.licenses = ["MPL-2.0"]\ndeny.flags = ["copyleft"]', "MPL-2.0", "MPL-2.0 AND EPL-2.0"),
        (OPEN + 'allow.flags = ["free_not_osi"]', "CC0-1.0 AND MIT", "CC0-1.0 AND BUSL-1.1"),
        ('allow.flags = ["free_not_osi"]\ndeny.licenses = ["CC0-*"]', "WTFPL", "CC0-1.0"),
        ('allow.licenses = ["LicenseRef-Acme"]', "LicenseRef-acme", "LicenseRef-acme-only; LicenseRef-other"),
        ('allow.classes = ["Open Source", "proprietary"]', "BUSL-1.1; MIT", "?"),
        ('allow.classes = ["open_source", "unknown"]', "?", "BUSL-1.1"),
        ('unknown = "allow"', "?", "BUSL-1.1"),
    ],
)
def test_what_a_policy_lets_through(policy, passing, failing):
    wanted = dict.fromkeys(passing.split("; "), "allowed") | dict.fromkeys(failing.split("; "), "denied")
    assert {expression: outcome(policy, expression) for expression in wanted} == wanted


def test_a_flag_from_the_packages_own_words_outranks_an_allowed_standard_licence():
    policy = 'allow.licenses = ["MIT", "LicenseRef-acme"]\ndeny.flags = ["maintenance_fee", "revenue_limit"]'
    assert outcome(policy, verdict("MIT", extra_flags=["maintenance_fee"])) == "denied"
    assert outcome(policy, verdict("LicenseRef-acme", extra_flags=["revenue_limit"])) == "allowed"


def test_the_verdicts_class_outranks_the_bundled_list():
    assert outcome("", verdict("MIT", classification="proprietary")) == "denied"
    assert outcome("", verdict("MIT", license="Brand-New-1.0")) == "allowed"
    assert outcome('deny.licenses = ["MIT"]', verdict("MIT", license="(New-1.0 AND MIT) OR LicenseRef-a")) == "denied"


def test_a_licence_with_no_name_cannot_slip_past_a_deny_list():
    unnamed = verdict("MIT", license=None)
    assert (outcome("", unnamed), outcome('deny.licenses = ["GPL-3.0"]', unnamed)) == ("allowed", "denied")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("expires = 2027-03-01", "excepted"),
        ('expires = "2027/03/01"', "excepted"),
        ("expires = 2027-02-28", "denied"),
        ('expires = 2028-01-01\nversions = "[2.0,3.0)"\nlicence = "busl-1.1"', "excepted"),
        ('expires = 2028-01-01\nversions = "2.1"', "denied"),
        ('expires = 2028-01-01\nlicense = "MIT"', "denied"),
    ],
)
def test_an_exception_holds_for_its_versions_and_licence_through_its_last_day(lines, expected):
    assert outcome(EXCEPTION + lines, "BUSL-1.1") == expected


def test_an_ended_exception_is_named_in_the_failure():
    decision = parse_policy(EXCEPTION + "expires = 2027-02-28").decide(verdict("BUSL-1.1"), TODAY)
    assert (
        decision.why == "The policy does not allow BUSL-1.1, which is proprietary. Its exception ended on 2027-02-28."
    )


def test_ranges_are_treated_as_unknown_and_can_be_ignored():
    policies = {"": "denied", 'unknown = "warn"': "warned", 'ignore = "ACME.*"': "ignored"}
    assert {
        text: parse_policy(text).decide_unresolved("Acme.Grid", "2.*", TODAY, NUGET).outcome for text in policies
    } == policies


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[alow]", "Did you mean allow?"),
        ('deny.licneses = ["MIT"]', "Did you mean licenses?"),
        ('allow.licenses = ["Apache 2.0"]', "Did you mean Apache-2.0?"),
        ('deny.licenses = ["MIT WITH LLVM-exeption"]', "Did you mean LLVM-exception?"),
        ('deny.licenses = ["GLP-*"]', "no SPDX id matches"),
        ('allow.licenses = ["MIT OR ISC"]', "one by one"),
        ('deny.flags = ["copy_left"]', "Did you mean copyleft?"),
        ('allow.flags = ["moving_branch"]', "can only be denied"),
        ('unknown = "fail"', "Did you mean deny?"),
        ("unknown = true", "must be text"),
        ('unknown = "allow"\ndeny.classes = ["unknown"]', "contradicts"),
        ('[deny]\nprivate = ["Acme.*"]', "Move it above"),
        ('private = "Acme.*, Other.*"', "no pattern of names"),
        ('allow.licenses = ["GPL-3.0"]\ndeny.licenses = ["GPL-3.0-only"]', "both allowed and denied"),
        (EXCEPTION, "lacks expires"),
        (EXCEPTION + 'expires = "01/02/2027"', "Write year, month and day"),
        (EXCEPTION + 'expires = 2027-01-01\nversions = "[3,2]"', "holds no version"),
        ((EXCEPTION + "expires = 2027-01-01\n") * 501, "more than 500 exceptions"),
        ("allow = [", "not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(20),
)
def test_a_faulty_policy_is_refused_with_its_cause(text, message):
    with pytest.raises(Refused) as refusal:
        read_policy("policy.toml", text.encode())
    assert message in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_saved_on_windows_is_read(encoding):
    assert read_policy("p", '# Ours\r\nprivate = ["Acme.*"]\r\n'.encode(encoding)) == Policy(private=("Acme.*",))


IDS = ["MIT", "ISC", "GPL-3.0-only", "BUSL-1.1", "CC0-1.0", "LicenseRef-acme"]
EXPRESSIONS = st.recursive(
    st.sampled_from(IDS),
    lambda parts: st.builds("({} {} {})".format, parts, st.sampled_from(["AND", "OR"]), parts),
    max_leaves=8,
)


@given(EXPRESSIONS, st.sets(st.sampled_from(IDS)))
def test_an_allow_list_is_evaluated_as_boolean_logic(expression, allowed):
    logic = expression.replace("AND", "and").replace("OR", "or")
    for name in IDS:
        logic = logic.replace(name, str(name in allowed))
    assert (outcome(f"allow.licenses = {sorted(allowed)}", expression) == "allowed") == eval(logic)


@given(EXPRESSIONS)
def test_with_no_policy_exactly_open_source_passes(expression):
    assert (outcome("", expression) == "allowed") == (verdict(expression).classification == "open_source")


def test_the_manuals_policy_does_what_the_manual_says():
    policy = (Path(__file__).parents[2] / "docs/policy.md").read_text().split("```toml")[1].split("```")[0]
    assert [outcome(policy, name) for name in ("LGPL-2.1-only", "MPL-2.0", "?")] == ["allowed", "denied", "warned"]


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf\r\n", b" \n\n"])
def test_an_empty_policy_file_is_an_error(content):
    with pytest.raises(Refused, match="it is empty"):
        read_policy("policy.toml", content)


@pytest.mark.parametrize("package", ["Acme.Grid", "pkg:npm/grid", "@acme/grid"])
@pytest.mark.parametrize(
    "versions", [">=8.0", "8.x", "8.*", "^8.0.0", "~8.0", "8.0 - 9.0", "8.0,9.0", "8.0..9.0", "[8"]
)
def test_an_exception_with_a_bad_range_is_an_error(package, versions):
    with pytest.raises(ValueError, match=r"in exception 1, .* is not a version or a range"):
        parse_policy(f'{EXCEPTION.replace("acme.*", package)}expires = 2030-01-01\nversions = "{versions}"')


def test_development_takes_the_rules_that_it_does_not_replace():
    policy = parse_policy(
        'deny.flags = ["copyleft"]\nignore = ["Ours.*"]\n[development]\nunknown = "warn"\nallow.licenses = ["BUSL-1.1"]'
    )
    subjects = [verdict(one) for one in ("?", "BUSL-1.1", "MPL-2.0")] + [verdict("?", "Ours.Tool")]
    assert {
        scope: [policy.of(scope).decide(one, TODAY).outcome for one in subjects] for scope in ("runtime", "development")
    } == {
        "runtime": ["denied", "denied", "denied", "ignored"],
        "development": ["warned", "allowed", "denied", "ignored"],
    }


@pytest.mark.parametrize(
    ("package", "expected"), [("acme.*", "denied"), ("Acme.App/*", "excepted"), ("acme.app/a.props", "excepted")]
)
def test_a_pattern_of_package_names_does_not_excuse_a_file(package, expected):
    policy = parse_policy(f'ignore = ["Acme.*"]\n{EXCEPTION.replace("acme.*", package)}expires = 2030-01-01')
    assert policy.decide_file("Acme.App/a.props", TODAY).outcome == expected
