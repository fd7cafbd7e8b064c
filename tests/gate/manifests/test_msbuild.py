"""Whatever a project can bring in is found, or reported."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.msbuild.conditions import holds
from licensestream.gate.manifests.msbuild.expressions import pieces
from licensestream.gate.manifests.msbuild.functions import Functions
from licensestream.gate.manifests.msbuild.properties import Properties
from licensestream.schema.errors import Refused
from tests.support.gate import project, reference, surveyed

CHARTS = project(reference("Charts@1.0"))
APP = "src/App/App.csproj"


def importing(path, condition="", properties=""):
    return project("", properties, f'<Import Project="{path}" Condition="{condition}" />')


@pytest.mark.parametrize(
    "path",
    [
        r"..\..\ENG\shared.PROPS",
        "../../eng/*.props",
        "../../**/Shar?d.props",
        "absent/*.props;../../eng/Shared.props",
        "$(MSBuildProjectDirectory)/../../eng/Shared.props",
        "$(SolutionDir)eng/Shared.props",
        "$([MSBuild]::GetPathOfFileAbove('eng/Shared.props'))",
        "$([MSBuild]::GetDirectoryNameOfFileAbove($(MSBuildThisFileDirectory), ROOT.marker))/eng/Shared.props",
        "$([msbuild]::NormalizePath('$(MSBuildThisFileDirectory)', '..', '..', 'eng', 'Shared.props'))",
        r"$([MSBuild]::NormalizeDirectory(`..\..`))eng\Shared.props",
        "$([System.IO.Path]::GetFullPath($([System.IO.Path]::Combine('..', '..', 'eng'))))/Shared.props",
        "$([System.IO.Directory]::GetParent($(MSBuildProjectDirectory)).Parent.FullName)/eng/Shared.props",
        "../../eng/$(MSBuildProjectName.Replace('App', 'Shared')).props",
    ],
)
def test_an_import_is_followed_however_it_is_written(repository, path):
    repository({APP: importing(path), "eng/Shared.props": CHARTS, "root.marker": "", "All.slnx": "<Solution/>"})
    assert set(surveyed(APP)) == {"Charts@1.0.0"}


def test_the_file_above_is_sought_from_where_the_call_says(repository):
    chain = '<Import Project="$([MSBuild]::GetPathOfFileAbove(Directory.Build.props, $(MSBuildThisFileDirectory)..))"/>'
    own = '<Import Project="$([MSBuild]::GetPathOfFileAbove(Shared.props))"/>'
    repository({APP: project(), "src/Directory.Build.props": project(more=chain + own), "src/Shared.props": CHARTS})
    repository({"Directory.Build.props": project(reference("Root@1.0")), "Shared.props": project(reference("Far@1"))})
    assert set(surveyed(APP)) == {"Charts@1.0.0", "Root@1.0.0"}


@pytest.mark.parametrize(
    ("path", "condition", "cause"),
    [
        ("eng/Shared.props", "", "no such file"),
        ("eng/Shared.props", "'$(Configuration)' == 'Release'", "no such file"),
        ("packages/web/build/Shared.props", "", "no such file"),
        ("$([MSBuild]::GetPathOfFileAbove(Nowhere.props))", "", "no such file"),
        ("$(Elsewhere)/Shared.props", "Exists('$(Elsewhere)')", "no known value"),
        ("$([System.Environment]::GetEnvironmentVariable('X'))", "", "no known value"),
        ("Local.props", "Exists('Local.props')", None),
        ("eng/*.props", "", None),
        (r"$(MSBuildExtensionsPath32)\Xamarin\X.targets", "", None),
        (r"..\packages\Acme.Gen.1.2.0\build\Acme.Gen.props", "", None),
    ],
)
def test_an_import_that_is_not_read_is_reported_unless_it_can_add_nothing(repository, path, condition, cause):
    repository({APP: importing(path, condition)})
    assert [cause in entry.dependency.problem for entry in surveyed().values()] == [True] * bool(cause)


@pytest.mark.parametrize(
    "name",
    [
        "CustomAfterMicrosoftCommonTargets",
        "DirectoryBuildTargetsPath",
        "CustomBeforeDirectoryBuildTargets",
        "AfterMicrosoftNETSdkTargets",
        "CustomAfterMicrosoftCSharpTargets",
    ],
)
def test_a_file_that_a_property_names_is_imported(repository, name):
    repository(
        {APP: project("", f"<{name}>$(MSBuildThisFileDirectory)x.targets</{name}>"), "src/App/x.targets": CHARTS}
    )
    assert set(surveyed()) == {"Charts@1.0.0"}


def test_central_versions_come_from_the_file_in_force(repository):
    def central(version):
        return project(reference(f"Grid@{version}", kind="PackageVersion"))

    moved = "<DirectoryPackagesPropsPath>$(MSBuildThisFileDirectory)V.props</DirectoryPackagesPropsPath>"
    update = '<PackageVersion Update="grid" Version="3.0" Condition="$(Next)" />'
    repository({APP: project(reference("Grid")), "Directory.Packages.props": central(1)})
    assert set(surveyed(APP)) == {"Grid@1.0.0"}
    repository({"src/Directory.Build.props": project("", moved), "src/V.props": central(2)})
    assert set(surveyed(APP)) == set(surveyed()) == {"Grid@2.0.0"}
    repository({"Directory.Build.targets": project(update)})
    assert set(surveyed(APP)) == {"Grid@2.0.0", "Grid@3.0.0"}


def test_the_older_central_sdk_gives_versions_and_global_references(repository):
    listed = '<PackageReference Update="Grid" Version="2.0" />' + reference("Lint@1.0", kind="GlobalPackageReference")
    sdk = '<Sdk Name="Microsoft.Build.CentralPackageVersions" Version="2.1.3" />'
    repository({APP: project(reference("Grid")), "Directory.Build.targets": project(more=sdk)})
    repository({"Packages.props": project(listed)})
    assert set(surveyed()) == {"Grid@2.0.0", "Lint@1.0.0", "Microsoft.Build.CentralPackageVersions@2.1.3"}


def test_every_way_to_name_an_sdk_package_counts(repository):
    more = '<Sdk Name="C" Version="3.0"/><Import Project="Sdk.props" Sdk="D"/><Import Project="Sdk.props" Sdk="E/5.0"/>'
    listed = '{ // Ours.\n "msbuild-sdks": {"b": "2.0", "D": "4.0", "Unused": "1.0",}}'
    repository({APP: project(more=more, sdk="Microsoft.NET.Sdk.Web; A/1.0;B;Lost"), "global.json": listed})
    assert set(surveyed()) == {"A@1.0.0", "B@2.0.0", "C@3.0.0", "D@4.0.0", "E@5.0.0", "?Lost"}


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (reference("A;B@1.0") + '<PackageReference Remove="a" />', "B@1.0.0"),
        (reference("A@1.0") + '<PackageReference Remove="A" Condition="$(X)" />', "A@1.0.0"),
        (reference("A.B@1.0") + '<PackageReference Update="A.*" Version="2.0" />', "A.B@2.0.0"),
        (reference("A@1.0") + '<PackageReference Update="@(PackageReference)" Version="2.0" />', "A@2.0.0"),
        (reference("A@1.0") + '<PackageReference Update="$(Which)" Version="2.0" />', "A@1.0.0 A@2.0.0"),
        (reference("A@1.0") + '<PackageReference Remove="$(Which)" />', "A@1.0.0"),
        (reference("A;B@1.0", 'Exclude="b"') + reference("Microsoft.AspNetCore.App"), "A@1.0.0"),
        (reference("$(Wanted)@1.0"), "?$(Wanted)"),
        (reference("A@[1.0];[2.0]", kind="PackageDownload"), "A@1.0.0 A@2.0.0"),
        (r'<Reference Include="x"><HintPath>..\packages\A.B2.1.2.0\lib\x.dll</HintPath></Reference>', "A.B2@1.2.0"),
        (reference("A@1.0", "Condition=\"$(MSBuildProjectName.EndsWith('.Tests'))\""), ""),
        (reference("A@1.0", "Condition=\"'$(MSBuildProjectName)' == 'Other' or '$(Off)' == 'true'\""), "A@1.0.0"),
        (reference("A@1.0", "Condition=\"Exists('generated.txt')\""), "A@1.0.0"),
    ],
)
def test_only_what_no_build_can_change_takes_a_reference_away(repository, items, expected):
    repository({APP: project(items, "<Off>false</Off>")})
    assert set(surveyed()) == set(expected.split())


def test_an_sdk_that_is_imported_in_parts_takes_effect_at_each(repository):
    props, targets = (f'<Import Project="Sdk.{part}" Sdk="Microsoft.NET.Sdk"/>' for part in ("props", "targets"))
    after = f"{props}{targets}<ItemGroup>{reference('Grid@2.0')}</ItemGroup>"
    repository({APP: project("", "<DirectoryBuildPropsPath>../x.props</DirectoryBuildPropsPath>", after)})
    repository(
        {"src/x.props": CHARTS, "Directory.Build.targets": project('<PackageReference Update="Grid" Version="1"/>')}
    )
    assert set(surveyed()) == {"Charts@1.0.0", "Grid@2.0.0"}


def test_a_response_file_and_an_unknown_config_count(repository):
    properties = "<V>1.0</V><RestoreConfigFile>$(Where)/n.config</RestoreConfigFile>"
    repository({APP: project(reference("Grid@$(V)"), properties), "Directory.Build.rsp": "--property:V=2.0"})
    assert set(surveyed()) == {"Grid@1.0.0", "Grid@2.0.0", "?$(Where)/n.config"}


def test_a_file_imported_for_tests_and_then_for_all_ships(repository):
    twice = """<Import Project="x.props" Condition="'$(IsTestProject)'=='true'"/><Import Project="x.props"/>"""
    repository({"a.fsproj": project(more=twice), "x.props": CHARTS})
    repository({"Directory.Build.targets": project('<PackageReference Update="FSharp.Core" Version="9.0"/>')})
    assert {name: one.scope for name, one in surveyed().items()} == dict.fromkeys(
        ["Charts@1.0.0", "FSharp.Core@9.0.0"], "runtime"
    )


def test_a_programs_included_files_and_its_made_up_project_count(repository):
    only = "Condition=\"'$(MSBuildProjectExtension)' == '.csproj'\""
    repository({"run.cs": "#:include lib/*.cs", "lib/a.cs": "#:package A@1.0", "lib/b.cs": "class B {}"})
    repository({"Directory.Build.props": project(reference("Shared@1.0", only))})
    assert set(surveyed("run.cs")) == {"A@1.0.0", "Shared@1.0.0"}


def test_many_groups_keep_their_order_and_too_many_alike_are_refused(repository):
    groups = "".join(f'<ItemGroup Condition="$(On{n})">{reference(f"P{n}@1.0")}</ItemGroup>' for n in range(20))
    after = f'<ItemGroup><PackageReference Remove="P1*"/>{reference("P12@2.0")}</ItemGroup>'
    repository({APP: project(more=groups + after)})
    assert set(surveyed()) == {f"P{n}@1.0.0" for n in range(10) if n != 1} | {"P12@2.0.0"}
    repository({APP: project(reference("A@1.0") * 201)})
    with pytest.raises(Refused, match="more than 200 items"):
        surveyed()


SLN = """
Microsoft Visual Studio Solution File, Format Version 12.00
Project("{2150E333-8FDC-42A3-9474-1A3956D46DE8}") = "src", "src", "{1}"
Project("{9A19103F-16F7-4668-BE54-9A1E7A4F7556}") = "App", "..\\SRC\\App\\App.csproj", "{2}"
Project("{9A19103F-16F7-4668-BE54-9A1E7A4F7556}") = "Gone", "Gone.csproj", "{3}"
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("All.sln", SLN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("All.slnx", f'<Solution><Folder><Project Path="../{APP}"/></Folder><Project Path="Gone.csproj"/></Solution>'),
        ("All.slnf", {"solution": {"path": "All.sln", "projects": [f"../{APP}", "Gone.csproj"]}}),
        ("dirs.proj", project('<ProjectReference Include="../src/**/App.*proj;Gone.csproj"/>')),
    ],
)
def test_a_solution_leads_to_its_projects_and_theirs_wherever_they_lie(repository, name, content):
    repository({f"build/{name}": content, APP: project(r'<ProjectReference Include="..\Lib\Lib.vbproj"/>')})
    repository({"src/Lib/Lib.vbproj": project('<ProjectReference Include="../App/App.csproj"/>'), "x.csproj": CHARTS})
    repository({"src/Lib/packages.config": '<packages><package id="Old" version="1.0"/></packages>'})
    assert set(surveyed(f"build/{name}")) == {"Old@1.0.0", "?Gone.csproj"}


