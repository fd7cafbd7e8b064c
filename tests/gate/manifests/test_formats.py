import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.find import read_paths
from licensestream.gate.manifests.read import read_manifest
from licensestream.schema.errors import Refused
from tests.support.gate import project, write

LOCK = {
    "version": 2,
    "dependencies": {
        "net8.0": {
            "Acme.Grid": {"type": "Direct", "requested": "[2.0, )", "resolved": "2.0.0"},
            "Acme.Core": {"type": "CentralTransitive", "resolved": "1.5.0"},
            "my.library": {"type": "Project"},
        },
        "net8.0/win-x64": {"acme.grid": {"type": "Transitive", "resolved": "2.0"}},
    },
}
LIBRARIES = {
    "targets": {"net8.0": {"Acme.Grid/2.0.0": {}, "Acme.Core/1.5.0": {}, "Mine/1.0.0": {}}},
    "libraries": {
        "Acme.Grid/2.0.0": {"type": "package"},
        "Acme.Core/1.5.0": {"type": "package"},
        "Mine/1.0.0": {"type": "project"},
    },
}
LISTING = {
    "parameters": "--include-transitive",
    "projects": [
        {
            "frameworks": [
                {
                    "topLevelPackages": [{"id": "Acme.Grid", "requestedVersion": "2.*", "resolvedVersion": "2.0.0"}],
                    "transitivePackages": [{"id": "Acme.Core", "resolvedVersion": "1.5.0"}],
                }
            ]
        }
    ],
}
BOM = {
    "bomFormat": "CycloneDX",
    "metadata": {"component": {"name": "Mine", "purl": "pkg:nuget/Mine@1.0.0"}},
    "components": [
        {"purl": "pkg:nuget/Acme.Grid@2.0.0?x=y", "components": [{"purl": "pkg:nuget/Acme.Core", "version": "1.5"}]},
        {"type": "file", "name": "a.dll"},
    ],
}
SPDX = {
    "spdxVersion": "SPDX-2.3",
    "documentDescribes": ["SPDXRef-Root"],
    "packages": [
        {"SPDXID": "SPDXRef-Root", "name": "Mine"},
        {"externalRefs": [{"referenceLocator": "pkg:nuget/Acme.Grid@2.0.0"}]},
        {"externalRefs": [{"referenceLocator": "cpe:2.3:a"}, {"referenceLocator": "pkg:nuget/Acme.Core@1.5.0"}]},
    ],
}
SAMPLES = {
    "packages.lock.json": json.dumps(LOCK, indent=2),
    "project.assets.json": json.dumps(LIBRARIES, indent=2),
    "deps.json": json.dumps(LIBRARIES | {"runtimeTarget": {}}, indent=2),
    "dotnet-list": json.dumps(LISTING, indent=2),
    "cyclonedx-json": json.dumps(BOM, indent=2),
    "spdx-json": json.dumps(SPDX, indent=2),
    "packages.config": """<?xml version="1.0" encoding="utf-8"?>
        <packages><package id="Acme.Grid" version="2.0" /><package id="Acme.Core" version="1.5.0.0" /></packages>""",
    "cyclonedx-xml": """<bom xmlns="http://cyclonedx.org/schema/bom/1.6"><components>
        <component><purl>pkg:nuget/Acme.Grid@2.0.0</purl>
          <components><component><purl>pkg:nuget/Acme.Core@1.5.0</purl></component></components>
        </component></components></bom>""",
    "msbuild": """<Project><PropertyGroup><Core>1.5</Core></PropertyGroup><ItemGroup>
        <PackageReference Include="Acme.Grid"><Version>[2.0.0]</Version></PackageReference>
        <PackageReference Include="Acme.Core" Version="$(core).0" />
        <!-- <PackageReference Include="Old" Version="1.0" /> --></ItemGroup></Project>""",
}
BOTH = {"acme.grid@2.0.0", "acme.core@1.5.0"}


def found(*manifests):
    return {package.version_key.removeprefix("pkg:nuget/") for manifest in manifests for package in manifest.packages}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("form", SAMPLES)
def test_each_format_is_known_by_its_content_however_it_was_saved(form, encoding):
    manifest = read_manifest("upload", f"\n{SAMPLES[form]}".replace("\n", "\r\n").encode(encoding))
    assert (manifest.format, found(manifest), manifest.unresolved) == (form, BOTH, ())
    assert len(manifest.packages) == 2
    assert manifest.transitive == (form != "msbuild")


@pytest.mark.parametrize("version", ["2", 2.0])
def test_a_lock_file_is_known_whatever_type_its_version_has(version):
    assert found(read_manifest("lock", json.dumps(LOCK | {"version": version}).encode())) == BOTH


@pytest.mark.parametrize(
    ("version", "problem"),
    [("[1.0,2.0)", "a range"), ("1.*", "a range"), ("$(Nowhere)", "a variable"), ("", "no version"), ("new", "not a")],
)
def test_what_names_no_exact_version_is_reported(version, problem):
    manifest = read_manifest("a", project(f'<PackageReference Include="Acme.Grid" Version="{version}" />').encode())
    [entry] = manifest.unresolved
    assert (manifest.packages, entry.name, entry.requested) == ((), "Acme.Grid", version)
    assert problem in entry.problem


