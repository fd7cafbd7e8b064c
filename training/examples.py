"""The example lines that the models are fitted to. All are model-written."""

import hashlib
from functools import cache
from pathlib import Path

from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.licensing.texts.wording import model
from licensestream.licensing.texts.wording.mentions import Mentions
from licensestream.licensing.texts.wording.patterns import without
from licensestream.licensing.urls.table import UrlTable

FOLDER = Path(__file__).with_name("examples")
FILES: dict[model.Name, tuple[str, str]] = {
    "sentence": ("remarks.txt", "limits.txt"),
    "label": ("names.txt", "limiting-labels.txt"),
}
"""For each model, the harmless lines and the limiting ones."""


def lines(file: str) -> list[str]:
    """Without the headings, which start with `#`."""
    every = (FOLDER / file).read_text("utf-8").splitlines()
    return list(dict.fromkeys(line for line in every if line and not line.startswith("# ")))


def digest() -> str:
    """Of all examples. The fitted table holds it, so that a test notices a table that is out of date."""
    every = (line for files in FILES.values() for file in files for line in lines(file))
    return hashlib.sha256("\n".join(every).encode()).hexdigest()


@cache
def _mentions() -> Mentions:
    return Mentions(UrlTable(SpdxIndex(bundled_list())))


def words_of(line: str) -> list[str]:
    """As the reader would hand them to a model."""
    return model.words(without("stock", _mentions().find(line)[0]))