def test_a_single_file_program_is_a_project(repository):
    head = (
        "#!/usr/bin/env dotnet\n/* Ours.\n */\n#:sdk Web.Sdk@2.0\n#:property V=3.0\n#:package A@$(V)\n#:package Grid\n"
    )
    repository({"run.cs": f'{head}#:project ../Lib\n\nWrite("""\n#:package Quoted@1.0\n""");'.encode("utf-16")})
    repository({"Directory.Packages.props": project(reference("Grid@1.0", kind="PackageVersion"))})
    repository({"../Lib/Lib.fsproj": CHARTS, "Plain.cs": "// #:package No@1.0\nclass A {}"})
    assert set(surveyed()) == {"Web.Sdk@2.0.0", "A@3.0.0", "Grid@1.0.0", "Charts@1.0.0"}


_TRUTHS = st.recursive(
    st.sampled_from([("'a' == 'A'", True), ("'a' != 'a'", False), ("false", False), ("'$(X)' == 'a'", None)]),
    lambda parts: (
        parts.map(lambda one: (f"!({one[0]})", None if one[1] is None else not one[1]))
        | st.tuples(parts, st.sampled_from(["And", "OR"]), parts).map(lambda three: _joined(*three))
    ),
    max_leaves=8,
)


def _joined(left, word, right):
    choices = [(a, b) for a in _either(left[1]) for b in _either(right[1])]
    outcomes = {(a and b) if word == "And" else (a or b) for a, b in choices}
    return f"({left[0]}) {word} ({right[0]})", outcomes.pop() if len(outcomes) == 1 else None


def _either(truth):
    return (True, False) if truth is None else (truth,)


@given(_TRUTHS)
def test_a_condition_is_decided_only_where_every_build_agrees(case):
    assert holds(case[0], lambda text: None if "$(" in text else text, lambda _: False) is case[1]


@given(
    st.lists(st.sampled_from(["$(", ")", "(", "'", "A", ".Trim", "[MSBuild]::", "ValueOrDefault", ",", " and ", "\0"]))
)
def test_any_expression_is_cut_without_loss_and_evaluated_without_a_crash(parts):
    text = "".join(parts)
    assert "".join(one if isinstance(one, str) else one.source for one in pieces(text)) == text
    assert Properties(Functions(None, Path())).expand(text, {"a": ["x", "y"]})
    assert holds(text, lambda _: None, lambda _: False) is None
