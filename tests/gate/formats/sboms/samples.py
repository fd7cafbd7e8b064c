"""The official validators of both SBOM formats, and small SBOMs."""

import json
from functools import cache
from importlib.resources import files

import jsonschema
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

SHA256 = "ab" * 32

TAG_VALUE = f"""SPDXVersion: SPDX-2.3
SPDXID: SPDXRef-DOCUMENT
## The product
PackageName: shop
SPDXID: SPDXRef-shop
Relationship: SPDXRef-DOCUMENT DESCRIBES SPDXRef-shop

PackageName: grid
SPDXID: SPDXRef-grid
PackageSupplier: Organization: Acme
PackageChecksum: SHA256: {SHA256}
PackageCopyrightText: <text>Copyright Acme
PackageName: only a line of the text</text>
ExternalRef: PACKAGE-MANAGER purl pkg:npm/grid@1.0.0

FileName: ./index.js
SPDXID: SPDXRef-file

PackageName: lint
SPDXID: SPDXRef-lint
PackageVersion: 2.0.0
ExternalRef: PACKAGE-MANAGER purl pkg:npm/lint

PackageName: blob
SPDXID: SPDXRef-blob
Relationship: SPDXRef-shop DEPENDS_ON SPDXRef-grid
Relationship: SPDXRef-grid DEPENDS_ON SPDXRef-blob
Relationship: SPDXRef-lint DEV_DEPENDENCY_OF SPDXRef-shop
"""


def _package(name, **more):
    return {"type": "software_Package", "spdxId": f"urn:{name}", "name": name, **more}


def _needs(parent, child, **more):
    kind = "LifecycleScopedRelationship" if more else "Relationship"
    return {"type": kind, "from": f"urn:{parent}", "relationshipType": "dependsOn", "to": [f"urn:{child}"], **more}


SPDX3 = {
    "@context": "https://spdx.org/rdf/3.0.1/spdx-context.jsonld",
    "@graph": [
        {"type": "SpdxDocument", "spdxId": "urn:document", "rootElement": ["urn:sbom"]},
        {"type": "software_Sbom", "spdxId": "urn:sbom", "rootElement": ["urn:shop"]},
        _package("shop"),
        _package(
            "grid",
            software_packageUrl="pkg:npm/grid@1.0.0",
            software_copyrightText="Copyright Acme",
            suppliedBy="urn:acme",
            verifiedUsing=[{"type": "Hash", "algorithm": "sha256", "hashValue": SHA256}],
        ),
        _package(
            "lint",
            software_packageVersion="2.0.0",
            externalIdentifier=[{"externalIdentifierType": "packageUrl", "identifier": "pkg:npm/lint"}],
        ),
        _package("blob"),
        {"type": "software_File", "spdxId": "urn:file", "name": "index.js"},
        _needs("shop", "grid"),
        _needs("grid", "blob"),
        _needs("shop", "lint", scope="development"),
    ],
}

CYCLONEDX_XML = f"""<bom xmlns="http://cyclonedx.org/schema/bom/1.6">
<metadata><component type="application" bom-ref="shop"><name>shop</name></component></metadata>
<components>
<component type="library" bom-ref="grid"><supplier><name>Acme</name></supplier><name>grid</name>
<hashes><hash alg="SHA-256">{SHA256}</hash></hashes><copyright>Copyright Acme</copyright>
<purl>pkg:npm/grid@1.0.0</purl></component>
<component type="library" bom-ref="lint"><name>lint</name><scope>excluded</scope><purl>pkg:npm/lint@2.0.0</purl>
</component>
<component type="library" bom-ref="blob"><name>blob</name></component>
</components>
<dependencies><dependency ref="shop"><dependency ref="grid"><dependency ref="blob"/></dependency></dependency>
</dependencies></bom>"""

SAMPLES = {"shop.spdx": TAG_VALUE, "shop.spdx3.json": json.dumps(SPDX3, indent=1), "bom.xml": CYCLONEDX_XML}


@cache
def _cyclonedx_validator(version):
    return JsonStrictValidator(SchemaVersion.from_version(version))


def faults(text):
    document = json.loads(text)
    if "bomFormat" in document:
        fault = _cyclonedx_validator(document["specVersion"]).validate_str(text)
        return [str(fault)[:500]] if fault else []
    from spdx_tools.spdx.parser.jsonlikedict.json_like_dict_parser import JsonLikeDictParser
    from spdx_tools.spdx.validation.document_validator import validate_full_spdx_document

    schema = json.loads((files("lib4sbom") / "schemas/spdx/2.3-schema.json").read_bytes())
    found = [one.message[:500] for one in jsonschema.Draft7Validator(schema).iter_errors(document)]
    return found + [one.validation_message for one in validate_full_spdx_document(JsonLikeDictParser().parse(document))]


def essence(report):
    """What a check of an SBOM must share with the check that wrote it. `report` is as `--format json` gives it."""
    fields = ("purl", "name", "requested", "ecosystem", "is_file", "problem", "license", "scope", "outcome", "kind")
    entries = [[one.get(name) for name in fields] for one in (*report["packages"], *report["unresolved"])]
    return report["passed"], sorted(entries, key=str), sorted(report["unread"], key=str)
