"""What a finding rests on must name all that can change it."""

from functools import cache

from licensestream.licensing.classifier import Classifier, changed_lookups
from licensestream.licensing.spdx.index import bundled_list
from licensestream.licensing.trails import KeptTrail
from licensestream.schema.leaves import Declaration, Document
from licensestream.schema.rules import Rules
from tests.licensing.case_files import CASES, text_of


@cache
def texts():
    return [text_of(case).encode() for case in CASES[::3]]


def judged(spdx, order):
    classifier, found = Classifier(Rules(spdx), trail := KeptTrail()), {}
    declaration = Declaration(id="Acme.Grid", version="1.0", licenseFile="LICENSE")
    for text in order:
        finding = classifier.classify(declaration, [Document.of("declared_file", "LICENSE", text)])
        found[text] = finding, set(trail.take())
    return found


def test_a_trail_does_not_depend_on_what_was_read_before_and_foretells_every_move():
    before = judged(bundled_list(), texts())
    assert judged(bundled_list(), texts()[::-1]) == before
    flipped = [
        one.model_copy(update={"osi_approved": False}) if one.id == "Apache-2.0" else one
        for one in bundled_list().licenses
    ]
    later = bundled_list().model_copy(update={"licenses": tuple(one for one in flipped if "GPL-3.0" not in one.id)})
    moved = {text for text, now in judged(later, texts()).items() if now != before[text]}
    chosen = {text for text, (_, keys) in before.items() if keys & changed_lookups(bundled_list(), [later])}
    assert moved and moved <= chosen and len(chosen) < len(texts()) / 2
