import json
import random

import pytest

from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.graph import Hash
from licensestream.gate.manifests.read import read_manifest
from licensestream.schema.errors import Refused
from tests.gate.formats.sboms.samples import SAMPLES, SHA256, SPDX3, TAG_VALUE
from tests.support.gate import scopes, surveyed, survives_damage, write


@pytest.mark.parametrize("name", SAMPLES)
def test_every_form_gives_the_same_packages_scopes_and_graph(tmp_path, name):
    write(tmp_path, {name: SAMPLES[name], "elsewhere/unnamed": SAMPLES[name]})
    assert scopes(tmp_path) == scopes(tmp_path / "elsewhere/unnamed") == "?blob grid@1.0.0 -lint@2.0.0"
    found = surveyed(tmp_path)
    assert found["?blob"].path[1:] == ("grid 1.0.0", "blob")
    grid = found["grid@1.0.0"].found[0].use.node
    assert (grid.hashes, grid.copyright.splitlines()[0]) == ((Hash("SHA-256", SHA256),), "Copyright Acme")


def test_a_search_reads_spdx_under_its_usual_names_and_names_what_it_cannot_read(tmp_path):
    read = dict.fromkeys(["a.spdx.tv", "sbom.txt", "maven-sbom.txt"], TAG_VALUE)
    read |= dict.fromkeys(["a.jsonld", "b.json", "c.spdx"], SPDX3)
    unread = {"a.spdx.rdf": "<RDF/>", "a.spdx.yaml": "spdxVersion: SPDX-2.3", "files.spdx": "SPDXVersion: SPDX-2.1"}
    write(tmp_path, read | unread)
    survey = Surveyor().survey([tmp_path])
    assert {one.file.name: len(one.packages) for one in survey.manifests} == dict.fromkeys(read, 2)
    assert {one.file.name for one in survey.unread} == unread.keys()


def test_an_element_of_spdx_3_counts_wherever_it_stands():
    inner = {"@type": "software:Package", "@id": "urn:a", "software:packageUrl": "pkg:npm/a@1.0.0"}
    document = {"@context": SPDX3["@context"], "type": "SpdxDocument", "rootElement": [inner]}
    assert [one.purl for one in read_manifest("x", json.dumps(document).encode()).packages] == ["pkg:npm/a@1.0.0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TAG_VALUE.replace("</text>", ""), "line 12, .* opens a <text> that is not closed"),
        (TAG_VALUE.replace("</text>", "") + "PackageComment: <text>a</text>", "line 12, .* not closed"),
        (TAG_VALUE.replace("PackageName: lint", "PackageName lint"), "line 19, .* is not `Tag: value`"),
        (TAG_VALUE.replace("PackageName: blob", ""), "missing PackageName"),
        ("SPDXVersion: SPDX-2.3\n", "no PackageName"),
        (json.dumps(SPDX3 | {"@graph": []}), "no software_Package"),
        ("SPDXID: SPDXRef-DOCUMENT\nspdxVersion: SPDX-2.3\n", "YAML"),
        ('<r:RDF xmlns:r="urn:rdf"/>', "RDF"),
    ],
    ids=range(8),
)
def test_what_could_hide_a_package_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refused, match=cause):
        read_manifest("x", text.encode())


def test_our_marks_cannot_take_a_package_with_a_purl_out_of_a_check():
    marks = [{"name": "licensestream:problem", "value": "x"}, {"name": "licensestream:file", "value": "unrestored"}]
    bom = {"bomFormat": "CycloneDX", "components": [{"purl": "pkg:npm/a@1.0.0", "properties": marks, "hashes": 1}]}
    assert [one.purl for one in read_manifest("x", json.dumps(bom).encode()).packages] == ["pkg:npm/a@1.0.0"]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_sbom_is_read_or_refused(name):
    chance = random.Random(name)
    patches = ["", "\n", ":", "<text>", "</text>", "[]", "{}", "null", '"', "1", "\x00", " "]
    for _ in range(200):
        assert survives_damage(
            name, SAMPLES[name], chance.randrange(9999), chance.randrange(30), chance.choice(patches)
        )
