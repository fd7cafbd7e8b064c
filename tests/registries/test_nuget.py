"""Asking a NuGet server for one package."""

import asyncio

import pytest

from licensestream.registries.nuget.registry import open_nuget
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.schema.errors import Unavailable
from tests.support.config import config
from tests.support.nuget import with_six_versions


@pytest.fixture
def nuget():
    with with_six_versions() as server:
        yield server


def ask(nuget, question):
    async def answer():
        async with open_nuget(config(nuget.environ()).get(NuGetSettings), patience=0.2) as registry:
            return await question(registry)

    return asyncio.run(answer())


def test_versions_come_in_order_with_unlisted_ones(nuget):
    nuget.push("Acme.A", "10.0-Beta", expression="MIT")
    nuget.unlist("Acme.A", "2.0.0")
    assert ask(nuget, lambda r: r.versions("ACME.a")) == [*(f"{n}.0.0" for n in range(1, 7)), "10.0.0-Beta"]
    assert ask(nuget, lambda r: r.versions("Acme.None")) == []


def test_a_release_comes_with_its_documents(nuget):
    release = ask(nuget, lambda r: r.release("acme.a", "3.0"))
    assert (release.declaration.id, [one.text for one in release.documents]) == ("Acme.A", ["Terms 3"])


@pytest.mark.parametrize(("name", "version"), [("Acme.A", "2.5.0"), ("Acme.A", "latest"), ("Acme.None", "1.0.0")])
def test_what_does_not_exist_has_no_release(nuget, name, version):
    assert ask(nuget, lambda r: r.release(name, version)) is None


@pytest.mark.parametrize(("pattern", "answer"), [("registration", 503), ("leaf", 503), ("leaf", b"<html>")])
def test_a_failing_server_is_never_taken_for_an_absent_release(nuget, pattern, answer):
    nuget.override(pattern, answer)
    with pytest.raises(Unavailable):
        ask(nuget, lambda r: r.release("Acme.A", "1.0.0"))


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("0.1.0", ["1.0.0"]),
        ("2.0.0", ["1.0.0", "3.0.0"]),
        ("2.5.0", ["2.0.0", "3.0.0"]),
        ("3.0.0", ["2.0.0", "4.0.0"]),
        ("5.0.0-beta", ["4.0.0", "5.0.0"]),
        ("9.0.0", ["6.0.0"]),
    ],
)
def test_neighbours_are_found_across_pages_without_reading_all(nuget, version, expected):
    found = ask(nuget, lambda registry: registry.registration("Acme.A").neighbours(version))
    assert [one.version for one in found] == expected
    assert len(nuget.requested("/v3/registration/*/page/*")) <= 2
