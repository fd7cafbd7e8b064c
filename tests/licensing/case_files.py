"""The cases of the text reader: NAME.txt is a licence file, and NAME.expected its segments and verdict.

In a case, <MIT>, <BSD>, <APACHE> and <AGPL> stand for the texts of samples.py. `make cases` writes what is missing or
has changed, for you to read in the diff. It also records the rules' output in revision.json.
"""

import gzip
import hashlib
import json
import sys
import tomllib
from importlib.resources import files
from pathlib import Path

from licensestream.licensing.classifier import REVISION, Declaration, Document
from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.licensing.texts.reader import TextReader
from licensestream.licensing.urls.table import UrlTable
from tests.licensing import samples

FOLDER = Path(__file__).with_name("cases")
RECORD = Path(__file__).with_name("revision.json")
CASES = sorted(path.stem for path in FOLDER.glob("*.txt"))
_STANDARDS = {
    "<MIT>": samples.MIT,
    "<BSD>": samples.BSD,
    "<APACHE>": samples.APACHE_NOTICE,
    "<AGPL>": samples.AGPL_NOTICE,
}
_SPDX = SpdxIndex(bundled_list())
_URLS = UrlTable(_SPDX)


def with_standards(text):
    for mark, standard in _STANDARDS.items():
        text = text.replace(mark, standard)
    return text


def text_of(case):
    return with_standards((FOLDER / f"{case}.txt").read_text("utf-8"))


def expected(case):
    return (FOLDER / f"{case}.expected").read_text("utf-8")


def segments_of(case):
    """By a reader that remembers nothing, so that a change of pattern shows."""
    lines = []
    for s in TextReader(_SPDX, _URLS).segments(text_of(case)):
        marks = [s.kind, s.subject, *s.licences, s.ahead and "ahead", s.exclusive and "exclusive", *sorted(s.flags)]
        lines.append(
            " ".join(filter(None, marks)) + (f" [{s.part}]" if s.part else "") + (f": {s.text}" if s.text else "")
        )
    return "\n".join(lines)


def outcome(case):
    document = Document(origin="declared_file", location="LICENSE", text=text_of(case))
    found = samples.classifier().classify(Declaration(id="Acme.Grid", version="1.0", licenseFile="LICENSE"), [document])
    verdict = " ".join(filter(None, [found.classification, found.license, *(f"+{flag}" for flag in found.flags)]))
    return f"{verdict}\n{found.reasoning}\n\n{segments_of(case)}\n"


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def outputs():
    """A digest of each case's outcome under that of its text, and of each table that the rules read."""
    found = {_digest(text_of(case)): _digest(outcome(case)) for case in CASES}
    for table in (files("licensestream.licensing") / "data").iterdir():
        content = table.read_bytes()
        read = tomllib.loads(content.decode()) if table.name.endswith(".toml") else json.loads(gzip.decompress(content))
        found[table.name] = _digest(json.dumps(read, sort_keys=True))
    return found


def changed_since(record, now):
    return sorted(key for key in now.keys() & record["outputs"].keys() if now[key] != record["outputs"][key])


def main():
    for case in CASES:
        (FOLDER / f"{case}.expected").write_text(outcome(case), "utf-8")
    record, now = json.loads(RECORD.read_text()), outputs()
    if record["revision"] == REVISION and changed_since(record, now):
        sys.exit("The rules' output has changed. Raise REVISION in licensing/classifier.py, and run this again.")
    RECORD.write_text(json.dumps({"revision": REVISION, "outputs": now}, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
