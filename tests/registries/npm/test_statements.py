import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.registries.npm.statements import manifest_of, statement_of

URL = "https://acme.example/terms"
KEYS = st.sampled_from(["type", "name", "url", "other"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def declared(manifest):
    statement = statement_of(manifest, "a", "1.0.0")
    return statement.expression, [(one.name, one.url) for one in statement.licenses]


@pytest.mark.parametrize(
    ("manifest", "expression", "licenses"),
    [
        ({}, None, []),
        ({"license": " ", "licenses": [{}, None, {"type": ""}]}, None, []),
        ({"license": " (MIT OR ISC) "}, "(MIT OR ISC)", []),
        ({"license": "SEE LICENSE IN EULA.md"}, "SEE LICENSE IN EULA.md", []),
        ({"license": False}, "false", []),
        ({"license": {"type": "MIT", "url": URL}}, None, [("MIT", URL)]),
        ({"license": {"name": "MIT"}}, None, [("MIT", None)]),
        ({"license": {"terms": "paid"}}, None, [('{"terms": "paid"}', None)]),
        ({"license": ["MIT", "Apache2"]}, None, [("MIT", None), ("Apache2", None)]),
        ({"licenses": "MIT"}, None, [("MIT", None)]),
        ({"license": "MIT", "licenses": [{"url": URL}]}, "MIT", [(None, URL)]),
    ],
)
def test_each_form(manifest, expression, licenses):
    assert declared(manifest) == (expression, licenses)


@given(VALUES, VALUES, st.text("abc", min_size=1))
def test_no_value_is_refused_or_hides_another_entry(single, several, name):
    assert (name, None) in declared({"license": single, "licenses": [several, {"type": name}]})[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_is_read_however_it_was_saved(encoding):
    content = json.dumps({"license": "é \ud800"}).encode(encoding)
    assert declared(manifest_of(content)) == ("é \ufffd", [])


@pytest.mark.parametrize("content", [b"", b"[]", b"{", b'{"a":' * 5000])
def test_what_is_no_manifest_is_a_value_error(content):
    with pytest.raises(ValueError):
        manifest_of(content)
