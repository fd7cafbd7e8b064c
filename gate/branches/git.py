"""A commit's manifests, written to a folder of their own. The work tree and the index are left alone."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.manifests.search import SKIPPED_FOLDERS, may_matter
from licensestream.registries.local.addresses import ROUTING_FILES
from licensestream.registries.syntax import MAX_BYTES
from licensestream.schema.errors import Refused

_LINK = "120000"
_BATCH_BYTES = 32 * 2**20


def _git(folder: Path, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(["git", "-C", str(folder), *arguments], input=given, capture_output=True)
    except FileNotFoundError:
        raise Refused("--base needs git, which is not on the PATH. Install it.") from None


def _output(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    if (ended := _git(folder, *arguments, given=given)).returncode:
        raise Refused(f"--base needs a git repository. git says: {printable(ended.stderr.decode(errors='replace'))}")
    return ended.stdout


def _records(output: bytes) -> list[str]:
    return [os.fsdecode(one) for one in output.split(b"\0") if one]


class Base:
    """The commit at which HEAD left `ref`. A shallow clone may not hold it, and then it is `ref` itself."""

    def __init__(self, ref: str, folder: Path) -> None:
        self.root = Path(os.fsdecode(_output(folder, "rev-parse", "--show-toplevel").rstrip(b"\r\n"))).resolve()
        named = _git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if named.returncode or not ref.strip() or len(named.stdout.split()) != 1 or named.stdout.startswith(b"^"):
            raise Refused(
                f"git has no commit {ref[:100]!r} here. Fetch it: a build's clone often has one branch alone."
            )
        tip = named.stdout.decode().strip()
        self._commit = _git(self.root, "merge-base", tip, "HEAD").stdout.decode().strip() or tip
        self._files: dict[str, tuple[str, str, int]] = {}
        for record in _records(_output(self.root, "ls-tree", "-r", "-l", "-z", self._commit)):
            facts, _, path = record.partition("\t")
            mode, kind, digest, size = facts.split()
            if kind == "blob":
                self._files[path] = mode, digest, int(size) if size.isdecimal() else 0
        self.changed = set(
            _records(_output(self.root, "diff", "--name-only", "--no-renames", "-z", self._commit, "--"))
        )
        self.changed.update(_records(_output(self.root, "ls-files", "--others", "--exclude-standard", "-z")))

    def inside(self, path: Path) -> str | None:
        """As git writes it."""
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def has_unchanged(self, file: Path) -> bool:
        return (path := self.inside(file)) in self._files and path not in self.changed

    def write_to(self, folder: Path, named: set[str]) -> None:
        """Files that no check reads are left empty, since a project can find its root by any of them."""
        programs = _git(self.root, "grep", "-l", "-z", "-E", "^[^/]{0,8}#:", self._commit, "--", "*.cs").stdout
        named = named | {one.partition(":")[2] for one in _records(programs)}
        wanted, links = [], []
        for path, (mode, _, size) in self._files.items():
            parts = path.replace("\\", "/").split("/")
            if {"..", *SKIPPED_FOLDERS} & set(parts) or ":" in path or not parts[0]:
                continue
            if mode == _LINK:
                links.append(path)
            elif (path in named or may_matter(PurePosixPath(path)) or parts[-1] in ROUTING_FILES) and size <= MAX_BYTES:
                wanted.append(path)
            elif not path.endswith(".cs"):
                _write(folder / path, b"")
        for path, content in self._contents(wanted):
            _write(folder / path, content)
        for path, content in self._contents(links):  # Last, so that nothing is written through one.
            with suppress(OSError, ValueError):  # Windows may not allow links. What lies behind one then counts as new.
                link, target = folder / path, os.fsdecode(content)
                if (link.parent / target).resolve().is_relative_to(folder.resolve()):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(target)

    def _contents(self, paths: list[str]) -> Iterator[tuple[str, bytes]]:
        waiting = paths[::-1]
        while waiting:
            batch, total = [], 0
            while waiting and total < _BATCH_BYTES:
                batch.append(waiting.pop())
                total += self._files[batch[-1]][2]
            asked = "".join(f"{self._files[path][1]}\n" for path in batch).encode()
            output, place = _output(self.root, "cat-file", "--batch", given=asked), 0
            for path in batch:
                start = output.index(b"\n", place) + 1
                if (size := output[place:start].split()[-1]).isdigit():
                    yield path, output[start : start + int(size)]
                place = start + int(size) + 1 if size.isdigit() else start


def _write(file: Path, content: bytes) -> None:
    with suppress(OSError):  # A name that this system cannot have is not in the work tree either.
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
