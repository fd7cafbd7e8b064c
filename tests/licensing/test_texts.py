import io
import re
import unicodedata
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from licensestream.licensing.classifier import Document
from licensestream.licensing.texts.composing import compose
from licensestream.licensing.texts.documents.readable import readable_text
from licensestream.licensing.texts.standards import templates
from tests.licensing.samples import (
    AGPL_NOTICE,
    APACHE_NOTICE,
    BSD,
    CONDITION,
    DISCLAIMER,
    EULA,
    GRANT,
    MIT,
    OWNER,
    classifier,
    placements,
    read,
)

RESTRICTIONS = Path(__file__).with_name("restrictions.txt").read_text("utf-8").splitlines()[1:]
OWN = "LicenseRef-acme-[0-9a-f]{16}"
PAID_AGPL = "AGPL-3.0-or-later OR LicenseRef-commercial"


@pytest.mark.parametrize("clause", RESTRICTIONS)
def test_a_restriction_in_any_place_is_never_open_source(clause):
    assert [place for place, text in placements(clause).items() if read(text).classification == "open_source"] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MIT, "MIT"),
        (BSD, "BSD-3-Clause"),
        (APACHE_NOTICE, "Apache-2.0"),
        (AGPL_NOTICE, "AGPL-3.0-or-later"),
        (f"Acme Grid\n=========\n\n{MIT}\nContact: legal@acme.example\n", "MIT"),
        ("/*\n" + "".join(f" * {line}\n" for line in MIT.splitlines()) + " */", "MIT"),
        (" ".join(MIT.split()), "MIT"),
        (MIT.replace("OUT OF OR IN CONNECTION", "OUT OF OR IN CONNECTION WITH OR ARISING"), "MIT"),
        (MIT.replace("substantial portions", "substantail portions"), "MIT"),
        (f"{OWNER}\n\n{GRANT}\n\n{CONDITION}\n", "MIT"),
        (f"{MIT}\nThird-party notices\n\nZip Tools\n\n{BSD}", "MIT"),
        (f"{MIT}\nThis project includes code from Zip Tools:\n\n{AGPL_NOTICE}", "MIT AND AGPL-3.0-or-later"),
        (f"{MIT}\n{BSD}", "MIT AND BSD-3-Clause"),
        (f"You may choose either of the following licenses.\n\n{MIT}\n{BSD}", "MIT OR BSD-3-Clause"),
        ("MIT", "MIT"),
        ("MIT © Jane Doe", "MIT"),
        ("https://opensource.org/licenses/MIT", "MIT"),
        ("See https://licenses.nuget.org/Apache-2.0", "Apache-2.0"),
        ("SPDX-License-Identifier: MIT OR Apache-2.0", "MIT OR Apache-2.0"),
        (f"{OWNER}\nThis library is released under the GNU LGPL v2.1 or later.", "LGPL-2.1-or-later"),
        ("Licensed to the .NET Foundation under one or more agreements.\n"
         "The .NET Foundation licenses this file to you under the MIT license.", "MIT"),
        (f"{AGPL_NOTICE}\nIf you cannot comply with the AGPL, you must purchase a commercial license.", PAID_AGPL),
        (f"{AGPL_NOTICE}\nCommercial licenses are available at https://acme.example/pricing", PAID_AGPL),
        (f"{MIT}\nAlternatively, you may buy a commercial license.", "MIT OR LicenseRef-commercial"),
    ],
    ids=lambda value: value[-30:],
)  # fmt: skip
def test_harmless_words_leave_a_licence_open_source(text, expected):
    finding = read(text)
    assert (finding.classification, finding.license, finding.signal) == ("open_source", expected, "file"), finding
    assert ("commercial_alternative" in finding.flags) == ("commercial" in expected)


@pytest.mark.parametrize(
    "owner",
    ["2019-2024 Jane Doe <jane@acme.example>", "2020 jdoe", "2020 Microsoft Research", "2018 José Núñez, Max Weber",
     "2022 张三", "2022 北京某某科技有限公司", "2021 Иван Петров",
     "[year] [fullname]", "2016 Amazon.com, Inc. or its affiliates. All Rights Reserved.",
     "2015 Per Nilsson and contributors",
     "2016 Acme Software, Inc. All rights reserved.", "2023 Acme (https://acme.example)"],
)  # fmt: skip
def test_any_owner_may_hold_the_copyright(owner):
    assert read(MIT.replace(OWNER, f"Copyright (c) {owner}")).license == "MIT"


def test_another_copyright_line_costs_no_match(monkeypatch):
    read(MIT)
    monkeypatch.setattr(templates, "find_standards", lambda text: pytest.fail("matched again"))
    assert read(MIT.replace(OWNER, "Copyright (c) 1999 Somebody Different")).license == "MIT"


