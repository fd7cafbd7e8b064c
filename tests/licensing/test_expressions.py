import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.licensing.samples import classifier


@pytest.mark.parametrize(
    ("expression", "classification", "spelt"),
    [
        ("mit", "open_source", "MIT"),
        ("( mit or apache-2.0 )", "open_source", "MIT OR Apache-2.0"),
        ("MIT AND CC-BY-NC-4.0", "proprietary", ...),
        ("(MIT OR BUSL-1.1) AND Apache-2.0", "open_source", ...),
        ("(MIT AND CC-BY-NC-4.0) OR BUSL-1.1", "proprietary", ...),
        ("MIT OR BUSL-1.1 AND CC-BY-NC-4.0", "open_source", ...),
        ("GPL-2.0+ WITH Classpath-exception-2.0", "open_source", ...),
        ("LicenseRef-Acme", "proprietary", ...),
        ("UNLICENSED", "proprietary", ...),
        ("MIT OR Nonesuch-1.0", "unknown", None),
        ("MIT WITH Nonesuch", "unknown", None),
        ("MIT OR", "unknown", None),
        ("(MIT", "unknown", None),
        ("MIT/Apache-2.0", "unknown", None),
        pytest.param("(" * 5000 + "MIT" + ")" * 5000, "open_source", "MIT", id="deep"),
    ],
)
def test_an_expression_is_judged(expression, classification, spelt):
    finding = classifier().expression(expression)
    assert (finding.classification, finding.license) == (classification, expression if spelt is ... else spelt)


@pytest.mark.parametrize(
    ("expression", "flags"),
    [
        ("CC0-1.0", ("free_not_osi",)),
        ("GPL-3.0-only", ("copyleft", "strong_copyleft")),
        ("GPL-3.0-only OR MIT", ()),
        ("MIT AND MPL-2.0", ("copyleft",)),
    ],
)
def test_flags_follow_the_best_choice(expression, flags):
    assert classifier().expression(expression).flags == flags


def joined(parts):
    return st.tuples(st.sampled_from([("AND", all), ("OR", any)]), st.lists(parts, min_size=2, max_size=3)).map(
        lambda pair: ("(" + f" {pair[0][0]} ".join(t for t, _ in pair[1]) + ")", pair[0][1](v for _, v in pair[1]))
    )


@given(st.recursive(st.sampled_from([("MIT", True), ("GPL-2.0+", True), ("BUSL-1.1", False)]), joined))
def test_any_tree_agrees_with_boolean_logic(tree):
    finding = classifier().expression(tree[0])
    assert finding.classification == ("open_source" if tree[1] else "proprietary")
    assert classifier().expression(finding.license) == finding


@given(st.lists(st.sampled_from(["(", ")", "AND", "OR", "WITH", "+", "é", "\x00"])).map(" ".join))
def test_an_expression_without_a_licence_is_unknown(text):
    assert classifier().expression(text).unknown_reason == "bad_expression"
