"""Which hash stands for a package."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress

from licensestream.gate.manifests.graph import Hash, Node, hashes_of

CONTENT_HASH = "the .nupkg without its signature (NuGet's content hash), so not that of a signed file"
_SOURCE_ARCHIVES = (".tar.gz", ".zip", ".tar.bz2")


def _of_node(node: Node) -> Iterator[Hash]:
    yield from node.hashes
    for word in node.digest.split():
        algorithm, _, value = word.partition("?")[0].rpartition("-")  # NuGet's names no algorithm.
        with suppress(ValueError):
            yield from hashes_of(algorithm or "sha512", b64decode(value).hex(), "" if algorithm else CONTENT_HASH)


def chosen(nodes: Iterable[Node]) -> tuple[list[Hash], list[Hash]]:
    """Those of the package's one file, or else of its source archive; and those of its other files."""
    distinct = {one[:2]: one for one in sorted({one for node in nodes for one in _of_node(node)})}
    files: dict[str, list[Hash]] = {}
    for one in distinct.values():
        files.setdefault(one.of, []).append(one)
    fitting = (held for name, held in files.items() if len(files) == 1 or name.endswith(_SOURCE_ARCHIVES))
    own = next((held for held in fitting if len({one.algorithm for one in held}) == len(held)), [])
    return own, [one for one in distinct.values() if one not in own]
