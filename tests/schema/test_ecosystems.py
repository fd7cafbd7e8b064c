import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.producers.license_db.settings import PURL_TYPES
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.identity.purls import parse_purl

ECOSYSTEMS = [ecosystem_of(name) for name in sorted({*PURL_TYPES.values(), "generic"})]
ODD = st.lists(st.sampled_from([*"0129.-+_~:!v ", "rc", "dev", "SNAPSHOT", "é"]), min_size=1, max_size=7).map("".join)
NUMBERS = st.tuples(*[st.integers(0, 11)] * 3)
each = pytest.mark.parametrize("ecosystem", ECOSYSTEMS, ids=lambda one: one.name)


def dotted(numbers):
    return ".".join(map(str, numbers))


@each
def test_every_ecosystem_orders_by_number_and_not_as_text(ecosystem):
    assert ecosystem.highest(["1.9.0", "v1.10.0", "1.2.0", "latest"]) == "v1.10.0"


@given(st.lists(ODD, min_size=1, max_size=6))
def test_any_versions_that_can_be_read_can_be_compared(versions):
    for ecosystem in ECOSYSTEMS:
        readable = [version for version in versions if ecosystem.order(version) is not None]
        assert ecosystem.highest(versions) in (readable or [None])


@given(NUMBERS, NUMBERS, NUMBERS)
def test_a_range_holds_what_lies_between_its_ends(a, b, version):
    low, high = sorted((a, b))
    for ecosystem in ECOSYSTEMS:
        assert (dotted(version) in ecosystem.range(f"[{dotted(low)}, {dotted(high)}]")) == (low <= version <= high)


@each
def test_one_version_covers_no_other_and_a_wildcard_has_no_place(ecosystem):
    assert "1.2.3.4" in ecosystem.range("1.2.3.4")
    assert not any(other in ecosystem.range("1.2.3.4") for other in ("1.2.3", "1.2.3.5"))
    for loose in ("1.*", "^1.2.0", ">=1.2"):
        with pytest.raises(ValueError, match="version"):
            assert loose in ecosystem.range("[1.0,2.0)")


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Acme.Grid", "pkg:nuget/acme.grid@1.0", True),
        ("Acme.Grid", "pkg:nuget/Acme-Grid", False),
        ("redis", "pkg:npm/redis", False),
        ("pkg:pypi/redis", "pkg:npm/redis", False),
        ("pkg:pypi/Acme_Grid", "pkg:pypi/acme.grid", True),
        ("pkg:maven/org.acme/grid", "pkg:maven/org.acme%3Agrid", True),
        ("pkg:maven/org.acme/grid", "pkg:maven/org.acme/Grid", False),
    ],
)
def test_a_key_is_the_ecosystem_and_the_name_as_that_folds_it(one, other, same):
    assert (parse_purl(one).key == parse_purl(other).key) is same


@given(st.lists(st.sampled_from(["acme", "Grid", "-", ".x", "_", "9"]), min_size=1).map("".join), NUMBERS.map(dotted))
def test_a_purl_is_read_back_as_the_same_version(name, version):
    for ecosystem in ECOSYSTEMS:
        once = parse_purl(ecosystem.purl(f"a{name}", version))
        assert (once.ecosystem, once.version) == (ecosystem, version) and parse_purl(once.purl) == once
