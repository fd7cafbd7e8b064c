import json
import subprocess
import sys
from pathlib import Path

import pytest

from licensestream.licensing.classifier import Classifier, Document, Statement
from licensestream.licensing.compare import direction
from licensestream.licensing.policy.parsing import parse_policy
from licensestream.licensing.spdx.index import bundled_list
from licensestream.schema.leaves import MissingDocument
from licensestream.schema.rules import Override, ReleaseOverride, Rules
from licensestream.schema.verdicts import Verdict
from tests.licensing.samples import AGPL_NOTICE, APACHE_NOTICE, BSD, EULA, MIT, classifier, placements

APACHE_LINK = "https://www.apache.org/licenses/LICENSE-2.0.txt"
OWN_LINK = "https://acme.example/legal"
CLOSED = "License :: Other/Proprietary License"
LIMITED = f"{MIT}\nCommercial use is prohibited.\n"
NOTICES = f"{MIT}\nThird-party notices\n\nZip Tools\n\nZip Tools was begun in a garage.\n\n{AGPL_NOTICE}"
COLLECTION = f"{MIT}\nThird-party notices\n\nZip Tools\n\n{BSD}\n{{}}\n\nTar Tools\n\n{BSD}\nRar Tools\n\n{BSD}"
EACH = "All packages under src/ are licensed according to the terms in their respective LICENSE files."
EITHER = (
    "This software is made available under the terms of either of the licenses found in LICENSE.MIT or LICENSE.BSD."
)


def npm(expression=None, **fields):
    return Statement(ecosystem="npm", name="acme-grid", version="1.0.0", expression=expression, **fields)


def pypi(text=None, *classifiers, **fields):
    full = [name if "::" in name else f"License :: OSI Approved :: {name}" for name in classifiers]
    return Statement(ecosystem="pypi", name="acme-grid", version="1.0", text=text, classifiers=full, **fields)


def maven(*entries, **fields):
    licenses = [dict(zip(("name", "url"), [e] if isinstance(e, str) else e, strict=False)) for e in entries]
    return Statement(ecosystem="maven", name="com.acme/grid", version="1.0", licenses=licenses, **fields)


def judge(statement, files=None, missing=(), by=None):
    files = {"LICENSE": files} if isinstance(files, str) else files or {}
    documents = [
        Document(origin="url" if "//" in place else "package_file", location=place, text=text)
        for place, text in files.items()
    ]
    return (by or classifier()).of_release(statement, documents, missing)


def outcome(finding):
    named = (finding.license or "").count("LicenseRef-acme-") and "own terms"
    return f"{finding.classification} {named or finding.license or finding.unknown_reason or ''}".strip()


