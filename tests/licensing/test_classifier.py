import doctest
import json
import re
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from licensestream.licensing import classifier as module
from licensestream.licensing.classifier import Classifier, Declaration, Document, same_effect
from licensestream.licensing.spdx.flags import FLAGS
from licensestream.licensing.spdx.index import bundled_list
from licensestream.schema.leaves import MissingDocument
from licensestream.schema.rules import Override, Rules
from tests.licensing.samples import BSD, EULA, MIT, classifier

LINK = "https://github.com/acme/grid/blob/main/LICENSE"
MIT_LINK = "https://opensource.org/licenses/MIT"
CURATED = tomllib.loads((files("licensestream.licensing") / "data/urls.toml").read_text("utf-8"))["row"]
DOCS = Path(__file__).parents[2] / "docs/classification.md"


def judge(by=None, missing=(), version="1.0", declared=None, root=None, linked=None, **fields):
    found = [("declared_file", "terms.txt", declared), ("package_file", "LICENSE", root), ("url", LINK, linked)]
    documents = [Document(origin=origin, location=place, text=text) for origin, place, text in found if text]
    fields = ({"licenseFile": "terms.txt"} if declared else {}) | ({"licenseUrl": LINK} if linked else {}) | fields
    return (by or classifier()).classify(Declaration(id="Acme.Grid", version=version, **fields), documents, missing)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTP://WWW.OpenSource.org/licenses/mit-license.php", "MIT"),
        ("https://opensource.org/license/apache-2-0/", "Apache-2.0"),
        ("http://www.opensource.org/licenses/bsd-license.php", None),
        ("http://www.apache.org/licenses/LICENSE-2.0.txt", "Apache-2.0"),
        ("https://www.gnu.org/licenses/lgpl-3.0.en.html", "LGPL-3.0-only"),
        ("https://creativecommons.org/licenses/by-nc/4.0/legalcode", "CC-BY-NC-4.0"),
        ("http://go.microsoft.com/fwlink/?LinkId=329770", "LicenseRef-scancode-ms-net-library"),
        ("https://go.microsoft.com/fwlink?linkid=868514&clcid=0x409", "MIT"),
        ("https://go.microsoft.com/fwlink/?linkid=1", None),
        ("https://opensource.org.acme.example/licenses/MIT", None),
        ("https://acme.example/?.mit-license.org", None),
        ("https://aka.ms/deprecateLicenseUrl", None),
    ],
)
def test_a_url_names_a_licence(url, expected):
    assert judge(licenseUrl=url).license == expected


@pytest.mark.parametrize("row", CURATED, ids=lambda row: row["license"])
@settings(max_examples=15)
@given(data=st.data())
def test_every_curated_row_has_evidence_and_takes_effect(row, data):
    assert row["evidence"]
    assert classifier().expression(row["license"]).license == row["license"]
    urls = list(row.get("urls", ()))
    if "pattern" in row:
        urls.append(data.draw(st.from_regex(row["pattern"], fullmatch=True, alphabet=st.characters(codec="ascii"))))
    assert {judge(licenseUrl=f"https://{url}").license for url in urls} == {row["license"]}


def changed(ids, **fields):
    spdx = bundled_list()
    return spdx.model_copy(
        update={"licenses": tuple(e.model_copy(update=fields) if e.id in ids else e for e in spdx.licenses)}
    )


def test_a_link_of_spdx_decides_unless_classes_share_it():
    assert judge(Classifier(Rules(changed({"ISC"}, links=(LINK,)))), licenseUrl=LINK).license == "ISC"
    shared = Classifier(Rules(changed({"ISC", "JSON"}, links=(LINK,))))
    assert judge(shared, licenseUrl=LINK).classification == "unknown"


def test_a_list_with_the_same_effect_changes_no_verdict():
    renamed = changed({"MIT"}, name="Expat").model_copy(update={"version": "99"})
    assert same_effect(bundled_list(), renamed)
    assert judge(Classifier(Rules(renamed)), declared=MIT) == judge(declared=MIT)
    assert not same_effect(bundled_list(), changed({"MIT"}, osi_approved=False))
    assert judge(Classifier(Rules(changed({"MIT"}, osi_approved=False))), declared=MIT).classification == "proprietary"


