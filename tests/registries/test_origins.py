import pytest

from licensestream.registries import origins
from licensestream.registries.maven.poms import Coordinates, Pom, described

HOME = "https://acme.example/grid"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("git+https://user:secret@acme.example/grid", HOME),
        ("git+ssh://git@acme.example/grid", HOME),
        ("scm:git:git@acme.example:grid", HOME),
        ("git://acme.example/grid", HOME),
        ("javascript:alert(1)", None),
        ("https://acme.example/a b", None),
        ("https://[", None),
        (["https://acme.example"], None),
    ],
)
def test_only_a_web_address_is_kept(given, expected):
    assert origins.web_address(given) == expected


def test_each_ecosystem_names_its_origin_without_anyones_address():
    npm = {
        "homepage": HOME,
        "repository": "gitlab:acme/grid",
        "author": "Ada Oak <ada@acme.example> (https://a.example)",
    }
    assert origins.of_npm(npm) == (HOME, "https://gitlab.com/acme/grid", None, ("Ada Oak",))
    metadata = (
        f'Name: a\nAuthor-email: "Ada Oak" <ada@acme.example>\nProject-URL: Source Code, {HOME}\nHome-page: UNKNOWN'
    )
    assert origins.of_pypi(metadata.encode()) == (None, HOME, None, ("Ada Oak",))
    nuspec = f'<package><metadata><copyright>© Acme</copyright><repository url="{HOME}"/></metadata></package>'
    assert origins.of_nuget(nuspec.encode()) == (None, HOME, "© Acme", ())


def test_a_pom_inherits_its_origin():
    parent = "<parent><groupId>g</groupId><artifactId>base</artifactId><version>1</version></parent>"
    poms = {
        "grid": f"<project>{parent}<licenses><license><name>MIT</name></license></licenses></project>",
        "base": "<project><url>https://acme.example/${project.artifactId}</url><scm><url>${x}</url></scm></project>",
    }
    found = described(Coordinates("g", "grid", "1"), lambda at: Pom.parse(poms[at.artifact].encode()), with_origin=True)
    assert found.about == (HOME, None, None, ())