@pytest.mark.parametrize(
    ("statement", "expected", "reads"),
    [
        (npm("(mit OR CC0-1.0)"), "open_source MIT OR CC0-1.0", False),
        (npm("Apache 2"), "open_source Apache-2.0", False),
        (npm("BSD"), "open_source", False),
        (npm("GPL"), "open_source", True),
        (npm("UNLICENSED"), "proprietary UNLICENSED", False),
        (npm("Acme Community License"), "unknown bad_expression", True),
        (npm("MIT OR Acme-1.0"), "unknown bad_expression", True),
        (npm("SEE LICENSE IN LICENSE"), "unknown fetch_failed", True),
        (npm("MIT <https://opensource.org/licenses/MIT>"), "open_source MIT", False),
        (npm("MIT", licenses=[{"name": "Commercial"}]), "unknown unrecognised_text", True),
        (npm("MIT", unread="its package.json says otherwise"), "unknown fetch_failed", True),
        (npm(), "unknown nothing_declared", True),
        (pypi("MIT", "MIT License"), "open_source MIT", False),
        (pypi("UNKNOWN", "MIT License"), "open_source MIT", True),
        (pypi("MIT", "BSD License"), "open_source MIT", True),
        (pypi("MIT", "GNU General Public License v3 (GPLv3)"), "open_source MIT AND GPL-3.0", True),
        (pypi("Unlicense", "License :: Public Domain"), "open_source Unlicense", True),
        (pypi("Source Available", "MIT License"), "proprietary", True),
        (pypi("MIT", CLOSED), "unknown unrecognised_text", True),
        (pypi(None, "MIT License", CLOSED), "unknown unrecognised_text", True),
        (pypi(None, CLOSED, expression="MIT"), "unknown unrecognised_text", True),
        (pypi("Acme Proprietary Software", "MIT License"), "proprietary", True),
        (pypi("MIT for non-commercial use", "MIT License"), "proprietary own terms", True),
        (pypi("Acme Community License", "MIT License"), "unknown unrecognised_text", True),
        (pypi(None, "License :: OSI Approved"), "unknown nothing_declared", True),
        (pypi(BSD, "BSD License"), "open_source BSD-3-Clause", True),
        (pypi(LIMITED, "MIT License"), "proprietary own terms", True),
        (pypi("MIT", files=["LICENSE", "EULA.txt"]), "unknown fetch_failed", True),
        (maven("EPL 2.0", "Apache 2"), "open_source EPL-2.0 OR Apache-2.0", False),
        (maven(("GNU LGPL", "https://www.gnu.org/licenses/lgpl-2.1.html")), "open_source LGPL-2.1-only", False),
        (maven((None, APACHE_LINK)), "open_source Apache-2.0", False),
        (maven(("The MIT License", OWN_LINK)), "open_source MIT", False),
        (maven(("MIT", "https://acme.example/eula")), "unknown unrecognised_url", True),
        (maven(("MIT", "https://creativecommons.org/licenses/by-nc/4.0/")), "proprietary CC-BY-NC-4.0", True),
        (maven(("Acme Commercial License", APACHE_LINK)), "proprietary", True),
        (maven(("Modified Apache 2.0", APACHE_LINK)), "unknown unrecognised_text", True),
        (maven(("Grid License", APACHE_LINK)), "open_source Apache-2.0", True),
        (maven("Apache 2", "Commons Clause"), "proprietary Apache-2.0 AND LicenseRef-scancode-commons-clause", True),
        (maven("Apache 2", "${licence.name}"), "unknown unrecognised_text", True),
        (maven(*["MIT"] * 201), "unknown bad_expression", True),
    ],
)
def test_metadata_alone(statement, expected, reads):
    assert (outcome(judge(statement)), classifier().needs_files(statement)) == (expected, reads)


@pytest.mark.parametrize(
    ("statement", "files", "expected"),
    [
        (npm(), MIT, "open_source MIT"),
        (npm(), {"LICENSE-MIT": MIT, "LICENSE-BSD": BSD}, "open_source BSD-3-Clause AND MIT"),
        (npm(), {"LICENSE": EITHER, "LICENSE.MIT": MIT, "LICENSE.BSD": BSD}, "open_source MIT OR BSD-3-Clause"),
        (npm("MIT"), {"LICENSE": EITHER, "LICENSE.MIT": MIT}, "unknown unrecognised_text"),
        (npm("ISC"), MIT, "open_source ISC"),
        (npm("BSD"), BSD, "open_source BSD-3-Clause"),
        (npm("MIT"), LIMITED, "proprietary own terms"),
        (npm("MIT"), {"LICENSE": MIT, "LICENSE-ENTERPRISE.md": EULA}, "proprietary own terms"),
        (npm("MIT"), f"{MIT}\nTalk to us before shipping it.", "unknown unrecognised_text"),
        (npm("MIT"), AGPL_NOTICE, "open_source MIT AND AGPL-3.0-or-later"),
        (npm("MIT OR AGPL-3.0-only"), AGPL_NOTICE, "open_source MIT OR AGPL-3.0-only"),
        (npm("MIT"), NOTICES, "open_source MIT"),
        (npm("MIT"), f"{MIT}\nIt shall be governed by the laws of the State of Ohio.", "open_source MIT"),
        (npm("MIT"), {"LICENSE": MIT, "THIRD-PARTY-LICENSES": EULA, "vendor/LICENSE": EULA}, "open_source MIT"),
        (npm("MIT"), f"{EACH}\n\nThe remainder of this project is licensed as follows:\n\n{MIT}", "open_source MIT"),
        (npm("MIT"), COLLECTION.format("You may not relicense Zip Tools."), "open_source MIT"),
        (npm("MIT"), COLLECTION.format("Commercial use is prohibited."), "proprietary own terms"),
        (npm("MIT"), COLLECTION.format("You may not sell Zip Tools."), "unknown unrecognised_text"),
        (npm("MIT"), COLLECTION.format("Zip Tools is proprietary."), "unknown unrecognised_text"),
        (npm("MIT"), COLLECTION.format("Zip Tools is licensed under BUSL-1.1."), "unknown unrecognised_text"),
        (npm(), COLLECTION.format("You may not sell Zip Tools."), "proprietary own terms"),
        (npm("MIT"), f"{MIT}\nYou must not give it to any third party.\n\n{BSD * 3}", "unknown unrecognised_text"),
        (npm("UNLICENSED"), MIT, "proprietary UNLICENSED"),
        (npm("CC0-1.0"), EULA, "proprietary own terms"),
        (npm("SEE LICENSE IN terms.md"), {"terms.md": MIT}, "open_source MIT"),
        (npm("SEE LICENSE IN terms.md"), MIT, "unknown fetch_failed"),
        (npm("Acme Community License"), MIT, "unknown bad_expression"),
        (npm(OWN_LINK), MIT, "unknown unrecognised_url"),
        (npm(OWN_LINK), {OWN_LINK: EULA}, "proprietary own terms"),
        (pypi("MIT", CLOSED), MIT, "unknown unrecognised_text"),
        (pypi("MIT", CLOSED), EULA, "proprietary own terms"),
        (pypi(None, "MIT License"), APACHE_NOTICE, "open_source Apache-2.0"),
        (pypi("BSD-like"), BSD, "open_source BSD-3-Clause"),
        (maven(unread="its parent is missing"), MIT, "unknown fetch_failed"),
        (maven(unread="its parent is missing"), EULA, "proprietary own terms"),
        (maven(("Widget Lab License", OWN_LINK)), {OWN_LINK: MIT}, "open_source MIT"),
        (maven((None, OWN_LINK)), {OWN_LINK: EULA, "LICENSE": MIT}, "proprietary own terms"),
        (maven(("MIT", f"{OWN_LINK}/eula")), {f"{OWN_LINK}/eula": EULA}, "proprietary own terms"),
    ],
    ids=lambda value: "",
)
def test_metadata_beside_documents(statement, files, expected):
    assert outcome(judge(statement, files)) == expected


