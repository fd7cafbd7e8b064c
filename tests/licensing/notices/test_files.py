import pytest

from licensestream.licensing.notices.files import kind_of, licence_section, picked
from licensestream.licensing.notices.standard import holds, standard_text
from tests.support.seed import MIT


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("LICENSE", "licence"),
        ("MIT.LICENSE", "licence"),
        ("META-INF/license.txt", "licence"),
        ("EULA_en.rtf", "licence"),
        ("NOTICE", "notice"),
        ("licenses/NOTICE.md", "notice"),
        ("COPYRIGHT", "notice"),
        ("ThirdPartyNotices.txt", "other"),
        ("THIRD-PARTY", "other"),
        ("LICENSE.zip-tools", "other"),
        ("dist/app.js.LICENSE.txt", "other"),
        ("vendor/zip/COPYING", "other"),
        ("LICENSES/Apache-2.0.txt", "other"),
        ("lib/net462/LicenseTerms.docx", "other"),
        ("lib/license.js", None),
        ("grid/licenses/__init__.py", None),
        ("docs/notice.html", None),
        ("LICENSE.png", None),
        ("licensed-users.txt", None),
        ("licenses/", None),
        ("README.md", None),
    ],
)
def test_which_files_are_given(path, kind):
    taken = picked([path])
    assert [kind_of(one, "grid", declared=False) for one in taken] == ([kind] if kind else [])


@pytest.mark.parametrize(
    "readme", ["# Grid\nFast.\n## License\n\nOurs\n## Thanks\nAll.", "Grid\n====\n\nLicence (MIT)\n---\nOurs\n"]
)
def test_the_licence_section_of_a_readme(readme):
    assert licence_section(readme) == "Ours"


def test_a_standard_text_has_the_given_holder_or_none():
    assert standard_text("MIT").startswith("MIT License\n\nPermission is hereby granted")
    assert "\n\nCopyright Acme\n\nPermission" in standard_text("mit", ["Copyright Acme"])
    assert '(the "Software"), to deal' in " ".join(standard_text("MIT").split())
    assert [standard_text(name) for name in ("Acme-1.0", "../mit")] == [None, None]


def test_a_copy_is_told_from_a_pointer():
    assert [holds(text, "MIT") for text in (MIT, MIT.upper().replace(" ", "\n * "), "It is under MIT.")] == [1, 1, 0]
    assert not holds(MIT, "ISC")
