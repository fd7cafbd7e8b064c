import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.licensing.statements.names import read_name
from licensestream.licensing.texts.licences import usual_id

SPDX = SpdxIndex(bundled_list())
SPELLINGS = {
    "Apache-2.0": "Apache2; ASL, version 2; APLv2; The Apache Software License, Version 2.0, January 2004",
    "MIT": "mit licence; MIT/X11; The MIT License (Expat); License :: OSI Approved :: MIT License; \ufeffMIT\r\n",
    "BSD-3-Clause": 'BSD (3 clause); new BSD; BSD 3-Clause "New" or "Revised" License; EDL 1.0',
    "BSD-2-Clause": "Simplified BSD; FreeBSD",
    "EPL-2.0": "Eclipse Public License (EPL) - v 2.0; EPLv2",
    "GPL-3.0": "GPLv3; GNU GENERAL PUBLIC LICENSE Version 3, 29 June 2007",
    "GPL-3.0-only": "GPLv3 only",
    "GPL-2.0-or-later": "GPLv2+; GPL (>= 2); GPL-2.0 or later",
    "LGPL-3.0-or-later": "Lesser General Public License, version 3 or greater",
    "AGPL-3.0": "Affero GPL 3; GNU Affero General Public License v3 (AGPLv3)",
    "GPL-2.0 WITH Classpath-exception-2.0": "GPL2 w/ CPE; GPLv2+CE; GPL, version 2, with the Classpath Exception",
    "Apache-2.0 WITH LLVM-exception": "Apache License 2.0 with LLVM exception",
    "MIT OR Apache-2.0": "MIT/Apache 2; MIT or Apache 2.0; Dual licensed under MIT and Apache 2",
    "MIT AND Apache-2.0": "MIT, Apache 2.0; MIT & Apache 2",
    "MIT OR LicenseRef-commercial": "MIT or Commercial License",
    "Apache-2.0 AND LicenseRef-scancode-commons-clause": "Apache 2 with Commons Clause; Apache 2 or Commons Clause",
    "BUSL-1.1": "BSL 1.1; Business Source License",
    "CC-BY-NC-4.0": "Creative Commons Attribution-NonCommercial 4.0 International",
}


@pytest.mark.parametrize("expected", SPELLINGS)
def test_spellings_of_one_licence(expected):
    read = {name: read_name(SPDX, name) for name in SPELLINGS[expected].split("; ")}
    assert {name: found and found.claim.terms.license for name, found in read.items()} == dict.fromkeys(read, expected)


def test_no_name_of_spdxs_is_read_as_a_licence_of_a_better_class():
    current = [entry for entry in bundled_list().licenses if not entry.deprecated]
    read = {entry.id: name.claim for entry in current if (name := read_name(SPDX, entry.name))}
    approved = {entry.id for entry in current if SPDX.judge(usual_id(entry.id)).classification == "open_source"}
    assert {id for id, claim in read.items() if claim and claim.is_open} <= approved
    assert len(approved & read.keys()) > 0.9 * len(approved)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("BSD", ""),
        ("Apache Software License", ""),
        ("GNU GPL", "copyleft strong_copyleft"),
        ("MIT & GPL", "copyleft strong_copyleft"),
        ("GNU Library or Lesser General Public License (LGPL)", "copyleft"),
        ("CDDL/GPLv2+CE", "copyleft"),
        ("GPL or BSD", ""),
    ],
)
def test_a_name_of_several_licences_has_their_class_and_flags_but_no_id(name, flags):
    terms = read_name(SPDX, name).claim.terms
    assert (terms.classification, terms.license, terms.flags) == ("open_source", "", set(flags.split()))


@pytest.mark.parametrize("name", ["BSL", "Intel License", "Apache 3", "Not MIT", "MIT-like", "MIT with exceptions"])
def test_a_name_in_doubt_is_not_read(name):
    assert read_name(SPDX, name) is None


NAMES = st.sampled_from([name for names in SPELLINGS.values() for name in names.split("; ")])


@settings(max_examples=150)
@given(NAMES, st.sampled_from(["except", "not", "personal", "Acme", "nur", "禁止"]), st.data())
def test_a_strange_word_anywhere_spoils_a_name(name, word, data):
    words = name.split()
    words.insert(data.draw(st.integers(0, len(words))), word)
    assert read_name(SPDX, " ".join(words)) is None


@settings(max_examples=100)
@given(st.lists(NAMES | st.sampled_from([*"(),/+|", "or", "with", "2", "only", "exception", "later"]), max_size=6))
def test_any_id_that_is_given_is_a_valid_expression_of_the_same_class(pieces):
    name = read_name(SPDX, " ".join(pieces))
    if name and name.claim and name.claim.terms.license:
        assert SPDX.judge(name.claim.terms.license).freedom == name.claim.terms.freedom
