import pytest

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.spdx.index import bundled_list
from licensestream.schema.rules import Rules


def package(name, low, high, default="MIT", **others):
    exceptions = [{"licenses": [term], "versions": versions} for term, versions in others.items()]
    bounds = {"lowest_version": low, "highest_version": high}
    return {"name": name, "default_licenses": [default], "other_licenses": exceptions} | bounds


@pytest.fixture(scope="module")
def imported(module_mirror):
    mirror = module_mirror
    mirror.write("v1/nuget/1/0.csv", "Acme.Grid,1.0,MIT\nAcme.Grid,1.10.0,ISC\nAcme.Grid,1.9.0,MIT\n")
    mirror.write("v1/nuget/2/0.csv", "acme.grid,1.0.0,BUSL-1.1\nAcme.Grid,1.0,MIT\n")
    mirror.write("v1/maven/1/0.csv", "org.acme/parser,1.1c,unknown\norg.acme/parser,1.1c,MIT\n")
    mirror.write("v1/npm/1/0.csv", "@acme/hooks,2.0.0,GPL-3.0-only\n")
    mirror.write("v2/npm/9/0.ndjson", [package("@acme/hooks", "1.0.0", "4.0.0", "ISC")])
    mirror.write("v2/npm/10/0.ndjson", [package("@acme/hooks", "1.0.0", "10.0.0", UNLICENSED=["5.0.0"])])
    mirror.write("v2/pypi/1/0.ndjson", [package("Acme_Client", None, "2.0", UNLICENSED=["1.5"])])
    mirror.write("v2/go/1/0.ndjson", [package("acme.example/Log", "0.1.0", "1.9.3", unknown=["v0.0.1"])])
    mirror.write(
        "v2/maven/1/0.ndjson", [package("org.acme/core", "1.0", "2.0"), package("org.acme/odd", "10.1", "9.8")]
    )
    mirror.write("v2/rubygem/1/0.ndjson", [package("rails", "1.0", "7.0.4")])
    mirror.write("v2/packagist/1/0.ndjson", [package("acme/http", "v1.0.0", "v1.10.0")])
    mirror.write("v2/conda/1/0.ndjson", [package("numpy", "1.9", "1.26.4"), package("any", None, None)])
    mirror.produce()
    mirror.store(mirror.judged())
    return mirror


ANSWERS = {
    "pkg:nuget/ACME.GRID@1.0.0": ("proprietary", "BUSL-1.1 AND MIT"),
    "pkg:nuget/Acme.Grid": ("open_source", "ISC"),
    "pkg:nuget/Acme.Grid@3.0.0": None,
    "pkg:maven/org.acme/parser@1.1c": ("unknown", None),
    "pkg:maven/org.acme/core@2.0-rc1": ("open_source", "MIT"),
    "pkg:maven/org.acme/core@1.0-rc1": ("unknown", None),
    "pkg:maven/org.acme/odd@10.0": ("unknown", None),
    "pkg:npm/%40acme/hooks@2.0.0": ("open_source", "MIT"),
    "pkg:npm/%40acme/hooks@9.1.0": ("open_source", "MIT"),
    "pkg:npm/%40acme/hooks@v5.0.0": ("proprietary", "UNLICENSED"),
    "pkg:npm/%40acme/hooks@10.0.1": ("unknown", None),
    "pkg:npm/%40acme/hooks@latest": ("unknown", None),
    "pkg:pypi/acme.client@2.0rc1": ("open_source", "MIT"),
    "pkg:pypi/acme-client@1.5.0": ("proprietary", "UNLICENSED"),
    "pkg:pypi/acme-client@2.0.post1": ("unknown", None),
    "pkg:golang/acme.example/log@v1.9.3": ("open_source", "MIT"),
    "pkg:golang/acme.example/Log@v0.0.1": ("unknown", None),
    "pkg:gem/rails@7.0.4.rc1": ("open_source", "MIT"),
    "pkg:gem/rails@7.0.4.1": ("unknown", None),
    "pkg:composer/acme/http@1.9.0": ("open_source", "MIT"),
    "pkg:conda/numpy@1.10": ("open_source", "MIT"),
    "pkg:conda/numpy@2.0": ("unknown", None),
    "pkg:conda/any@3": ("open_source", "MIT"),
    "pkg:cargo/rails@7.0.4": None,
}


def answers(mirror):
    return {purl: (found := mirror.lookup(purl)) and (found.classification, found.license) for purl in ANSWERS}


def test_each_ecosystem_has_its_own_names_and_version_order(imported):
    assert answers(imported) == ANSWERS
    assert "read as AND" in imported.lookup("Acme.Grid@1.0.0").reasoning


def test_slices_in_any_order_and_twice_give_the_same_rows(imported, mirror):
    def tables(backend):
        with backend.database() as db:
            names = ("versions", "packages", "terms", "tallies")
            return [db.execute(f"SELECT * FROM license_db_{name} t ORDER BY t::text").fetchall() for name in names]

    slices = sorted(imported.judged(), key=lambda piece: piece.origin)
    for piece in slices + slices[::-1]:
        mirror.store([piece])
    assert tables(mirror.backend) == tables(imported.backend)
    assert answers(mirror) == ANSWERS


def test_later_rules_change_the_answer_and_earlier_ones_do_not_change_it_back(imported, mirror):
    spdx = bundled_list()
    licenses = tuple(
        one.model_copy(update={"osi_approved": False}) if one.id == "MIT" else one for one in spdx.licenses
    )
    stricter = Classifier(Rules(spdx.model_copy(update={"licenses": licenses})))
    for slices in (imported.judged(), imported.judged(stricter, (1, 1)), imported.judged()):
        mirror.store(slices)
    assert mirror.lookup("pkg:gem/rails@7.0.4").classification == "proprietary"
