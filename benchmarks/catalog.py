"""A made-up catalog with nuget.org's proportions. Each event is a function of its number, so none is stored."""

import base64
import hashlib
import json
import random
import uuid
from functools import cache, lru_cache
from typing import NamedTuple

from licensestream.demo.sample import licence_file
from licensestream.schema.timestamps import from_ticks, to_ticks

PAGE = 2750
COMMIT = 20
_FIRST_TICK = to_ticks("2020-01-01T00:00:00.0000000Z")
_BODIES = 3000
_WORDS = (  # noqa: SIM905
    "Core Data Http Json Cloud Azure Logging Client Server Sql Async Web Api Tools Test Xml Crypto Cache Graph Image "
    "Pdf Excel Mail Queue Storage Identity Hosting Runtime Text Forms Maui Blazor Grpc Redis Mongo Events Domain "
    "Shared Common Utils Native Interop Controls Charts Maps Audio Video Search Billing Reports Workflow Metrics "
    "Options"
).split()
_FRAMEWORKS = ("net462", "net472", "netstandard2.0", "netstandard2.1", "net6.0", "net8.0", "net9.0")
_CLAUSE = "\nThis licence is granted only to companies with annual revenue below USD 1,000,000.\n"

# Percent of packages, what they declare, and the class that this must give.
_DECLARATIONS = (
    (36, {"licenseExpression": "MIT"}, "open_source"),
    (10, {"licenseExpression": "Apache-2.0"}, "open_source"),
    (3, {"licenseExpression": "LGPL-3.0-only OR MS-PL"}, "open_source"),
    (1, {"licenseExpression": "MIT AND CC-BY-NC-4.0"}, "proprietary"),
    (8, {"licenseUrl": "http://www.apache.org/licenses/LICENSE-2.0"}, "open_source"),
    (20, {"licenseUrl": "https://git.example/{name}/blob/master/LICENSE"}, "unknown"),
    (6, {"licenseFile": "LICENSE.txt"}, "open_source"),
    (2, {"licenseFile": "EULA.txt"}, "proprietary"),
    (14, {}, "unknown"),
)
_BY_PERCENT = [(fields, wanted) for share, fields, wanted in _DECLARATIONS for _ in range(share)]


class Event(NamedTuple):
    number: int
    commit: str
    name: str
    version: str
    created: str
    declared: dict[str, str]
    classification: str
    listed: bool = True
    deleted: bool = False


def _mix(number: int) -> int:
    number = (number + 1) * 0x9E3779B97F4A7C15 % 2**64
    return ((number ^ number >> 31) * 0xBF58476D1CE4E5B9 % 2**64) >> 16


@lru_cache(maxsize=4096)
def _stamp(commit: int) -> str:
    return from_ticks(_FIRST_TICK + commit * 600_000_001)


