"""Cloud Storage's anonymous JSON API, over a folder."""

import base64
import gzip
import hashlib
import json
from urllib.parse import parse_qsl, unquote, urlsplit

import google_crc32c

LISTING = "/storage/v1/b/licences/o"


class FakeBucket:
    def __init__(self, root, checksum="md5Hash", gzipped=False):
        self.root, self.checksum, self.gzipped = root, checksum, gzipped
        self.listings, self.downloads = [], []
        self.faults = []
        """What happens to the next downloads: a status, "cut" or "flip"."""

    def _stored(self, name):
        content = (self.root / name).read_bytes()
        return gzip.compress(content, mtime=0) if self.gzipped else content

    def _item(self, name):
        content = self._stored(name)
        digest = hashlib.md5(content) if self.checksum == "md5Hash" else google_crc32c.Checksum(content)
        return {
            "name": name,
            "size": str(len(content)),
            "generation": str((self.root / name).stat().st_mtime_ns // 1000),
            self.checksum: base64.b64encode(digest.digest()).decode(),
        } | ({"contentEncoding": "gzip"} if self.gzipped else {})

    def _list(self, query):
        self.listings.append(query)
        prefix, found = query.get("prefix", ""), set()
        for name in (path.relative_to(self.root).as_posix() for path in self.root.rglob("*") if path.is_file()):
            if name.startswith(prefix) and name >= query.get("startOffset", ""):
                head, slash, _ = name.removeprefix(prefix).partition("/")
                found.add(prefix + head + slash if "delimiter" in query else name)
        start = int(query.get("pageToken", "+/=0").removeprefix("+/="))
        names = sorted(found)[start : start + 2]
        page = {
            "items": [self._item(name) for name in names if not name.endswith("/")],
            "prefixes": [name for name in names if name.endswith("/")],
            "nextPageToken": start + 2 < len(found) and f"+/={start + 2}",
        }
        return json.dumps({key: value for key, value in page.items() if value}).encode()

    def __call__(self, path, _body):
        url = urlsplit(path)
        if url.path == LISTING:
            return 200, self._list(dict(parse_qsl(url.query))), {}
        if not url.path.startswith(f"/download{LISTING}/"):
            return 401, b'{"error": {"code": 401}}', {}
        self.downloads.append(name := unquote(url.path.rpartition("/")[2]))
        content, headers = self._stored(name), {"Content-Encoding": "gzip"} if self.gzipped else {}
        match self.faults.pop(0) if self.faults else None:
            case int(status):
                return status, b"", {}
            case "cut":
                return 200, content[:5], headers | {"Content-Length": len(content)}
            case "flip":
                return 200, content.swapcase(), headers
        return 200, content, headers
