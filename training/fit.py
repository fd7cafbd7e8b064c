"""Fits the models of licensing/texts/model.py to the examples, and writes their table: `make models`.

Each is a logistic regression on words, pairs of words, and the sum of the words' embeddings. That sum is linear, so
each word's share of it is folded into the word's own weight, and the product needs no embeddings.
"""

import gzip
import json
from collections import Counter
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from math import sqrt
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.sparse import csr_matrix, hstack
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from spellchecker import SpellChecker
from tokenizers import Tokenizer

from licensestream.licensing.texts.wording import model
from training import examples

TABLE = Path(__file__).parents[1] / "licensing/data/models.json.gz"
_ENGLISH_WORDS = 30_000
_FOREIGN_WORDS = 6_000
_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
_EMBEDDING_WEIGHT = 1.5
_PIECE_WEIGHT = 0.5
_INVERSE_PENALTY = 10


@cache
def _embeddings() -> Callable[[str], NDArray[np.float32]]:
    """WordLlama's, from the files in its wheel."""
    folder = Path(str(distribution("wordllama").locate_file("wordllama")))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers/l2_supercat_tokenizer_config.json"))
    (table,) = load_file(folder / "weights/l2_supercat_256.safetensors").values()

    @cache
    def embed(word: str) -> NDArray[np.float32]:
        vector = table[tokenizer.encode(word, add_special_tokens=False).ids].astype(np.float32).sum(axis=0)
        return vector * (0 if word.startswith("<") else _EMBEDDING_WEIGHT / np.linalg.norm(vector))

    return embed


@cache
def _commonest(language: str, count: int) -> frozenset[str]:
    counts = SpellChecker(language).word_frequency.dictionary
    return frozenset(sorted(counts, key=lambda word: (-counts[word], word))[:count])


def _english() -> frozenset[str]:
    return _commonest("en", _ENGLISH_WORDS)


def _foreign(english: model.Model) -> str:
    """Words of three letters or fewer are too often names."""
    words = {word for language in _LANGUAGES for word in _commonest(language, _FOREIGN_WORDS)}
    names = {word for line in examples.lines(examples.FILES["label"][0]) for word in examples.words_of(line)}
    return " ".join(sorted(word for word in words - names - english["weights"].keys() if len(word) > 3))


def _size(feature: str) -> float:
    return _PIECE_WEIGHT if feature.startswith("#") else 1


def fit(name: model.Name, harmless: list[str], limiting: list[str]) -> model.Model:
    labelled = [
        (said, limits)
        for limits, lines in enumerate((harmless, limiting))
        for said in map(examples.words_of, lines)
        if said
    ]
    seen = Counter(feature for said, _ in labelled for feature in model.features(name, said))
    vocabulary = _english() | {word for said, _ in labelled for word in said}
    embed = _embeddings()
    vectorizer = DictVectorizer()
    counted = vectorizer.fit_transform(
        {f: _size(f) / sqrt(len(said)) for f in model.features(name, said) if seen[f] > 1 or f in vocabulary}
        for said, _ in labelled
    )
    embedded = np.array([sum(map(embed, dict.fromkeys(said))) / sqrt(len(said)) for said, _ in labelled])
    fitted = LogisticRegression(C=_INVERSE_PENALTY, max_iter=5000, class_weight="balanced")
    fitted.fit(hstack([counted, csr_matrix(embedded)]).tocsr(), [limits for _, limits in labelled])
    own, direction = np.split(fitted.coef_[0], [counted.shape[1]])
    weights = {feature: _size(feature) * weight for feature, weight in zip(vectorizer.feature_names_, own, strict=True)}
    for word in vocabulary:
        weights[word] = weights.get(word, 0) + embed(word) @ direction
    rounded = {feature: round(model.SCALE * float(weight)) for feature, weight in sorted(weights.items())}
    return {"bias": round(model.SCALE * fitted.intercept_[0]), "weights": rounded}


def main() -> None:
    models = {name: fit(name, *map(examples.lines, files)) for name, files in examples.FILES.items()}
    facts = {"examples": examples.digest(), "foreign": _foreign(models["sentence"])}
    table = json.dumps({**facts, **models}, ensure_ascii=False, separators=(",", ":"))
    TABLE.write_bytes(gzip.compress(table.encode(), mtime=0))
    print(f"Wrote {TABLE.name}. Raise REVISION in licensing/classifier.py.")


if __name__ == "__main__":
    main()
