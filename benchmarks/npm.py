"""A made-up npm registry. Of a hundred packages, two leave their licence to a file, and one has left open source."""

import gzip
import io
import json
import tarfile
from pathlib import Path
from typing import Any

from benchmarks import catalog

VERSIONS = [f"1.{minor}.0" for minor in range(40)]
LOCKED = VERSIONS[30]

_OPEN = ("MIT", "MIT", "MIT", "ISC", "Apache-2.0", "BSD-3-Clause", "(MIT OR Apache-2.0)")


def name_of(number: int) -> str:
    return f"@scope{number % 40}/package-{number}" if number % 3 == 0 else f"package-{number}"


def is_closed(number: int) -> bool:
    return number % 100 == 50


def _manifest(base: str, number: int, version: str) -> dict[str, Any]:
    name, licence = name_of(number), _OPEN[number % len(_OPEN)]
    if is_closed(number) and VERSIONS.index(version) >= 25:
        licence = "BUSL-1.1"
    return {
        "name": name,
        "version": version,
        "license": "SEE LICENSE IN LICENSE" if number % 50 == 1 else licence,
        "devDependencies": {name_of(number + step): "^1.0.0" for step in range(50)},
        "dist": {"tarball": f"{base}/npm/{name}/-/package-{number}-{version}.tgz"},
    }


def _files(base: str, number: int, version: str) -> dict[str, bytes]:
    manifest = _manifest(base, number, version)
    files = {"package.json": json.dumps(manifest).encode(), "index.js": b"module.exports = {};\n" * 2000}
    if "MIT" in manifest["license"] or "SEE" in manifest["license"]:
        files["LICENSE"] = f"MIT License\n\nCopyright (c) 2020 Author {number}\n\n{catalog.mit()}".encode()
    return files


def _tarball(files: dict[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), 1)


def at(base: str, parts: list[str]) -> Any:
    """The document or the tarball at a path below /npm/."""
    name, *rest = parts[1:] if parts[0].startswith("@") and "%" not in parts[0] else parts
    number = int(name.rpartition("-")[2])
    match rest:
        case [version]:
            return _manifest(base, number, version)
        case ["-", file]:
            return _tarball(_files(base, number, file.removesuffix(".tgz").rpartition("-")[2]))
    return {"name": name_of(number), "versions": {one: _manifest(base, number, one) for one in VERSIONS}}


def write_project(folder: Path, count: int, *, installed: bool) -> None:
    """Each package needs the five after it."""
    names = [name_of(number) for number in range(count)]
    packages: dict[str, Any] = {"": {"dependencies": dict.fromkeys(names[:50], "^1.0.0")}}
    for number, name in enumerate(names):
        needs = dict.fromkeys(names[number + 1 : number + 6], "^1.0.0")
        packages[f"node_modules/{name}"] = {"version": LOCKED, "dependencies": needs}
        manifest = json.dumps(_manifest("", number, LOCKED) | {"dependencies": needs}).encode()
        for path, content in (_files("", number, LOCKED) | {"package.json": manifest}).items() if installed else ():
            (folder / "node_modules" / name).mkdir(parents=True, exist_ok=True)
            (folder / "node_modules" / name / path).write_bytes(content)
    folder.mkdir(exist_ok=True)
    (folder / "package.json").write_text(json.dumps({"name": "app", "version": "1.0.0"} | packages[""]))
    (folder / "package-lock.json").write_text(json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2))