def test_every_conditional_version_counts():
    text = project(
        '<PackageReference Include="Acme.Grid" Version="$(V)" />',
        """<V>1.0</V><V Condition="'$(TargetFramework)' == 'net8.0'">2.0</V><V Condition="'$(V)' == ''">9.0</V>""",
    )
    assert found(read_manifest("a", text.encode())) == {"acme.grid@1.0.0", "acme.grid@2.0.0"}


def test_a_project_takes_versions_from_the_props_files_above_it(tmp_path):
    central = "".join(f'<PackageVersion Include="{name}" Version="$(V)" />' for name in ("Acme.Grid", "Acme.Core", "X"))
    references = '<PackageReference Include="acme.grid" /><PackageReference Include="Acme.Core" VersionOverride="1.5"/>'
    files = {"Directory.Build.props": project("", "<V>2.0</V>"), "directory.packages.props": project(central)}
    write(tmp_path, files | {"src/a/a.csproj": project(references)})
    assert found(*read_paths([tmp_path / "src/a/a.csproj"])) == BOTH


def test_an_upload_never_reads_the_disk(tmp_path):
    write(tmp_path, {"secret.props": project('<PackageReference Include="Secret" Version="1.0" />')})
    manifest = read_manifest(
        str(tmp_path / "a.csproj"), f'<Project><Import Project="{tmp_path}/secret.props"/></Project>'.encode()
    )
    assert manifest.packages == ()
    assert "only the project was given" in manifest.unresolved[0].problem


def test_a_folder_is_searched_and_a_restore_settles_its_projects_ranges(tmp_path):
    ranged = project('<PackageReference Include="Acme.Grid" Version="2.*" />')
    files = {"a/a.csproj": ranged, "a/obj/project.assets.json": SAMPLES["project.assets.json"], "b/b.csproj": ranged}
    noise = {"settings.json": '{"version": "1.0.0", "dependencies": {}}', "node_modules/x/bom.json": "{broken"}
    write(tmp_path, files | noise | {"out/report.json": SAMPLES["spdx-json"]})
    manifests = {manifest.path.removeprefix(f"{tmp_path}/"): manifest for manifest in read_paths([tmp_path])}
    assert set(manifests) == {*files, "out/report.json"}
    assert (manifests["a/a.csproj"].unresolved, manifests["a/a.csproj"].transitive) == ((), True)
    assert (len(manifests["b/b.csproj"].unresolved), manifests["b/b.csproj"].transitive) == (1, False)


def test_other_ecosystems_keep_their_purls_and_a_component_without_one_is_reported():
    components = [{"purl": "pkg:npm/%40acme/hooks@1.0.0"}, {"type": "library", "name": "Loose", "version": "3"}]
    manifest = read_manifest("bom", json.dumps(BOM | {"components": components}).encode())
    assert [(one.purl, one.name) for one in manifest.packages] == [("pkg:npm/%40acme/hooks@1.0.0", "@acme/hooks")]
    assert manifest.unresolved == (("Loose", "3", "it has no purl", None, False),)


def test_a_failed_restore_does_not_pass_for_a_complete_one():
    logs = [{"level": "Error", "message": "Unable to find package", "libraryId": "Acme.Gone"}]
    [entry] = read_manifest("assets", json.dumps(LIBRARIES | {"logs": logs}).encode()).unresolved
    assert entry.name == "Acme.Gone"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (SAMPLES["packages.lock.json"][:-9], "not valid JSON"),
        ("Build succeeded\n{}", "begins with 'Build succeeded'"),
        ('{"version": 1, "dependencies": {"a": {"X": {"resolved": "1"}, "X": {"resolved": "2"}}}}', "stands twice"),
        ('{"a":' * 5000, "nested more than 100"),
        ("<a>" * 5000, "nested more than 100"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><packages/>', "DOCTYPE"),
        (json.dumps(LISTING | {"parameters": "--outdated"}), "lists only some packages"),
        ('{"name": "web", "version": "1.0.0", "dependencies": {}}', "is not a manifest"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_with_its_cause(content, cause):
    with pytest.raises(Refused, match=cause):
        read_manifest("file", content.encode())


def test_a_missing_path_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(Refused, match="No such file"):
        read_paths([tmp_path / "absent.json"])
    with pytest.raises(Refused, match="holds no manifest"):
        read_paths([tmp_path])


@given(
    st.sampled_from(list(SAMPLES.values())),
    st.integers(0, 600),
    st.integers(0, 30),
    st.text('"<>{}[]:,/$(1a\0', max_size=5),
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(text, start, length, patch):
    try:
        manifest = read_manifest("file", (text[:start] + patch + text[start + length :]).encode())
    except Refused as error:
        assert str(error).isprintable()
    else:
        assert all(package.purl.startswith("pkg:") and "@" in package.purl for package in manifest.packages)
