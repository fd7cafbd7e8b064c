from email.parser import HeaderParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.registries.pypi.pages import File, best_first, page_of, version_in
from licensestream.registries.pypi.statements import declared, fields_of, record_of, statement_of

HEAD = "Metadata-Version: 2.1\nName: Acme.Grid\nVersion: 1.0\n"
PAGE = "https://registry.example/simple/acme-grid/"


def read(fields, encoding="utf-8"):
    return statement_of((HEAD + fields).encode(encoding), "Acme.Grid", "1.0")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_licence_fields_are_read_and_the_description_is_not(encoding):
    fields = "license-expression: MIT\r\nClassifier: Topic :: A\nClassifier: License :: Freeware\nLicense-File: A\n"
    statement = read(fields + "License: UNKNOWN\n\nLicense: GPL\n", encoding)
    assert statement.model_dump(exclude_defaults=True) == {
        "ecosystem": "pypi",
        "name": "acme-grid",
        "version": "1.0",
        "expression": "MIT",
        "classifiers": ("License :: Freeware",),
        "files": ("A",),
    }


def test_a_field_that_stands_twice_counts_twice():
    statement = read("License-Expression: MIT OR ISC\nLicense-Expression: BUSL-1.1\nLicense: A\nLicense: B\n")
    assert (statement.expression, statement.text) == ("(MIT OR ISC) AND (BUSL-1.1)", "A\n\nB")


def test_fields_that_break_off_are_reported():
    assert "breaks off" in read("License: MIT\nbut not for commercial use\n").unread


def test_the_record_names_no_people():
    assert (
        record_of(f"{HEAD}Author-email: ada@acme.example\nLicense: MIT\n\nRead me".encode()) == f"{HEAD}License: MIT\n"
    )


def test_what_has_no_name_is_no_metadata():
    with pytest.raises(ValueError, match="no core metadata"):
        statement_of(b"<html>Sign in</html>", "a", "1")


@given(st.text("ab: é\n\r\f", max_size=40), st.sampled_from([8 * " ", "       |", "\t"]))
def test_a_folded_text_keeps_its_words_and_hides_no_later_field(text, indent):
    text = f"Terms{text}"
    statement = read("License: " + text.replace("\n", f"\n{indent}") + "\nLicense-File: A\n")
    assert (statement.text.split(), statement.files, statement.unread) == (text.split(), ("A",), None)


@given(st.text("ab \n", max_size=40))
def test_the_json_api_and_the_metadata_give_one_statement(text):
    text = f"Terms{text}"
    assert read("License: " + text.replace("\n", "\n" + 8 * " ") + "\n") == declared(
        "acme-grid", "1.0", [], [text], [], []
    )


@pytest.mark.parametrize(
    ("file", "version"),
    [
        ("Acme.Grid-1.0-1.tar.gz", "1.0-1"),
        ("acme-grid-2004d.ZIP", "2004d"),
        ("acme_grid-1.0_1-3-cp311-cp311-win32.whl", "1.0-1"),
        ("acme_grid-1.0-py2.7.egg", "1.0"),
        ("acme-grid-1.0.linux-x86_64.tar.gz", None),
        ("acme-grid-extras-1.0.tar.gz", None),
        ("acme-grid-1.0.win32.exe", None),
    ],
)
def test_the_version_in_a_files_name(file, version):
    assert version_in(file, "acme-grid") == version


@given(
    st.lists(st.sampled_from(["a", "B2", "3"]), min_size=1, max_size=3),
    st.sampled_from("-_."),
    st.from_regex(r"([0-9]!)?[0-9](\.[0-9]){0,2}(rc1)?(\.post2)?(\+cpu)?", fullmatch=True),
)
def test_any_spelling_of_the_name_gives_the_version(words, joint, version):
    files = f"{joint.join(words)}-{version}.tar.gz", f"{'_'.join(words)}-{version}-py3-none-any.whl"
    assert [version_in(file, "-".join(words).lower()) for file in files] == [version, version]


def test_an_html_page():
    page = b"""<base href="/files/">
        <A HREF="x/acme_grid-1.0%2Bcpu-py3-none-any.whl#sha256=0" data-dist-info-metadata="true">
        </A>
        <a href="get?id=1&amp;b" data-yanked>acme-grid-1.0.0+cpu.zip</a><a href="../">up</a><!--SERIAL 7-->"""
    wheel = "acme_grid-1.0+cpu-py3-none-any.whl"
    files = [
        File(wheel, f"https://registry.example/files/x/{wheel.replace('+', '%2B')}", has_metadata=True),
        File("acme-grid-1.0.0+cpu.zip", "https://registry.example/files/get?id=1&b", yanked=True),
    ]
    assert page_of(page, PAGE, "acme-grid") == ({"1.0+cpu": files}, 7)
    assert page_of(b"<h1>Links for Acme.Grid</h1>", PAGE, "acme-grid") == ({}, None)


@pytest.mark.parametrize("page", [b"", b"Denied", b"<form></form>", b'<a href="/login">acme-grid</a>', b'{"error": 1}'])
def test_another_page_is_not_taken_for_a_project_without_files(page):
    with pytest.raises(ValueError):
        page_of(page, PAGE, "acme-grid")


@given(st.permutations(["a-1-py3-none-any.whl", "a-1-cp3-abi3-win32.whl", "a-1.tar.gz", "a-1-py2.7.egg", "a-1.exe"]))
def test_the_choice_of_file_does_not_depend_on_the_pages_order(names):
    chosen = [file.name for file in best_first(File(name, "") for name in names)]
    assert chosen == ["a-1-py3-none-any.whl", "a-1-cp3-abi3-win32.whl", "a-1.tar.gz", "a-1-py2.7.egg"]


@given(st.lists(st.sampled_from(["License: A", "Name: b", "From c", "d", ":", " ", "\t", "\n", "\r", "\r\n", "\x0c"])))
def test_leaving_the_description_out_changes_no_field(parts):
    whole, cut = HeaderParser().parsestr("".join(parts)), fields_of("".join(parts))
    assert (cut.items(), list(map(type, cut.defects))) == (whole.items(), list(map(type, whole.defects)))