def test_no_restriction_passes_beside_metadata_that_says_mit():
    lines = (Path(__file__).parents[1] / "restrictions.txt").read_text("utf-8").splitlines()
    clauses = [line for line in lines if line and not line.startswith("#")]
    texts = [text for clause in clauses for text in (clause, placements(clause)["after bundled parts"])]
    assert [text for text in texts if judge(npm("MIT"), text).classification == "open_source"] == []


def test_the_reasoning_names_both_sides_and_the_bundled_licences():
    assert judge(npm("MIT"), LIMITED).reasoning == (
        'Declares MIT. The undeclared file LICENSE has the text of MIT, but limits it: "Commercial use is prohibited."'
    )
    assert judge(npm("MIT"), NOTICES).reasoning.endswith("bundled components under AGPL-3.0-or-later.")
    assert "com.acme:parent:1" in judge(maven("MIT", inherited_from="com.acme:parent:1")).reasoning


@pytest.mark.parametrize("state", ["pending", "failed", "over_limit"])
def test_a_file_that_was_wanted_and_not_read_keeps_a_package_from_passing(state):
    missing = [MissingDocument(origin="package_file", location="LICENSE", state=state, detail="it answered 503")]
    found = judge(npm("MIT"), missing=missing)
    assert (outcome(found), "fetch_pending" in found.flags) == ("unknown fetch_failed", state == "pending")
    assert outcome(judge(npm("UNLICENSED"), missing=missing)) == "proprietary UNLICENSED"


def test_only_links_that_could_decide_are_followed():
    statement = maven(("MIT", "https://acme.example/mit"), (None, APACHE_LINK), ("Widget Lab License", OWN_LINK))
    assert classifier().links_to_follow(statement) == [OWN_LINK]


