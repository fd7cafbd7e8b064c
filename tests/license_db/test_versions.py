import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.producers.license_db.settings import PURL_TYPES
from licensestream.queries.license_db_versions import highest, order

TYPES = sorted(PURL_TYPES.values())
ODD = st.lists(st.sampled_from([*"0129.-+_~:!v ", "rc", "dev", "SNAPSHOT", "é"]), min_size=1, max_size=7).map("".join)


@pytest.mark.parametrize("purl_type", TYPES)
def test_every_ecosystem_orders_by_number_and_not_as_text(purl_type):
    assert highest(purl_type, ["1.9.0", "v1.10.0", "1.2.0", "latest"]) == "v1.10.0"


@given(st.lists(ODD, min_size=1, max_size=6))
def test_any_versions_that_can_be_read_can_be_compared(versions):
    for purl_type in TYPES:
        readable = [version for version in versions if order(purl_type, version) is not None]
        assert highest(purl_type, versions) in (readable or [None])
