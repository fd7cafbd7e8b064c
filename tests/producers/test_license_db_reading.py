import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.producers.license_db.files import File
from licensestream.producers.license_db.formats import FORMATS
from licensestream.producers.license_db.reading import MAX_LINE_LENGTH, FileReader
from licensestream.schema.errors import Refused

ROWS = [("left-pad", "1.0.0", "MIT"), ("zoë", "2.0", "Apache-2.0")]


def read(content, form="v1", before=None, settled=True, size=1000):
    file = File(f"{form}/npm", "1/0.csv", len(content), 0)
    reader = FileReader("db", file, FORMATS[form], lambda _: settled, lambda: None)
    parts = list(reader.parts(io.BytesIO(content), before, size))
    rejects = [(reject.origin.removeprefix(f"db/{form}/npm/"), reject.reason) for p in parts for reject in p.rejects]
    return [entry for part in parts for entry in part.entries], rejects, parts[-1].progress


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffleft-pad,1.0.0,MIT\r\nzoë,2.0,Apache-2.0\r\n",
        ",left-pad,,1.0.0,MIT\rzoë,2.0,Apache-2.0\r",
        "sep=;\nleft-pad;1.0.0;MIT;;\n;;;;\nzoë;2.0;Apache-2.0;;\n",
        'Name\tVersion\tLicence\n\n"left-pad"\t"1.0.0"\t"MIT"\n zoë \t 2.0\tApache-2.0',
    ],
)
def test_csv_as_people_save_it_gives_the_same_rows(text):
    assert read(text.encode())[:2] == (ROWS, [])


def test_a_bad_line_is_rejected_with_its_number_and_the_rest_are_read():
    lines = [b"left-pad,1.0.0,MIT", b"two,fields", b'"open,1,MIT', b"zo\xeb,1,MIT", b"x" * (MAX_LINE_LENGTH + 9)]
    entries, rejects, _ = read(b"\n".join([*lines, "zoë,2.0,Apache-2.0\n".encode()]))
    assert entries == ROWS
    assert [origin for origin, _ in rejects] == [f"1/0.csv:{number}" for number in (2, 3, 4, 5)]
    for (_, reason), cause in zip(rejects, ["three fields", "quotes", "not UTF-8", "limit"], strict=True):
        assert cause in reason


def test_columns_in_another_order_are_refused():
    with pytest.raises(Refused, match="Put them in the order"):
        read(b"name,license,version\nleft-pad,MIT,1.0.0\n")
    entries, rejects, _ = read(b"MIT,1.0.0,left-pad\nleft-pad,MIT,1.0.0\n1.0.0,left-pad,MIT\n")
    assert (entries, ["in the order" in reason for _, reason in rejects]) == ([], [True] * 3)


def test_v2_rejects_what_it_cannot_trust():
    lines = ['{"name": "a"}', '{"name": "a", "default_licenses": ["MIT"], "other_licences": []}', "[]", "{"]
    entries, rejects, _ = read("\n".join([*lines, '{"name": "b", "default_licenses": ["MIT"]}']).encode(), "v2")
    assert [entry.name for entry in entries] == ["b"]
    assert len(rejects) == 4


def test_a_download_that_stopped_in_mid_licence_is_not_imported():
    entries, [(_, reason)], _ = read(b"left-pad,1.0.0,MIT\nb,1.0,Apache-2")
    assert entries == ROWS[:1]
    assert "copy it again" in reason


WHOLE = "a,1.0,MIT-0\r\nzoë,2.0,BSD-3-Clause-No-Nuclear-License\r\n\r\nc,3,ISC\r\n".encode()


@given(st.lists(st.integers(0, len(WHOLE)), max_size=4), st.integers(1, 3))
def test_a_file_met_at_any_points_of_its_copying_gives_each_row_once(cuts, size):
    found, progress = [], None
    for cut in [*sorted(cuts), len(WHOLE)]:
        entries, rejects, progress = read(WHOLE[:cut], before=progress, settled=False, size=size)
        found += entries + rejects
    assert found == read(WHOLE)[0]
    assert (len(found), progress.state) == (3, "whole")


def test_a_file_that_was_replaced_is_read_from_its_start():
    progress = read(b"old,1,MIT\n")[2]
    assert len(read(b"new,1,MIT\nnewer,1,MIT\n", before=progress)[0]) == 2