def test_overrides_of_a_package_a_text_and_a_url():
    common = {"author": "ann", "reason": "Agreed.", "created_at": "2026-01-01T00:00:00.0000000Z"}
    overrides = [
        ReleaseOverride(id="1", ecosystem="pypi", package="Acme_Grid", license="ISC", **common),
        Override(id="2", package="acme-grid", license="Zlib", **common),
        Override(id="3", sha256=Document.of("url", "", EULA.encode()).sha256, license="0BSD", **common),
        Override(id="4", url=OWN_LINK, license="BUSL-1.1", **common),
    ]
    by = Classifier(Rules(bundled_list(), {override.id: override for override in overrides}))
    cases = [(pypi("MIT"), None), (npm("MIT"), None), (npm("MIT"), EULA), (maven(("MIT", OWN_LINK)), None)]
    assert [judge(*case, by=by).license for case in cases] == ["ISC", "MIT", "0BSD", "BUSL-1.1"]


def test_a_name_that_is_one_packages_own_is_not_remembered_for_another():
    own = maven(("Grid License", APACHE_LINK))
    other = own.model_copy(update={"name": "com.acme/chart"})
    assert [judge(statement).classification for statement in (own, other)] == ["open_source", "unknown"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (pypi(None, "BSD License"), pypi(expression="BSD-3-Clause"), None),
        (pypi("Apache 2"), pypi(expression="Apache-2.0"), None),
        (pypi("GPLv3"), pypi(expression="GPL-3.0-or-later"), None),
        (pypi("LGPL"), pypi(expression="LGPL-2.1-only"), None),
        (pypi(None, "Python Software Foundation License"), pypi(expression="PSF-2.0"), None),
        (pypi("BSD"), pypi("GPL"), "tighter"),
        (pypi("LGPL"), pypi("MIT"), "looser"),
        (pypi("MIT license"), pypi("BSL-1.1", "License :: Free for non-commercial use"), "tighter"),
        (maven("Common Public License Version 1.0"), maven("Eclipse Public License 1.0"), "different"),
    ],
)
def test_a_new_spelling_is_no_relicensing(before, after, expected):
    assert direction(judge(before), judge(after)) == expected


@pytest.mark.parametrize(
    ("policy", "name", "expected"),
    [
        ('deny.licenses = ["GPL-3.0"]', "GPL", "denied"),
        ('deny.licenses = ["GPL-3.0-or-later"]', "GPLv3", "denied"),
        ('deny.licenses = ["*GPL*"]', "LGPL", "denied"),
        ('deny.flags = ["copyleft"]', "LGPL", "denied"),
        ('deny.licenses = ["GPL-3.0", "BUSL-*"]', "BSD", "allowed"),
        ('deny.licenses = ["GPL-3.0"]', "LGPL", "allowed"),
        ('deny.licenses = ["BSD-2-Clause"]', "BSD", "warned"),
        ('deny.licenses = ["LGPL-2.1"]', "GPL & LGPL", "warned"),
        ('deny.licenses = ["BUSL-1.1"]\nallow.classes = ["proprietary"]', "Proprietary", "warned"),
        ('allow.licenses = ["BSD-3-Clause"]', "BSD", "denied"),
    ],
)
def test_a_policy_that_only_warns_of_unknown_still_stops_a_copyleft_with_no_id(policy, name, expected):
    verdict = Verdict.of(npm().wanted, judge(npm(name)))
    assert parse_policy(f'unknown = "warn"\n{policy}').on_merit(verdict).outcome == expected


def test_plain_metadata_is_remembered_and_loads_no_text_reader():
    script = """
import sys
from licensestream.licensing.classifier import Classifier, Statement
by = Classifier.bundled()
a, b = (by.of_release(Statement(ecosystem="pypi", name=name, version="1", text="Apache 2")) for name in "ab")
print(a.license, a is b, [name for name in sys.modules if name.endswith(("texts.reader", "wording.model"))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Apache-2.0 True []\n"


def test_the_command_takes_statements(bare_cli):
    line = {"ecosystem": "pypi", "name": "Acme_Grid", "version": "1.0", "text": "BSD"}
    document = {"origin": "package_file", "location": "LICENSE", "text": BSD}
    lines = [line | {"documents": [document]}, line | {"license": "Proprietary"}, line | {"ecosystem": "cargo"}]
    done = bare_cli("classify", "-", input="\n".join(map(json.dumps, lines)).encode(), check=False)
    verdict = json.loads(done.stdout)
    assert (verdict["purl"], verdict["license"], done.returncode) == ("pkg:pypi/acme-grid@1.0", "BSD-3-Clause", 2)
    assert b"Line 2: license" in done.stderr
    assert b"Line 3: ecosystem" in done.stderr
