"""The stored sort keys, against other implementations of each ecosystem's order."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from semantic_version import Version as Semantic
from univers.versions import MavenVersion

from licensestream.schema.identity.ecosystems import INDEXED, MAVEN, NPM, NUGET, PYPI, PackageKey
from licensestream.schema.identity.purls import parse_purl

NUMBER = st.sampled_from(["0", "1", "2", "10", "255", "256", "20240101"])


def joined(parts, by=".", least=1, most=3):
    return st.lists(parts, min_size=least, max_size=most).map(by.join)


def version(*parts):
    return st.tuples(*parts).map("".join)


def maybe(*prefixes, then=NUMBER):
    return st.just("") | version(st.sampled_from(prefixes), then)


SEMANTIC = version(
    joined(NUMBER, least=3), maybe("-", then=joined(NUMBER | st.sampled_from(["alpha", "rc", "RC", "a-1"])))
)
PEP440 = version(
    st.sampled_from(["", "1!"]),
    joined(NUMBER),
    maybe("a", "b", "rc"),
    maybe(".post"),
    maybe(".dev"),
    maybe("+", then=joined(NUMBER | st.just("cpu"))),
)
QUALIFIED = version(joined(NUMBER), maybe("-alpha-", "-beta", "-M", "-RC", "-sp", "-jre") | st.just("-SNAPSHOT"))


def ranking(versions, key):
    keys = [key(one) for one in versions]
    return [[(a > b) - (a < b) for b in keys] for a in keys]


@given(st.lists(SEMANTIC, min_size=8, max_size=8))
def test_npm_follows_semver(versions):
    assert ranking(versions, NPM.sort_key) == ranking(versions, Semantic)


@given(st.lists(PEP440, min_size=8, max_size=8))
def test_pypi_follows_pep_440(versions):
    assert ranking(versions, PYPI.sort_key) == ranking(versions, Version)
    assert [PYPI.is_prerelease(one) for one in versions] == [Version(one).is_prerelease for one in versions]


@given(st.lists(QUALIFIED, min_size=8, max_size=8))
def test_maven_follows_its_own_order_and_keeps_equal_versions_apart(versions):
    ordered = sorted(set(versions), key=MAVEN.sort_key)
    assert not any(MavenVersion(later) < MavenVersion(one) for one, later in pairwise(ordered))
    assert len(set(map(MAVEN.sort_key, versions))) == len(ordered)


def test_mavens_qualifiers():
    ordered = ["1.0-a1", "1.0.Beta2", "1.0-M3", "1.0.CR1", "1.0-SNAPSHOT", "1.0.Final", "1.0-sp1", "1.0-jre", "1.0.1"]
    assert all(MAVEN.sort_key(one) < MAVEN.sort_key(later) for one, later in pairwise(ordered))


@pytest.mark.parametrize("ecosystem", [NPM, PYPI, MAVEN], ids=lambda one: one.name)
@given(st.text(max_size=300) | st.text("019.-+a²", max_size=12))
def test_any_text_has_a_key_below_the_end_of_a_span(ecosystem, text):
    assert b"" < ecosystem.sort_key(text) < b"\xff"


@given(st.text(min_size=1, max_size=20) | st.just("NPM:lodash"))
def test_no_two_ecosystems_share_a_stored_name(name):
    keys = [ecosystem.key(name) for ecosystem in INDEXED]
    assert [PackageKey.of_stored(key.stored) for key in keys] == keys
    assert not "A" <= NUGET.key(name).stored < "["


def test_an_npm_name_keeps_its_case():
    assert [
        parse_purl(purl).purl for purl in ("pkg:npm/JSONStream@1.3.2", "pkg:NPM/@acme/Grid", "pkg:pypi/PyYAML")
    ] == [
        "pkg:npm/JSONStream@1.3.2",
        "pkg:npm/%40acme/Grid",
        "pkg:pypi/pyyaml",
    ]
