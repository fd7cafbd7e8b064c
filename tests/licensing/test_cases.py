import json
from collections import defaultdict

import pytest

from licensestream.licensing.classifier import REVISION
from licensestream.licensing.texts.wording.model import fitted_to
from licensestream.licensing.texts.wording.patterns import LINES, PATTERNS, compiled
from tests.licensing.case_files import CASES, RECORD, changed_since, expected, outcome, outputs, segments_of
from training import examples


@pytest.mark.parametrize("case", CASES)
def test_a_case_reads_as_expected(case):
    assert outcome(case) == expected(case)


class Spy:
    """A pattern that notes each text in which it finds something."""

    def __init__(self, pattern, seen):
        self._pattern, self._seen = pattern, seen

    def __getattr__(self, method):
        def call(*arguments):
            if self._pattern.search(arguments[-1]):
                self._seen(arguments[-1])
            return getattr(self._pattern, method)(*arguments)

        return call


def test_every_pattern_decides_some_case(monkeypatch):
    seen, clean = defaultdict(list), {}
    with monkeypatch.context() as spying:
        for case in CASES:
            for name, lines in LINES.items():
                spying.setitem(
                    PATTERNS, name, Spy(compiled(lines), lambda text, n=name, c=case: seen[n].append((c, text)))
                )
            clean[case] = segments_of(case)

    def decides(name, line):
        cases = dict.fromkeys(case for case, text in seen[name] if compiled([line]).search(text))
        with monkeypatch.context() as removed:
            removed.setitem(PATTERNS, name, compiled([other for other in LINES[name] if other != line]))
            return any(segments_of(case) != clean[case] for case in cases)

    idle = [f"{name}: {line}" for name, lines in LINES.items() for line in lines if not decides(name, line)]
    assert not idle, "\n".join(idle)


def test_the_rules_do_not_change_without_a_new_revision():
    record, now = json.loads(RECORD.read_text()), outputs()
    assert record["revision"] == REVISION, "Run `make cases`."
    assert not changed_since(record, now), "Raise REVISION in licensing/classifier.py, and run `make cases`."
    assert now.keys() == record["outputs"].keys(), "Run `make cases`."


def test_the_models_are_fitted_to_the_examples():
    assert fitted_to() == examples.digest(), "Run `make models`."
