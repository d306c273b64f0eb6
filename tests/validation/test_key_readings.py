"""A stray cell makes a file's column text. The other cells are the keys that they were."""

import pandas as pd
import pytest

import dqlab
from dqlab import rules


def orphans(children, parents):
    suite = dqlab.Suite(rules.foreign_key("id", "parents"))
    report = suite.validate(pd.DataFrame({"id": children}), tables={"parents": pd.DataFrame({"id": parents})})
    return report.failing_rows()["id"].tolist()


@pytest.mark.parametrize(
    ("children", "parents", "expected"),
    [
        (["3", "?", "-4", "5"], [3, -4], ["?", "5"]),
        ([3, 5], ["3", "?"], [5]),
        (["3.0", "10.50", " 3", "?"], [3.0, 10.5], ["?"]),
        (["007", "7"], [7], ["007"]),
        (["1.10", "1.1", "3"], ["1.1", "3"], ["1.10"]),
        (["9007199254740993", "9007199254740992", "?"], [9007199254740993], ["9007199254740992", "?"]),
        ([3, "3", "?"], ["3"], ["?"]),
        (["2024-01-05", "2024-01-06", "?"], pd.to_datetime(["2024-01-05"]), ["2024-01-06", "?"]),
        (pd.Categorical(["3", None, "?"]), [3], ["?"]),
    ],
)
def test_only_true_orphans_are_orphans(children, parents, expected):
    assert orphans(children, parents) == expected


def test_texts_that_spell_one_number_differently_are_not_duplicates():
    frame = pd.DataFrame({"id": ["7", "007", "7.0", "+7", "0", "-0", "1.1", "1.10", "7"]})
    assert dqlab.Suite(rules.unique("id")).validate(frame).failing_rows().index.tolist() == [8]


@pytest.mark.parametrize(("earlier", "batch"), [([1, 2], ["2", "?", "3"]), (["2", "?"], [2, 1, 3])])
def test_a_key_is_known_from_an_earlier_batch_that_was_read_otherwise(earlier, batch):
    dq = dqlab.DataQuality(pd.DataFrame({"id": earlier, "shop": "a"}))
    dq = dqlab.load(dq.accept(rules.unique("id", "shop", across_batches=True)).to_bytes())
    assert dq.validate(pd.DataFrame({"id": batch, "shop": "a"})).failing_rows().index.tolist() == [0]


def test_a_key_across_batches_cannot_be_judged_without_a_memory_of_them():
    suite = dqlab.Suite(rules.unique("id", across_batches=True))
    found = [
        suite.validate(pd.DataFrame({"id": ids})).to_frame().loc[0, "status"] for ids in ([1, 2], [1, 1])
    ]
    assert found == ["error", "failed"]


def test_bands_read_the_numbers_around_a_stray_cell():
    frame = pd.DataFrame({"x": [*map(str, range(1, 30)), "?"], "y": range(30)})
    suite = dqlab.Suite([rules.metric("mean", "x", low=15, high=15), rules.correlation("x", "y", 0.99, 1)])
    assert suite.validate(frame).to_frame()["status"].tolist() == ["passed", "passed"]
