"""A program written against a release keeps working: these are the names that its docs and examples offer."""

import importlib

import pytest

OFFERED = {
    "licensing.classifier": "Classifier Declaration Document Finding Statement Verdict REVISION",
    "producers.harvest": "Retry",
    "producers.license_db": "open_source",
    "producers.license_db_files": "Connector File",
    "producers.license_db_formats": "FORMATS Format",
    "producers.license_db_settings": "FORMATS PURL_TYPES",
    "producers.transactions": "Publisher",
    "queries.license_db_versions": "highest order spelling",
    "schema.changes": "Change",
    "schema.cursors": "CatalogCursor",
    "schema.imports": "Checkpoint PackageLicenses Slice SliceVerdict normal_name",
    "schema.leaves": "LeafEvent",
    "schema.rejects": "Reject",
    "schema.rules": "Override SpdxList",
    "schema.verdicts": "VerdictRecord",
    "streams.faust_fixes": "App",
}


@pytest.mark.parametrize("module", OFFERED)
def test_a_released_name_can_still_be_imported(module):
    imported = importlib.import_module(f"licensestream.{module}")
    assert [name for name in OFFERED[module].split() if not hasattr(imported, name)] == []


def test_they_take_the_same_arguments(tmp_path):
    from licensestream.licensing.classifier import Classifier
    from licensestream.producers.license_db import open_source
    from licensestream.queries.license_db_versions import highest, order, spelling
    from licensestream.schema.imports import normal_name

    (tmp_path / "v1").mkdir()
    assert open_source(str(tmp_path)).folders("") == ["v1"]
    assert normal_name("pypi", "Acme_Tool") == "acme-tool"
    assert (highest("npm", ["1.9.0", "1.10.0"]), spelling("pypi", "v1.0")) == ("1.10.0", "1")
    assert order("maven", "1.0-rc1") < order("maven", "1.0")
    assert Classifier.bundled().override_for("Acme.Grid", "1.0.0") is None
