"""Which documents are fetched for a leaf, and how they are got out of the flat container."""

import asyncio
import json
import random

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.paths import find_path, is_root_licence, normalise_path
from licensestream.registries.http import archives
from licensestream.registries.http.client import Http
from licensestream.registries.nuget.documents import MAX_FILE_BYTES, MAX_ROOT_FILES, DocumentFetcher
from licensestream.registries.nuget.registry import open_nuget
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.schema.leaves import Leaf
from tests.support.config import config

FILLER = {"lib/net8.0/Acme.dll": random.Random(0).randbytes(2 * 2**20)}


def harvest(nuget, event):
    async def fetch():
        async with open_nuget(config(nuget.environ()).get(NuGetSettings), patience=1) as registry:
            return await registry.with_documents(*await registry.leaf(nuget.documents.leaf_url(event)), patient=False)

    return asyncio.run(fetch())


def found(event):
    return [(document.origin, document.location, document.content) for document in event.documents]


@pytest.mark.parametrize(
    "declaration",
    [
        {"expression": "MIT", "files": {"LICENSE": "Terms"}},
        {"url": "https://opensource.org/licenses/MIT", "files": {"LICENSE": "Terms"}},
        {"files": {"docs/LICENSE": "Terms", "THIRD-PARTY-LICENSES.txt": "Terms", "zlib-license.txt": "Terms"}},
    ],
)
def test_nothing_is_fetched_that_cannot_change_the_verdict(nuget, declaration):
    event = harvest(nuget, nuget.push("Acme.A", "1.0.0", **declaration))
    assert not (event.documents or event.missing or nuget.requested("/v3/flat/*"))


def test_a_declared_file_comes_byte_for_byte_from_the_licence_address(nuget):
    content = "Términos".encode("utf-16")
    event = harvest(nuget, nuget.push("Acme.A", "1.0.0-Beta+7", file=content))
    assert found(event) == [("declared_file", "LICENSE.txt", content)]
    assert not nuget.requested("nupkg")


@pytest.mark.parametrize("declared", ["docs\\My License.MD", "./DOCS/my%20license.md"])
def test_without_that_address_it_is_read_from_the_archive_by_ranges(nuget, declared):
    nuget.override("license", 404)
    files = FILLER | {"docs/My%20License.md": "Terms"}
    event = harvest(nuget, nuget.push("Acme.A", "1.0.0", files=files, licenseFile=declared))
    assert found(event) == [("declared_file", declared, b"Terms")]
    assert sum(request.size for request in nuget.requested("nupkg")) < 200_000


@pytest.mark.parametrize("answer", ["whole", 400])
def test_a_server_without_ranges_gets_a_capped_download(nuget, monkeypatch, answer):
    pushed = nuget.push("Acme.A", "1.0.0", files=FILLER | {"LICENSE": "Terms"})
    nuget.override(
        "nupkg", lambda r: 400 if answer == 400 and "Range" in r.headers else web.Response(body=pushed.archive)
    )
    assert found(harvest(nuget, pushed)) == [("package_file", "LICENSE", b"Terms")]
    monkeypatch.setattr(archives, "MAX_DOWNLOAD_BYTES", 2**20)
    [miss] = harvest(nuget, pushed).missing
    assert miss.state == "over_limit" and "1 MiB" in miss.detail


def test_an_old_leaf_without_a_list_has_its_archive_opened(nuget):
    pushed = nuget.push("Acme.A", "1.0.0", files={"EULA.rtf": "One", "license.txt": "Two"}, packageEntries=None)
    assert [location for _, location, _ in found(harvest(nuget, pushed))] == ["EULA.rtf", "license.txt"]


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"LICENSE": b" " * (MAX_FILE_BYTES + 1), "EULA.txt": "Terms"}, "2 MiB"),
        ({f"LICENSE-{number}.txt": "Terms" for number in range(MAX_ROOT_FILES + 1)}, "32 licence files"),
    ],
)
def test_past_a_limit_no_root_file_is_kept_and_the_limit_is_named(nuget, files, limit):
    event = harvest(nuget, nuget.push("Acme.A", "1.0.0", files=files))
    assert not event.documents
    assert [(miss.state, limit in miss.detail) for miss in event.missing] == [("over_limit", True)]


def test_a_damaged_archive_or_an_absent_file_is_not_asked_for_again(nuget):
    absent = nuget.push("Acme.A", "1.0.0", licenseFile="LICENSE.txt")
    damaged = nuget.push("Acme.B", "1.0.0", files={"LICENSE": "Terms"})
    nuget.override("/v3/flat/acme.b/*", damaged.archive[:-30])
    assert [miss.state for pushed in (absent, damaged) for miss in harvest(nuget, pushed).missing] == ["failed"] * 2


PARTS = ["LICENSE", "licen%53e", "Eula", "copying", "é", ".txt", ".md", ".dll", "-", "/", "\\", "./", "lib", "%2F", '"']
PATHS = st.lists(st.sampled_from(PARTS), min_size=1, max_size=4).map("".join)


def test_the_quick_look_at_a_leaf_misses_no_root_licence():
    leaf = Leaf(id="Acme", version="1.0.0", commit="2024-01-01")

    async def fetcher():
        settings = config().get(NuGetSettings)
        async with Http(settings) as http, DocumentFetcher(http, "", Classifier.bundled(), settings) as documents:
            return documents

    documents = asyncio.run(fetcher())

    @given(st.lists(PATHS, min_size=1, max_size=3), st.sampled_from([None, 2]))
    def check(paths, indent):
        raw = json.dumps({"packageEntries": [{"fullName": path} for path in paths]}, indent=indent).encode()
        assert documents.root_file(leaf, raw) == min((p for p in paths if is_root_licence(p, "Acme")), default=None)

    check()


@given(PATHS)
def test_a_path_is_found_under_other_separators_and_case(path):
    respelt = path.swapcase().replace("/", "\\")
    assert find_path(respelt, ["other", path]) == path
    assert "\\" not in normalise_path(path)


@pytest.mark.parametrize(
    ("path", "own"),
    [
        ("LICENSE", True),
        ("Licence.MD", True),
        ("COPYING.LESSER", True),
        ("NHibernate.license.txt", True),
        ("Contoso-EULA.rtf", True),
        ("lib/LICENSE", False),
        ("License/", False),
        ("lib%2FLICENSE", False),
        ("ThirdPartyLicenses.txt", False),
        ("zlib-license.txt", False),
        ("License.dll", False),
    ],
)
def test_only_the_packages_own_root_file_counts(path, own):
    assert is_root_licence(path, "NHibernate") is own
