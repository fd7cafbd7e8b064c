import json
from functools import reduce
from itertools import permutations

import jsonschema
import psycopg
from hypothesis import given
from hypothesis import strategies as st

from examples.subscriber import merge
from licensestream.schema.verdicts import VerdictRecord
from licensestream.sinks import rows
from licensestream.sinks.tables import verdicts
from tests.schema.contract import FOLDER, deletion, files, record

VECTORS = json.loads((FOLDER / "verdicts.vectors.json").read_text())
FIELDS = ("license", "listed", "deleted")


def orders(case):
    return [[*order, order[0]] for order in permutations(case["records"])]


def test_the_published_files_are_those_that_the_models_give():
    published = {path.name: json.loads(path.read_text()) for path in FOLDER.iterdir()}
    assert published == files(), "Run `python -m tests.schema.contract`."
    validator = jsonschema.Draft202012Validator(published["verdicts.schema.json"])
    assert all(validator.is_valid(one) for case in VECTORS for one in case["records"])
    assert not validator.is_valid(VECTORS[0]["records"][0] | {"classification": "free"})


def test_the_example_gives_each_vectors_answer_in_any_order():
    for case in VECTORS:
        for records in orders(case):
            assert {key: reduce(merge, records)[key] for key in FIELDS} == case["expected"], case["name"]


def test_the_sink_gives_each_vectors_answer_in_any_order_and_batching(database_url):
    with psycopg.connect(database_url, autocommit=True) as db:
        for case in VECTORS:
            for records in orders(case):
                models = [VerdictRecord.model_validate(one) for one in records]
                for batches in ([models], [[model] for model in models]):
                    with db.transaction(force_rollback=True):
                        for batch in batches:
                            verdicts.write(db, batch)
                        [row] = db.execute("SELECT license, listed, deleted FROM versions")
                    assert dict(zip(FIELDS, row, strict=True)) == case["expected"], case["name"]


DIGIT = st.integers(1, 3)
RECORDS = st.builds(deletion, DIGIT, DIGIT) | st.builds(
    record,
    st.sampled_from(["MIT", "ISC", "BUSL-1.1"]),
    DIGIT,
    DIGIT,
    created=DIGIT,
    documents=st.integers(0, 2),
    read=st.integers(0, 3),
    generation=st.tuples(DIGIT, DIGIT),
    listed=st.booleans(),
)


@given(st.lists(RECORDS, min_size=1, max_size=6))
def test_the_example_and_the_sink_agree_on_any_records(records):
    [row] = rows.one_per_version(rows.row_of(VerdictRecord.model_validate(one)) for one in records)
    merged = reduce(merge, records)
    assert [merged[key] for key in FIELDS] == [getattr(row, key) for key in FIELDS]
