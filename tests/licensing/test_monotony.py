"""No limit that an author adds may make a verdict more open."""

from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.licensing.texts.composing import compose
from licensestream.licensing.texts.licences import Licences
from licensestream.licensing.texts.segments import Kind, Segment, Subject
from tests.licensing.case_files import CASES, text_of, with_standards
from tests.licensing.samples import read

SPDX = SpdxIndex(bundled_list())
RESTRICTIONS = Path(__file__).with_name("restrictions.txt").read_text("utf-8").splitlines()[1:]
OPEN = ["MIT", "Apache-2.0", "AGPL-3.0-only", "MPL-2.0"]
CLOSED = ["BUSL-1.1", "PolyForm-Noncommercial-1.0.0", "CC-BY-SA-4.0"]
PARTS = ["The tests are", "The wrapper code is", "The documentation is", "The src/extra folder is", "Bundled code is"]
FILLERS = ["<MIT>", "<BSD>", "<AGPL>", "Commercial licenses are available.", "Pull requests are welcome."]

segments = st.lists(
    st.builds(
        Segment,
        kind=st.sampled_from([kind for kind in Kind if kind is not Kind.STANDARD]),
        text=st.just("words"),
        licences=st.lists(st.sampled_from([*OPEN, *CLOSED, "GPL", "CC0-1.0"]), max_size=3).map(tuple),
        subject=st.none() | st.sampled_from(Subject),
        part=st.sampled_from(["", "a", "b"]),
        ahead=st.booleans(),
        exclusive=st.booleans(),
    )
    | st.sampled_from(OPEN + CLOSED).map(lambda name: Segment(Kind.STANDARD, "", (name,))),
    max_size=7,
)


def is_open(text):
    return read(text).classification == "open_source"


@settings(max_examples=500)
@given(segments, st.sampled_from([Kind.RESTRICTION, Kind.UNEXPLAINED]), st.none() | st.sampled_from(Subject), st.data())
def test_no_order_of_segments_lets_a_limit_pass(others, kind, subject, data):
    place = data.draw(st.integers(0, len(others)))
    reading = compose([*others[:place], Segment(kind, "limit", subject=subject), *others[place:]], Licences(SPDX))
    assert reading.license or kind is Kind.UNEXPLAINED
    assert reading.license is None or SPDX.judge(reading.license).classification == "proprietary"


@settings(max_examples=400)
@given(st.sampled_from(CASES), st.sampled_from(RESTRICTIONS), st.data())
def test_adding_a_restriction_never_opens_a_text(case, restriction, data):
    paragraphs = text_of(case).split("\n\n")
    place = data.draw(st.integers(0, len(paragraphs)))
    limited = "\n\n".join([*paragraphs[:place], restriction, *paragraphs[place:]])
    assert is_open(limited) <= is_open(text_of(case))


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(FILLERS) | st.tuples(st.sampled_from(PARTS), st.sampled_from(OPEN + CLOSED)), max_size=3),
    st.sampled_from(OPEN + CLOSED),
    st.sampled_from(PARTS),
    st.data(),
)
def test_narrowing_a_grant_never_opens_a_text(others, licence, part, data):
    place = data.draw(st.integers(0, len(others)))

    def text(subject):
        pieces = [*others[:place], (subject, licence), *others[place:]]
        return with_standards(
            "\n\n".join(p if isinstance(p, str) else f"{p[0]} licensed under {p[1]}." for p in pieces)
        )

    whole, narrow = read(text("This software is")), read(text(part))
    assert narrow.classification != "open_source" or whole.classification == "open_source"
    assert narrow.classification != "open_source" or {"copyleft", "strong_copyleft"} & set(whole.flags) <= set(
        narrow.flags
    )