@pytest.mark.parametrize(
    ("clause", "flags"),
    [
        ("Companies with annual revenue above $1,000,000 must buy a license.", ("revenue_limit",)),
        ("The Software may not be used for commercial purposes.", ("non_commercial",)),
        ("Die kommerzielle Nutzung ist verboten.", ("non_commercial",)),
        ("The Software may only be used with Acme Cloud.", ()),
    ],
)
@pytest.mark.parametrize("place", ["after", "among the conditions", "copyright line"])
def test_the_reasoning_quotes_the_clause(clause, flags, place):
    finding = read(placements(clause)[place])
    assert (finding.classification, finding.flags) == ("proprietary", flags)
    assert finding.license.startswith("LicenseRef-acme-")
    assert clause[:-1] in finding.reasoning
    assert clause[:-1] in finding.evidence.quote


@pytest.mark.parametrize(
    "text",
    [
        MIT.replace("and/or sell", "and/or"),
        MIT.replace("modify, merge, ", ""),
        MIT.replace("hereby granted", "not granted"),
        MIT.replace("hereby granted", "hereby ungranted"),
        MIT.replace("any person", "any Acme employee"),
        BSD.replace("with or without modification", "without modification"),
        f"{OWNER}\n\nThird-party notices\n\n{MIT}",
        f"This product includes Zip Tools, under the following license:\n\n{MIT}",
        f"{MIT}\nIf your product is closed source, you must purchase a commercial license.",
        f"{AGPL_NOTICE}\nCommercial License\n\nBanks owe us a fee.",
        f"{MIT}\nThe icons are licensed under CC BY-NC 4.0.",
        "This is not licensed under the MIT license.",
        "Acme MIT License",
        "https://acme.example/license",
        DISCLAIMER,
        "",
    ],
    ids=range(16),
)
def test_what_only_looks_like_a_grant_is_not_open_source(text):
    assert read(text).classification != "open_source"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (EULA, OWN),
        (f"{EULA}\nThird-party notices\n\n{MIT}", OWN),
        (f"{MIT}\n{EULA}", OWN),
        (f"MICROSOFT SOFTWARE LICENSE TERMS\n\nMICROSOFT .NET LIBRARY\n\n{MIT}", "LicenseRef-scancode-ms-net-library"),
        (f'"Commons Clause" License Condition v1.0\n\n{MIT}', "MIT AND LicenseRef-scancode-commons-clause"),
        ("https://polyformproject.org/licenses/noncommercial/1.0.0", "PolyForm-Noncommercial-1.0.0"),
        ("Copyright 2020 Contoso. All rights reserved.", "LicenseRef-contoso-[0-9a-f]{16}"),
    ],
    ids=range(7),
)
def test_restrictive_terms_get_a_stable_id(text, expected):
    finding = read(text)
    assert finding.classification == "proprietary"
    assert re.fullmatch(expected, finding.license)


def test_unrelated_terms_never_share_an_id():
    texts = [
        f"{MIT}\nAmazon Web Services, Inc. may not use this software.",
        f"{MIT}\nAmazon Web Services, Inc. may not sell this software.",
        f"Copyright (C) 2007 Free Software Foundation, Inc.\n\n{EULA}",
        MIT.replace("Acme Ltd", "Microsoft Corporation") + "\nCommercial use is prohibited.",
        "Copyright 2020 Contoso. All rights reserved.",
        "Copyright 2020 Fabrikam. All rights reserved.",
    ]
    ids = [read(text, package="Sample").license for text in texts]
    assert len(set(ids)) == len(ids)
    owners = [re.fullmatch(r"LicenseRef-(\w+)-[0-9a-f]{16}", name)[1] for name in ids]
    assert owners == ["sample", "sample", "acme", "sample", "contoso", "fabrikam"]


def test_the_same_terms_keep_their_id_across_years_layouts_and_a_vendors_packages():
    text = f"Copyright (c) 2020 Acme Ltd, Zürich\n\n{EULA}"
    later = (
        unicodedata.normalize("NFD", text)
        .replace("2020", "2020-2026")
        .replace("\n", "\r\n")
        .replace("You may install", "You  may\r\ninstall")
    )
    assert read(text).license == read(later, package="Acme.Charts").license


@pytest.mark.parametrize(
    ("text", "package", "expected"),
    [
        (f"QuestPDF License\n\n{EULA}", "QuestPDF", "LicenseRef-questpdf"),
        (f"Copyright (c) Microsoft Corporation\n\n{EULA}", "WebGrease", "LicenseRef-microsoft"),
        (EULA, "QuestPDF.Fake", OWN),
    ],
    ids=range(3),
)
def test_a_known_vendor_keeps_its_id(text, package, expected):
    assert re.fullmatch(expected, read(text, package=package).license)


def test_a_title_that_sounds_like_a_limit_is_harmless_only_as_the_packages_name():
    text = f"Enterprise Library\n\n{MIT}"
    assert [read(text, package=name).license for name in ("EnterpriseLibrary", "Acme.Grid")] == ["MIT", None]


@pytest.mark.parametrize("body", ["MIT-CMU", "PSF-2.0"])
def test_a_wording_of_an_approved_licence_is_that_licence(body):
    assert read(f"This project is licensed under the {body} license.").classification == "open_source"


