import pytest

from licensestream.licensing.statements.files import licence_files, may_be_licence
from licensestream.schema.releases import Statement


@pytest.mark.parametrize(
    ("ecosystem", "fields", "declared", "found", "others"),
    [
        ("npm", {}, "", "LICENCE.md LICENSE-EE MIT.LICENSE", "NOTICE lib/LICENSE LICENSE.zip license-pro.js LICENSE/"),
        ("npm", {"expression": "SEE LICENSE IN ./docs/Terms.md"}, "docs/terms.md", "LICENSE", "terms.md"),
        ("npm", {"expression": "See the LICENSE file"}, "LICENSE.txt", "COPYING", "README.md"),
        (
            "pypi",
            {"files": ["LICENSE", "NOTICE", "AUTHORS", "TERMS.txt", "vendor/zip/LICENSE", "LICENSE_zip"]},
            "licenses/LICENSE licenses/TERMS.txt",
            "",
            "licenses/NOTICE licenses/AUTHORS licenses/vendor/zip/LICENSE licenses/LICENSE_zip METADATA",
        ),
        ("pypi", {"files": ["legal/ACME.txt", "CODE_OF_CONDUCT.md"]}, "ACME.txt", "", "CODE_OF_CONDUCT.md"),
        (
            "maven",
            {},
            "",
            "LICENSE-grid.txt META-INF/LICENSE",
            "META-INF/LICENSE-notice.md META-INF/zip-LICENSE a/LICENSE",
        ),
    ],
)
def test_which_files_are_read(ecosystem, fields, declared, found, others):
    statement = Statement(ecosystem=ecosystem, name="acme-grid", version="1", **fields)
    paths = f"{others} {found} {declared}".split()
    expected = [(path, "declared_file") for path in declared.split()] + [(p, "package_file") for p in found.split()]
    assert licence_files(statement, paths) == expected
    assert {path for path in paths if may_be_licence(statement, path)} == {path for path, _ in expected}
