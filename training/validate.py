"""Prints how often an example passes in an MIT file, read with models fitted without it: `make validate`."""

from collections import Counter
from unittest import mock

from licensestream.licensing.texts.wording import model
from tests.licensing.samples import MIT, classifier, read
from training import examples
from training.fit import fit

_FOLDS = 5
_PLACES: dict[model.Name, str] = {"sentence": "{licence}\n{line}\n", "label": "{line}\n\n{licence}"}


def _fitted_without(fold: int) -> dict[model.Name, model.Model]:
    def others(file: str) -> list[str]:
        return [line for place, line in enumerate(examples.lines(file)) if place % _FOLDS != fold]

    return {name: fit(name, *map(others, files)) for name, files in examples.FILES.items()}


def main() -> None:
    passed: Counter[str] = Counter()
    for fold in range(_FOLDS):
        models = _fitted_without(fold)
        with mock.patch.object(model, "_models", models.copy):
            classifier.cache_clear()  # It remembers what the last models said.
            for name, files in examples.FILES.items():
                for file in files:
                    texts = (
                        _PLACES[name].format(licence=MIT, line=line) for line in examples.lines(file)[fold::_FOLDS]
                    )
                    passed[file] += sum(read(text).classification == "open_source" for text in texts)
    for file, count in passed.items():
        total = len(examples.lines(file))
        print(f"{file}: {count:,} of {total:,} stay open source ({count / total:.1%})")


if __name__ == "__main__":
    main()