def as_word(text):
    body = "".join(f"<w:p><w:r><w:t>{part}</w:t></w:r></w:p>" for part in text.split("\n\n"))
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="urn:w">{body}</w:document>')
    return content.getvalue()


def as_pdf(text, pages=1, padding=0, scanned=False):
    """Each page shows the whole text, a line at a time. A scanned one is a last page with an image."""
    lines = (line.replace("(", r"\(").replace(")", r"\)") for line in text.splitlines())
    shown = "BT /F 9 Tf 11 TL 40 800 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET" + " " * padding
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = DictionaryObject(
        {NameObject("/F"): DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})}
    )
    writer = PdfWriter()
    for drawn in [shown] * pages + ["BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"] * scanned:
        page, stream = writer.add_blank_page(595, 842), DecodedStreamObject()
        stream.set_data(drawn.encode("latin-1"))
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        page.replace_contents(stream.flate_encode())
    writer.write(content := io.BytesIO())
    return content.getvalue()


def test_a_pdf_that_is_partly_a_picture_is_unknown():
    finding = read(as_pdf(MIT, scanned=True), "a.pdf")
    assert finding.classification == "unknown"
    assert "scanned page" in finding.reasoning


FORMATS = {
    "utf16.txt": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "bom.txt": lambda text: text.encode("utf-8-sig"),
    "ansi.txt": lambda text: text.replace("(c)", "©").replace('"Software"', "“Software”").encode("cp1252"),
    "a.rtf": lambda text: r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}" + text.replace("\n", "\\par\n") + "}",
    "a.html": lambda text: "<!DOCTYPE html><title>Acme</title><script>no()</script><nav>Buy now</nav><p>"
    + text.replace("\n\n", "</p><p>"),
    "a.md": lambda text: "# " + text.replace("Acme Ltd", "[**Acme Ltd**](https://acme.example)"),
    "a.docx": as_word,
    "a.pdf": as_pdf,
}  # fmt: skip


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_reads_like_plain_text(name):
    assert read(FORMATS[name](MIT), name).license == "MIT"
    restricted = FORMATS[name](f"{MIT}\nCommercial use is prohibited.")
    assert read(restricted, name).evidence.quote == "Commercial use is prohibited."


@pytest.mark.parametrize("name", ["a.md", "a.html"])
def test_words_in_angle_brackets_are_no_tag(name):
    text = f"<p>{MIT}</p><p><a paid plan is needed></p>"
    assert "a paid plan" in readable_text(Document(origin="declared_file", location=name, text=text))
    assert read(text, name).classification != "open_source"


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: MIT + " " * 2**22, "4,194,304 bytes"),
        (lambda: MIT + " " * 10**6, "1,000,000 characters"),
        (lambda: "<html>" + "<div>" * 20_000 + MIT, "20,000 tags"),
        (lambda: r"{\rtf1" + "{" * 100_000, "100,000 RTF groups"),
        (lambda: MIT + "Thanks.\n\n" * 34_000 + "No selling.", "300,000 characters"),
        (lambda: as_pdf(MIT, pages=101), "100 pages"),
        (lambda: as_pdf(MIT, padding=2**22), "4,194,304 bytes"),
        (lambda: as_word("x" * 2**23), "4,194,304 bytes"),
    ],
)
def test_past_a_limit_the_verdict_names_it(make, limit):
    finding = read(make())
    assert finding.classification == "unknown"
    assert limit in finding.reasoning


@given(
    st.sampled_from([b"", b"{\\rtf1 \\u", b"<html>", b"PK\x03\x04", b"%PDF-1.4\n", b"\xff\xfe"]),
    st.binary(max_size=200),
)
def test_noise_is_unknown(start, noise):
    assert read(start + noise).unknown_reason == "unrecognised_text"


@given(st.lists(st.text("bcdfgkpqvwxzжщ字", min_size=4, max_size=8), min_size=3, max_size=8), st.data())
def test_a_sentence_in_an_unknown_language_is_never_open_source(words, data):
    text = data.draw(st.sampled_from(list(placements(" ".join(words) + ".").values())))
    assert read(text).classification != "open_source"


def test_a_restriction_before_the_limit_still_decides():
    assert read(EULA + "Thanks.\n\n" * 34_000).classification == "proprietary"


def test_a_products_name_may_stand_inside_a_licence():
    assert read(MIT.replace("copies of the Software, and", "copies of the AcmeGrid library, and")).license == "MIT"
    assert read(MIT.replace("copies of the Software, and", "copies of the NoResale library, and")).license is None


def test_copies_that_differ_only_in_their_owner_are_judged_once():
    classifier.cache_clear()
    with mock.patch("licensestream.licensing.texts.reader.compose", wraps=compose) as composed:
        for owner in ("Jane Doe", "Acme Ltd. All rights reserved.", "jdoe42", "Acme Grid2"):
            assert read(MIT.replace(OWNER, f"Copyright (c) 2021 {owner}")).license == "MIT"
    assert composed.call_count == 1
