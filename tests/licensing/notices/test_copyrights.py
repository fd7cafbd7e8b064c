import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.licensing.notices.copyrights import MAX_LENGTH, copyrights_in
from licensestream.licensing.notices.standard import standard_text


@pytest.mark.parametrize(
    "line",
    [
        "Copyright (c) 2014 Ada Oak <ada@registry.example>",
        "Copyright 2001-2024 The Acme Foundation",
        "Copyright (C) Acme, Inc. and its affiliates.",
        "Copyright Acme Foundation and other contributors",
        "Copyright grid.js contributors",
        "The port to Go is Copyright Ada Oak",
        "MIT 2013 (c) Ada Oak, original author.",
        "Copyright the Grid authors",
        "COPYRIGHT (C) 2009 ACME LTD",
        "copyright: 2019, ada",
        "© 2020 Åse Ørn",
        "(c) 2012 Ada Oak",
        "(c) Acme Ltd.",
        "Portions Copyright (c) 1999 Acme",
        "Acme Grid is copyright Ada Oak",
        "The MIT License (MIT) Copyright (c) 2016 Ada Oak",
        "SPDX-FileCopyrightText: 2022 Ada Oak",
        "Copyright (c) 2015 <ada@registry.example>",
        "Copyright 株式会社アクメ",
    ],
)
@pytest.mark.parametrize("around", ["{}", " * {}", "# {}  ", "**{}**", "> {}\r"])
def test_a_statement_is_given_in_its_own_words(line, around):
    assert copyrights_in(f"Grid\n\n{around.format(line)}\n\nPermission is hereby granted.") == [line]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Copyright (c) 2014\nAda Oak\nAll of it is free.", ["Copyright (c) 2014 Ada Oak"]),
        ("Copyright 2014 Ada Oak,\n  Bo Elm and\n  Cy Ash\nUse it.", ["Copyright 2014 Ada Oak, Bo Elm and Cy Ash"]),
        ("Copyright 2014 Ada,\nCopyright 2015 Bo\nCopyright 2015 Bo", ["Copyright 2014 Ada,", "Copyright 2015 Bo"]),
        ("Copyright (c) 2014 Ada Oak. Permission is hereby granted, free of charge", ["Copyright (c) 2014 Ada Oak."]),
        ("Copyright (c) [year] [fullname]\nCopyright {yyyy} {name of copyright owner}", []),
        ('Keep our notice, i.e., "Copyright 2001 Acme" in every copy.', ["Copyright 2001 Acme"]),
        ("(c) You must keep this notice.\nCopyright Holder means the author.", []),
        ("COPYRIGHT NOTICE\n(A) Copyright Grant - You may", []),
    ],
)
def test_lines_are_joined_and_cut(text, expected):
    assert copyrights_in(text) == expected


@pytest.mark.parametrize(
    "name", ["MIT", "ISC", "BSD-3-Clause", "Apache-2.0", "GPL-2.0-only", "GPL-3.0-only", "LGPL-2.1-only", "MPL-2.0"]
)
def test_a_standard_text_names_no_holder(name):
    assert copyrights_in(standard_text(name)) == []


@given(st.lists(st.sampled_from(["Copyright", "(c)", "©", " ", "\n", "2020", "Ada", ",", "*", "[", "x" * 300])))
def test_no_word_is_invented(pieces):
    text = "".join(pieces)
    for line in copyrights_in(text):
        assert len(line) <= MAX_LENGTH
        assert all(word in text for word in line.split())
