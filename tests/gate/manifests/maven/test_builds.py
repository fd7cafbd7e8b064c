"""POMs, what Maven prints of them, and Gradle's files."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.read import read_manifest
from licensestream.gate.notes import file_notes
from licensestream.schema.errors import Refused
from tests.support.gate import scopes, surveyed, survives_damage


def dependency(name, version="", more=""):
    fields = f"<groupId>x</groupId><artifactId>{name}</artifactId>" + f"<version>{version}</version>" * bool(version)
    return f"<dependency>{fields}{more}</dependency>"


def pom(name, *dependencies, parent="top", more=""):
    inherited = (
        f"<parent><groupId>x</groupId><artifactId>{parent}</artifactId><version>${{revision}}</version></parent>"
    )
    own = f"{inherited if parent else ''}<artifactId>{name}</artifactId>"
    return f"<project><modelVersion/>{own}<dependencies>{''.join(dependencies)}</dependencies>{more}</project>"


def managing(*entries):
    return f"<dependencyManagement><dependencies>{''.join(entries)}</dependencies></dependencyManagement>"


TOP = (
    "<groupId>x</groupId><version>${revision}</version><name>A&nbsp;B</name>"
    "<properties><revision>9</revision><grid>1.${minor}</grid><minor>0</minor></properties>"
    "<modules><module>lib</module><module>web</module><module>bom/pom.xml</module></modules>"
    "<repositories><repository><url>https://user:secret@registry.example/maven</url></repository></repositories>"
)
BUILD = {
    "pom.xml": pom(
        "top",
        dependency("mock", "3.0", "<scope>test</scope>"),
        parent="",
        more=TOP + managing(dependency("grid", "${grid}")),
    ),
    "bom/pom.xml": pom("bom", more=managing(dependency("log", "1.5"))),
    "lib/pom.xml": pom("lib", dependency("grid"), more="<properties><minor>2</minor></properties>"),
    "web/pom.xml": pom(
        "web",
        dependency("lib", "${project.version}"),
        dependency("log"),
        more=managing(dependency("bom", "9", "<type>pom</type><scope>import</scope>")),
    ),
}
TREE = """[\x1b[1;34mINFO\x1b[m] Scanning for projects...
[INFO] ------------< x:lib >------------
[INFO] Building lib 9                     [1/2]
[INFO] --- dependency:3.6.0:tree (default-cli) @ lib ---
[INFO] x:lib:jar:9
[INFO] +- x:grid:jar:1.2:compile (version managed from 1.0)
[INFO] |  +- (x:core:jar:0.9:compile - omitted for conflict with 1.0)
[INFO] |  \\- x:native:jar:linux-x86_64:2.0:runtime (optional)
[INFO] \\- x:mock:jar:3.0:test
[INFO]    +- x:core:jar:1.0:compile
[INFO]    \\- x:spy:jar:1.0:test
[WARNING] x:noise:jar:1.0:compile
[INFO] ------------< x:web >------------
[INFO] x:web:war:9
[INFO] +- x:lib:jar:9:compile
[INFO] |  \\- x:grid:jar:1.2:compile
[INFO] +- x:log:jar:1.5:provided
[INFO] \\- x:mock:jar:3.0:test
[INFO] BUILD SUCCESS
"""
LIST = """
The following files have been resolved:
   x:grid:jar:1.2:compile -- module grid [auto]
   x:native:jar:linux:2.0:runtime:C:\\Users\\a\\native.jar
   x:tools:jar:1.8:system
   x:mock:jar:3.0:test
"""
LOCKFILE = """# This is a Gradle generated file for dependency locking.
x:grid:1.2=compileClasspath,runtimeClasspath,testRuntimeClasspath
x:mock:3.0=integrationTestRuntimeClasspath,annotationProcessor,checkstyle
x:odd:1.0=latestBundle
empty=spotbugs
"""
SCRIPT = """repositories { maven { url = uri("https://registry.example/maven") } }
dependencies {
    implementation("x:grid:1.0") // implementation("x:old:1.0")
    testImplementation group: 'x', name: 'mock', version: "$mock"
    implementation fileTree(dir: 'libs', include: ['*.jar'])
}
"""


def test_a_pom_has_its_parents_properties_imports_and_modules(repository):
    repository(BUILD | {"lib/target/classes/META-INF/maven/x/lib/pom.xml": pom("lib", dependency("copy"))})
    assert scopes() == scopes("pom.xml") == scopes("web") == "x/grid@1.2 x/log@1.5 -x/mock@3.0"
    manifests = Surveyor().survey([Path("web")]).manifests
    assert manifests[0].sources == ["https://registry.example/maven"]
    assert "no transitive packages" in file_notes(manifests)[0]


def test_every_profile_counts_and_what_a_pom_leaves_open_is_reported(repository):
    profile = f"<properties><v>2.0</v></properties><dependencies>{dependency('more', '[1.0]')}</dependencies>"
    entries = [
        dependency("grid", "${v}"),
        dependency("managed"),
        dependency("range", "[1,2)"),
        dependency("loop", "${a}"),
    ]
    entries.append(dependency("jar", "1.0", "<scope>system</scope>"))
    more = f"<properties><v>1.0</v><a>${{a}}${{a}}</a></properties><profiles><profile>{profile}</profile></profiles>"
    repository(
        {"pom.xml": pom("app", *entries, parent="remote", more=more + "<modules><module>gone</module></modules>")}
    )
    assert scopes() == "?gone/pom.xml ?x/jar ?x/loop ?x/managed ?x/range x/grid@1.0 x/grid@2.0 x/more@1.0"
    assert "not here: x:remote" in surveyed()["?x/managed"].dependency.problem


def test_a_tree_settles_its_poms_and_is_stale_when_they_change(repository):
    repository(BUILD | {"target/deps.log": TREE, "notes/dependencies.txt": "We like few of them."})
    expected = "x/core@1.0 x/grid@1.2 x/log@1.5 -x/mock@3.0 x/native@2.0 -x/spy@1.0"
    assert scopes() == scopes("pom.xml") == scopes("target/deps.log") == expected
    assert surveyed()["x/core@1.0"].path == ("lib/pom.xml", "x/grid 1.2", "x/core 1.0")
    repository({"bom/pom.xml": BUILD["bom/pom.xml"].replace("1.5", "2.0")})
    assert surveyed()["?target/deps.log"].dependency.problem.endswith("web/pom.xml asks for x/log 2.0")
    assert {"x/log@1.5", "x/log@2.0"} < set(surveyed())


def test_a_list_settles_the_pom_beside_it_and_a_relocated_artifact_is_not_stale(repository):
    repository(
        {"pom.xml": pom("app", dependency("grid"), dependency("moved", "2.0"), parent="remote"), "deps.txt": LIST}
    )
    assert scopes() == "?x/tools x/grid@1.2 -x/mock@3.0 x/moved@2.0 x/native@2.0"


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("[INFO] BUILD FAILURE", "failed"),
        ("", "ends before"),
        (
            "[WARNING] The POM for x:log:jar:1.5 is missing\nBUILD SUCCESS",
            "its POM",
        ),
    ],
)
def test_output_that_may_lack_packages_says_so(ending, cause):
    [entry] = read_manifest("upload", TREE.replace("[INFO] BUILD SUCCESS", ending).encode()).unresolved
    assert cause in entry.problem


@given(st.lists(st.integers(0, 4), min_size=1, max_size=8), st.sampled_from(["", "[INFO] ", "10:00:01 [INFO] "]))
def test_a_trees_indents_give_each_packages_path(steps, prefix):
    lines, chain, expected = ["x:app:jar:1"], [], {}
    for number, depth in enumerate(steps):
        chain = [*chain[:depth], f"x/p{number} 1.0"]
        lines.append(f"{'|  ' * (len(chain) - 1)}+- x:p{number}:jar:1.0:compile")
        expected[f"pkg:maven/x/p{number}@1.0"] = chain
    manifest = read_manifest("upload", "".join(f"{prefix}{line}\r\n" for line in lines).encode())
    assert {key: use.chain for key, use in manifest.uses.items()} == expected


def test_a_gradle_script_is_unresolved_until_it_is_locked(repository):
    repository(
        {"app/build.gradle": SCRIPT, "app/src/A.java": "", "settings.gradle": "", "gradle/libs.versions.toml": ""}
    )
    assert scopes() == "?app/build.gradle -?x/mock x/grid@1.0"
    repository({"app/gradle.lockfile": LOCKFILE, "buildscript-gradle.lockfile": "x:plugin:1.0=classpath"})
    repository({"build.gradle": "buildscript { dependencies { classpath 'x:plugin:1.0' } }"})
    assert scopes() == "x/grid@1.2 -x/mock@3.0 x/odd@1.0 -x/plugin@1.0"
    assert surveyed()["x/grid@1.2"].found[0].manifest.sources == ("https://registry.example/maven",)
    assert not Surveyor().survey([Path()]).unread
    repository({"app/build.gradle": SCRIPT.replace("grid:1.0", "grid:2.0"), "app/libs/a.jar": ""})
    assert {"?app/gradle.lockfile", "?libs", "x/grid@2.0"} < set(surveyed())


def test_a_lock_file_of_plugins_does_not_stand_for_the_projects(repository):
    repository({"build.gradle": SCRIPT, "buildscript-gradle.lockfile": "x:plugin:1.0=classpath"})
    assert "?build.gradle" in surveyed()
    repository({"gradle/dependency-locks/runtimeClasspath.lockfile": "x:grid:1.2"})
    repository({"gradle/dependency-locks/testRuntimeClasspath.lockfile": "x:mock:3.0"})
    assert scopes() == "x/grid@1.2 -x/mock@3.0 -x/plugin@1.0"


def test_a_gradle_lock_file_without_the_runtime_classpath_is_not_whole_and_a_broken_one_is_refused():
    assert not read_manifest("gradle.lockfile", b"x:grid:1.0=compileClasspath").transitive
    with pytest.raises(Refused, match="line 6"):
        read_manifest("gradle.lockfile", f"{LOCKFILE}=======".encode())


FILES = [
    ("tree", TREE),
    ("list", LIST),
    ("gradle.lockfile", LOCKFILE),
    ("build.gradle", SCRIPT),
    ("a", BUILD["pom.xml"]),
]


@given(st.sampled_from(FILES), st.integers(0), st.integers(0, 20), st.text(' \n:"(+-<${1a', max_size=4))
def test_a_damaged_file_is_read_or_refused(file, start, length, patch):
    assert survives_damage(*file, start, length, patch)
