import asyncio

import pytest

from licensestream.demo.releases import zipped
from licensestream.registries.releases.protocol import Unusable
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.ecosystems import MAVEN

PARENT = "/maven/org/acme/base/1/base-1.pom"


def test_a_version_exists_without_being_listed(server):
    for version in ("1.10", "1.2", "1.2-rc1"):
        server.releases.publish("maven", "org.acme:a", version, expression="MIT")
    assert [one.version for one in server.listing(MAVEN, "org.acme:a").versions] == ["1.2-rc1", "1.2", "1.10"]
    server.override("*/maven-metadata.xml", 404)
    assert server.listing(MAVEN, "org.acme/a") is None
    assert server.release(MAVEN, "org.acme/a", "1.2").statement.licenses[0].name == "MIT"
    assert server.release(MAVEN, "org.acme/a", "1.2.0") is None


def test_a_parent_is_fetched_once(server):
    server.releases.publish("maven", "org.acme:base", "1", expression="MIT", packaging="pom")
    for name in "abc":
        server.releases.publish("maven", f"org.acme:{name}", "1", parent="org.acme:base:1")

    async def three(registry):
        together = await asyncio.gather(*(registry.release(f"org.acme/{name}", "1") for name in "ab"))
        return [*together, await registry.release("org.acme/c", "1")]

    assert [one.statement.inherited_from for one in server.ask(MAVEN, three)] == 3 * ["org.acme:base:1"]
    assert server.paths().count(PARENT) == 1


def test_a_missing_parent_is_unread_but_a_failing_one_is_unavailable(server):
    server.releases.publish("maven", "org.acme:a", "1", parent="org.acme:base:1")
    assert "org.acme:base:1 is not in the repository" in server.release(MAVEN, "org.acme/a", "1").statement.unread
    for answer in (503, 403, b"<!DOCTYPE html><html>Sign in"):
        server.override(PARENT, answer)
        with pytest.raises(Unavailable, match=r"org\.acme:base:1"):
            server.release(MAVEN, "org.acme/a", "1")


def test_a_parents_coordinates_cannot_leave_the_repository(server):
    server.releases.publish("maven", "org.acme:a", "1", parent="org:..:..", packaging="pom")
    assert server.release(MAVEN, "org.acme/a", "1").statement.unread
    assert server.paths() == ["/maven/org/acme/a/1/a-1.pom", "/maven/org/acme/a/1/a-1.jar"]


@pytest.mark.parametrize("pom", [b"<project><licenses>", b" " * (2**21 + 1)], ids=["cut", "large"])
def test_a_damaged_pom_is_unusable(server, pom):
    server.override("*.pom", pom)
    with pytest.raises(Unusable, match=r"the POM of org\.acme:a:1"):
        server.release(MAVEN, "org.acme/a", "1")


@pytest.mark.parametrize("packaging", [None, "bundle", "aar"])
def test_the_archive_of_each_packaging_is_read(server, packaging):
    server.releases.publish("maven", "org.acme:a", "1", packaging=packaging, files={"META-INF/LICENSE": "Terms"})
    assert [one.location for one in server.release(MAVEN, "org.acme/a", "1").documents] == ["META-INF/LICENSE"]


@pytest.mark.parametrize(("packaging", "missing"), [("pom", []), ("jar", [("a-1.jar", "failed")])])
def test_only_a_pom_may_lack_its_jar(server, packaging, missing):
    server.releases.publish("maven", "org.acme:a", "1", packaging=packaging)
    server.override("*.jar", 404)
    assert [(one.location, one.state) for one in server.release(MAVEN, "org.acme/a", "1").missing] == missing


@pytest.mark.parametrize("version", ["1-SNAPSHOT", "1-20260102.030405-6"])
def test_a_snapshots_files_bear_the_time_of_its_build(server, version):
    folder, build = "/maven/g/a/1-SNAPSHOT", "<timestamp>20260102.030405</timestamp><buildNumber>6</buildNumber>"
    metadata = f"<metadata><versioning><snapshot>{build}</snapshot></versioning></metadata>"
    server.override(f"{folder}/maven-metadata.xml", metadata.encode())
    server.override(f"{folder}/a-1-20260102.030405-6.pom", b"<project/>")
    server.override(f"{folder}/a-1-20260102.030405-6.jar", zipped({"LICENSE": b"Terms"}))
    fetched = server.release(MAVEN, "g/a", version)
    assert (fetched.statement.version, fetched.documents[0].text) == (version, "Terms")


def test_after_a_relocation_the_new_jar_is_read(server):
    server.releases.publish("maven", "new:a", "1", files={"LICENSE": "Terms"})
    moved = "<distributionManagement><relocation><groupId>new</groupId></relocation></distributionManagement>"
    server.override("/maven/old/a/1/a-1.pom", f"<project>{moved}</project>".encode())
    fetched = server.release(MAVEN, "old/a", "1")
    assert (fetched.statement.name, fetched.documents[0].text) == ("old/a", "Terms")
