import asyncio
import bz2
import gzip
import lzma
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.registries.http import tarballs
from licensestream.registries.http.archives import Damaged, OverLimit
from licensestream.registries.http.tarballs import Tarball


class Holding:
    def __init__(self, content):
        self.content = content

    async def download(self, url, into, limit):
        into.write(self.content)


def files_in(content):
    async def read():
        async with Tarball(Holding(content), "") as tarball:
            return {path: await tarball.read(path, 1000) for path in await tarball.open()}

    return asyncio.run(read())


def entry(name, content=b"", **fields):
    header = tarfile.TarInfo(name)
    for key, value in {"size": len(content), **fields}.items():
        setattr(header, key, value)
    return header.tobuf(tarfile.GNU_FORMAT) + content + bytes(-len(content) % 512)


@given(
    st.lists(st.tuples(st.sampled_from(["p/a", "p/é", "p/" + "long" * 40]), st.binary(max_size=600)), min_size=1),
    st.sampled_from([gzip.compress, bz2.compress, lambda content: lzma.compress(content, preset=0), bytes]),
    st.sampled_from([b"", bytes(1024)]),
)
def test_files_come_out_as_npm_would_unpack_them(files, compress, gap):
    assert files_in(compress(gap.join(entry(*file) for file in files))) == dict(files)


def test_a_link_is_followed_only_inside_the_archive():
    terms = entry("./p/docs/terms", b"Terms")
    assert files_in(terms + entry("p/LICENSE", type=tarfile.SYMTYPE, linkname="docs/terms"))["p/LICENSE"] == b"Terms"
    with pytest.raises(Damaged, match="a link"):
        files_in(terms + entry("p/LICENSE", type=tarfile.SYMTYPE, linkname="../../terms"))


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b"", Damaged),
        (gzip.compress(entry("p/a", b"Terms"))[:-6], Damaged),
        (entry("p/a", size=900)[:512], Damaged),
        (entry("p/a") + entry("p/b", size=-512), Damaged),
        (entry("p/a", size=2**40), OverLimit),
        (entry("p/a", type=tarfile.GNUTYPE_LONGNAME, size=2**30), OverLimit),
        (entry("p/a") * 11, OverLimit),
        (bytes(512 * 60), OverLimit),
    ],
    ids=["empty", "cut", "short", "negative", "huge file", "huge name", "entries", "padding"],
)
def test_damage_and_excess_are_refused(content, error, monkeypatch):
    monkeypatch.setattr(tarballs, "MAX_ENTRIES", 10)
    with pytest.raises(error):
        files_in(content)
