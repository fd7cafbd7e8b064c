from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.licensing.policy.decisions import matches
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NUGET, ecosystem_of
from licensestream.schema.identity.purls import Wanted, parse_purl, private_among


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("pkg:nuget/Acme.Grid@2.0.0", ("nuget", "Acme.Grid", "2.0.0")),
        (" Acme.Grid @ 2.0 \r\n", ("nuget", "Acme.Grid", "2.0.0")),
        ("PKG:NuGet/Acme.Grid@2.0.0.0%2Bbuild?repository_url=x#lib", ("nuget", "Acme.Grid", "2.0.0")),
        ("Acme.Grid", ("nuget", "Acme.Grid", None)),
        ("pkg:npm/%40angular/core@17.0.0", ("npm", "@angular/core", "17.0.0")),
        ("pkg:npm/@angular/core", ("npm", "@angular/core", None)),
    ],
)
def test_every_spelling_names_the_same_version(text, wanted):
    assert parse_purl(text) == (ecosystem_of(wanted[0]), *wanted[1:])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("Acme@latest", "not a NuGet version"),
        ("Acme@[1.0,2.0)", "not a NuGet version"),
        ("pkg:nuget", "names no package"),
        ("pkg:nuget/a%00b", "control character"),
        ("Serilog 4.3.0", "an @ between"),
        ("nuget/Serilog@4.3.0", "an @ between"),
        ("a" * 3000, "longer than"),
    ],
)
def test_what_names_no_package_is_refused_with_the_cause(text, cause):
    with pytest.raises(Refused, match=cause):
        parse_purl(text)


@given(st.sampled_from(["", "pkg:nuget/", "pkg:npm/", "pkg:"]), st.text("aB.1/@%2F#?=+ \0é", max_size=14))
def test_a_parsed_purl_survives_the_trip_to_a_server(prefix, rest):
    with suppress(Refused):
        sent = parse_purl(prefix + rest)
        try:
            assert parse_purl(sent.purl).purl == sent.purl
        except Refused as error:
            pytest.fail(str(error))


@given(st.text("aAb.", min_size=1, max_size=4), st.lists(st.text("aAb.*?[]|", max_size=4), max_size=3))
def test_private_names_are_those_that_the_policy_calls_private(name, patterns):
    found = private_among([Wanted(NUGET, name, None)], patterns)
    assert bool(found) == any(matches(name, pattern) for pattern in patterns)