def commit_of(number: int) -> str:
    return _stamp(number // COMMIT)


def _is_upload(number: int) -> bool:
    """14 million of nuget.org's 22 million events are uploads."""
    return number < 200 or _mix(number) % 22 < 14


def event(number: int) -> Event:
    upload = number
    while not _is_upload(upload):
        upload = _mix(upload + 2**40) % (upload - COMMIT)
    # About 30 versions to a package, and far more for a few.
    package = int((_mix(upload + 2**41) % 10**6 / 10**6) ** 2 * (upload / 40 + 100))
    traits = _mix(package + 2**42)
    name = f"{_WORDS[traits % 53]}Soft.{_WORDS[traits // 53 % 53]}.{_WORDS[traits // 2809 % 53]}{package}"
    # One package in five changes what it declares, once.
    changed = traits // 2**20 % 5 == 0 and upload > 60 * package + 20_000
    declared, wanted = _BY_PERCENT[_mix(package + 2**43 + changed * 2**44) % 100]
    version = f"{upload // 20_000}.{upload // 200 % 100}.{upload % 200}{'-beta.1' if upload % 7 == 0 else ''}"
    later, luck = upload != number, _mix(upload + 2**32 * (number // COMMIT))  # A commit gives a version one state.
    deleted, listed = later and luck % 50 == 0, not (later and luck % 4 == 0)
    created = from_ticks(_FIRST_TICK + upload * 29_000_017)
    return Event(number, commit_of(number), name, version, created, declared, wanted, listed and not deleted, deleted)


@cache
def mit() -> str:
    text: str = licence_file("mit")["file"]
    return text[text.index("Permission is hereby") :]


def licence_text(item: Event) -> bytes:
    """Its copyright line differs between packages, and between years."""
    head = (
        f"MIT License\n\nCopyright (c) {2015 + int(item.version.split('.')[0]) % 12} {item.name.replace('.', ' ')}\n\n"
    )
    return (head + mit() + (_CLAUSE if item.declared["licenseFile"] == "EULA.txt" else "")).encode()


@cache
def _body(shape: int) -> list[bytes]:
    """The bulk of a leaf, split where its own address goes. Sizes are log-normal, with a median of 6 KB."""
    dice = random.Random(shape)

    def dotted() -> str:
        return ".".join(dice.choices(_WORDS, k=dice.randint(2, 4)))

    def entry() -> dict[str, object]:
        path, length = (
            f"lib/{dice.choice(_FRAMEWORKS)}/{dotted()}.{dice.choice(['dll', 'xml'])}",
            dice.randint(99, 10**6),
        )
        about = {"compressedLength": length // 3, "fullName": path, "length": length, "name": path.rpartition("/")[2]}
        return {"@id": f"\0#{path}", "@type": "PackageEntry", **about}

    def dependency(name: str) -> dict[str, str]:
        place, lowest = f"\0#dependencygroup/{name.lower()}", f"[{dice.randint(1, 9)}.{dice.randint(0, 20)}.0, )"
        return {"@id": place, "@type": "PackageDependency", "id": name, "range": lowest}

    parts = max(2, round(dice.lognormvariate(2.55, 1.15)))
    lists = {"dependencies", "dependencyGroups", "packageEntries", "packageTypes", "tags", "vulnerabilities", "reasons"}
    body = {
        "authors": dotted(),
        "description": " ".join(dice.choices(_WORDS, k=dice.randint(5, 60))).lower(),
        "projectUrl": f"https://git.example/{dotted()}",
        "dependencyGroups": [{"dependencies": [dependency(dotted()) for _ in range(parts // 3)]}],
        "packageEntries": [entry() for _ in range(parts - parts // 3)],
        "tags": dice.choices(_WORDS, k=4),
        "@context": {"@vocab": "http://schema.nuget.org/schema#"}
        | {key: {"@id": key.removesuffix("s"), "@container": "@set"} for key in sorted(lists)},
    }
    return json.dumps(body, indent=2)[1:].replace("\n", "\r\n").encode().split(b"\\u0000")


def leaf_url(base: str, item: Event) -> str:
    return f"{base}/v3/catalog0/data/{item.number}/{item.name.lower()}.{item.version}.json"


@lru_cache(maxsize=4096)
def commit_id(commit: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, commit))


def leaf(base: str, item: Event) -> bytes:
    url = leaf_url(base, item)
    head = (
        f'{{"@id": "{url}", "@type": ["Package{"Delete" if item.deleted else "Details"}", "catalog:Permalink"], '
        f'"catalog:commitId": "{commit_id(item.commit)}", "catalog:commitTimeStamp": "{item.commit}", '
        f'"id": "{item.name}", "version": "{item.version}", "published": "{item.created}"'
    )
    if item.deleted:
        return f"{head}}}".encode()
    digest = base64.b64encode(hashlib.sha512(f"{item.name}{item.version}".encode()).digest()).decode()
    declared = "".join(f'"{key}": "{value.format(name=item.name)}", ' for key, value in item.declared.items())
    head += f', "created": "{item.created}", "listed": {str(item.listed).lower()}, {declared}"packageHash": "{digest}",'
    shape = int.from_bytes(hashlib.md5(f"{item.name}{item.version.split('.')[0]}".encode()).digest()[:4]) % _BODIES
    return head.encode() + url.encode().join(_body(shape))


def expected(events: int) -> dict[tuple[str, str], tuple[str, bool, bool]]:
    """Each version's class, and whether it is listed and deleted."""
    state = {}
    for item in map(event, range(events)):
        state[item.name, item.version] = item.classification, item.listed, item.deleted
    return state