@pytest.mark.parametrize(
    ("package", "expected"),
    [
        ({}, "nothing_declared"),
        ({"licenseExpression": "ISC", "declared": EULA}, "ISC"),
        ({"declared": BSD, "licenseUrl": MIT_LINK}, "BSD-3-Clause"),
        ({"licenseUrl": MIT_LINK, "root": BSD}, "MIT"),
        ({"root": BSD, "linked": MIT}, "BSD-3-Clause"),
        ({"root": MIT, "linked": EULA}, "LicenseRef-acme"),
        ({"licenseExpression": "MIT OR", "root": MIT}, "bad_expression"),
        ({"declared": "Ask us.", "licenseUrl": MIT_LINK}, "unrecognised_text"),
        ({"declared": "Ask us.", "root": EULA}, "LicenseRef-acme"),
        ({"licenseFile": "terms.txt", "root": MIT}, "fetch_failed"),
        ({"licenseUrl": LINK}, "unrecognised_url"),
    ],
)
def test_the_first_step_that_decides_wins(package, expected):
    finding = judge(**package)
    assert re.sub("-[0-9a-f]{16}$", "", finding.license or finding.unknown_reason) == expected


def test_text_from_a_branch_is_flagged():
    assert judge(linked=MIT).flags == ("moving_branch",)


def test_a_verdict_that_awaits_a_document_says_so():
    pending = [MissingDocument(origin="url", location=LINK, state="pending", detail="it timed out")]
    assert judge(missing=pending, licenseUrl=LINK).flags == ("fetch_pending",)
    assert judge(missing=pending, licenseUrl=LINK, root=MIT).flags == ("fetch_pending",)
    assert judge(missing=pending, licenseUrl=LINK, declared=MIT).flags == ()


def test_the_most_specific_override_wins():
    targets = {
        "ISC": {"package": "acme.grid", "versions": "[2.0,)"},
        "Zlib": {"package": "ACME.GRID", "versions": "3.0"},
        "0BSD": {"sha256": Document(origin="url", location=LINK, text=EULA).sha256},
        "MS-PL": {"url": LINK.replace("https", "http")},
    }
    signed = {"author": "Jo", "reason": "Bought", "created_at": "2026-01-01T00:00:00Z"}
    overrides = {name: Override(id=name, license=name, **signed, **target) for name, target in targets.items()}
    by = Classifier(Rules(bundled_list(), overrides))
    found = [judge(by, version=version, linked=EULA) for version in ("3.0", "2.0", "1.0")] + [judge(by, linked=MIT)]
    assert [(f.license, f.signal) for f in found] == [(name, "override") for name in ("Zlib", "ISC", "0BSD", "MS-PL")]
    assert "by Jo" in found[0].reasoning


def test_the_documented_import_works():
    for result in (doctest.testmod(module), doctest.testfile(str(DOCS), module_relative=False)):
        assert result.attempted
        assert not result.failed


def test_every_flag_is_documented():
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", DOCS.read_text("utf-8"))) >= set(FLAGS)


def test_the_command_skips_a_bad_line_and_loses_no_other(bare_cli):
    good = {"id": "Acme.Grid", "version": "2.0+abc", "licenseFile": "L"}
    good["documents"] = [{"origin": "declared_file", "location": "L", "text": MIT}]
    lines = f'{json.dumps(good)}\r\n\r\n{{"id": "NoVersion"}}\r\n{{"id": "B", "version": "1"}}\r\n'
    done = bare_cli("classify", "-", input=lines.encode("utf-16"), check=False)
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(v["purl"], v["license"]) for v in verdicts] == [
        ("pkg:nuget/Acme.Grid@2.0.0", "MIT"),
        ("pkg:nuget/B@1.0.0", None),
    ]
    assert done.returncode == 2
    assert b"Line 3: version" in done.stderr
