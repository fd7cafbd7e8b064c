import re
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.identity.nuget import fold, normalise_version, version_order
from licensestream.schema.timestamps import from_datetime, from_ticks, pad, to_ticks

NUMBERS = st.integers(-3, 300) | st.sampled_from([-(2**31) - 1, -(2**31), 2**31 - 1, 2**31, 9 * 10**9, 10**10, 10**30])
PARTS = NUMBERS.map(str) | st.from_regex(r"[A-Za-z][A-Za-z0-9-]{0,2}|[0-9]?-[a-z]?", fullmatch=True)
VERSIONS = st.builds(
    lambda numbers, label: ".".join(map(str, numbers)) + ("-" + ".".join(label) if label else ""),
    st.lists(st.sampled_from([0, 1, 2, 10, 256, 2**31]), min_size=1, max_size=4),
    st.lists(PARTS, max_size=3),
)


def as_nuget_reads(part):
    """NuGet's VersionComparer asks `int.TryParse` whether a part of a label is a number."""
    is_number = re.fullmatch(r"-?[0-9]+", part) and int(part) in range(-(2**31), 2**31)
    return (0, int(part), "") if is_number else (1, 0, part.upper())


def by_the_specification(version):
    release, _, label = version.partition("-")
    numbers = [*map(int, release.split(".")), 0, 0, 0][:4]
    return numbers, not label, [as_nuget_reads(part) for part in label.split(".")]


@given(st.lists(VERSIONS, min_size=2, max_size=12))
def test_versions_sort_as_nuget_sorts_them(versions):
    ordered = [by_the_specification(version) for version in sorted(versions, key=version_order)]
    assert ordered == sorted(ordered)


@given(st.lists(PARTS, min_size=2, max_size=12))
def test_the_parts_of_a_label_sort_as_nuget_sorts_them(parts):
    ordered = [as_nuget_reads(part) for part in sorted(parts, key=lambda part: version_order(f"1.0-ci.{part}.x"))]
    assert ordered == sorted(ordered)


@given(VERSIONS)
def test_normalising_changes_no_versions_place(version):
    normal = normalise_version(f"0{version}+build.5")
    assert version_order(normal.upper()) == version_order(version) and normalise_version(normal) == normal


@given(VERSIONS, VERSIONS, VERSIONS)
def test_a_range_holds_what_lies_between_its_ends(a, b, version):
    low, high = sorted((a, b), key=version_order)
    inside = version_order(low) <= version_order(version) <= version_order(high)
    assert (version in NUGET.range(f"[{low}, {high}]")) == inside
    assert (version in NUGET.range(f"({low},)")) != (version in NUGET.range(f"(,{low}]"))


@pytest.mark.parametrize("text", ["", "1.x", "[2.0,1.0]", "(1.0,1.0)", "[1.0", "1.2.3.4.5"])
def test_a_bad_range_is_refused(text):
    with pytest.raises(ValueError, match=r"range"):
        NUGET.range(text)


def test_the_kelvin_sign_is_not_a_k():
    assert fold("\u212a\u00c4") == "\u212a\u00e4" != fold("K\u00c4")


@given(st.lists(st.integers(0, 4 * 10**16), min_size=2, max_size=5))
def test_timestamps_keep_their_order_and_their_seventh_digit(ticks):
    stamps = [from_ticks(tick) for tick in ticks]
    assert [to_ticks(stamp) for stamp in sorted(stamps)] == sorted(ticks)
    assert [pad(stamp[:-1].rstrip("0").rstrip(".") + "Z") for stamp in stamps] == stamps


@given(st.datetimes(timezones=st.just(UTC)))
def test_a_time_without_a_zone_is_utc(moment):
    assert pad(moment.replace(tzinfo=None).isoformat()) == from_datetime(moment)
