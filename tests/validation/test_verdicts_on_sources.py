"""Rules on files, queries and Dask dataframes: how cells are read, and which rows are given back."""

import itertools
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.validation.executor import files

PRICES = (
    "id,price,zip,day,2013\n1,10.50,10001,31/01/2024,5\n2,3.00,10002,01/02/2024,6\n3,NA,10001,13/02/2024,7\n"
)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "prices.csv").write_text(PRICES)
    return tmp_path / "prices.csv"


@pytest.mark.parametrize(
    ("rule", "failing"),
    [
        (rules.matches("price", r"\d+\.\d\d"), []),
        (rules.matches("price", r"\d+(\.\d)?"), [1, 2]),
        (rules.length("price", 5, 5), [2]),
        (rules.one_of("price", ["10.50", "3.0"]), [2]),
        (rules.matches("day", r"\d\d/\d\d/\d{4}"), []),
        (rules.one_of("day", ["2024-01-31", "2024-02-01"]), [3]),
        (rules.not_null("price", where="zip == '10001'"), [3]),
        (rules.has_type("zip", "text"), []),
        (rules.between(2013, 0, 6), [3]),
    ],
    ids=repr,
)
def test_a_rule_of_text_sees_a_file_as_written_and_the_others_see_its_values(file, rule, failing):
    beside = [
        rules.schema({"price": "number", "day": "timestamp"}),
        rules.metric("mean", "price", low=6, high=7),
    ]
    suite = dqlab.Suite([rule, *beside])
    report = suite.validate(file)
    assert (report.passed, list(report.failing_rows()["id"])) == (not failing, failing)
    suite.save(file.with_name("rules.yaml"))
    result = CliRunner().invoke(main, ["check", str(file), "--rules", str(file.with_name("rules.yaml"))])
    assert (result.exit_code, result.stdout.strip()) == (bool(failing), repr(report))


def test_a_stored_type_is_not_read_as_text(tmp_path):
    pd.DataFrame({"zip": [10001]}).to_parquet(tmp_path / "a.parquet")
    assert not dqlab.Suite([rules.has_type("zip", "text")]).validate(tmp_path / "a.parquet").passed


def test_the_table_of_a_foreign_key_may_be_a_file(file):
    file.with_name("zips.csv").write_text("zip,city\n10001,a\n")
    report = dqlab.Suite([rules.foreign_key("zip", "zips")]).validate(
        file, tables={"zips": file.with_name("zips.csv")}
    )
    assert list(report.failing_rows()["id"]) == [2]


def test_rows_that_the_reader_left_out_are_named(file):
    file.write_text("Prices of March\n\n" + PRICES)
    with pytest.warns(UserWarning, match="left out line 1"):
        assert dqlab.Suite([rules.unique("id")]).validate(file).passed


@pytest.mark.parametrize(
    "change", [os.remove, lambda file: file.write_text(PRICES.replace("10.50", "01.50"))]
)
def test_a_file_that_changes_after_the_check_gives_the_rows_that_failed_or_none(file, change, monkeypatch):
    suite = dqlab.Suite([rules.between("price", 0, 5), rules.increasing("zip")])
    held = suite.validate(file)
    monkeypatch.setattr(files, "MOST_HELD_BYTES", 0)
    too_large = suite.validate(file)
    assert list(too_large.failing_rows()["id"]) == [1, 3]
    os.utime(file, ns=(0, 0))
    change(file)
    assert pickle.loads(pickle.dumps(held)).failing_rows()["price"][0] == 10.5
    assert list(held.split()[0]["id"]) == [2]
    with pytest.raises(dqlab.RowsUnavailable, match="has changed"):
        too_large.failing_rows()


@pytest.fixture
def shuffled():
    """Each compute gives the rows of a partition in another order."""
    dd, seeds = pytest.importorskip("dask.dataframe"), itertools.count()
    frame = pd.DataFrame({"row": np.arange(300), "key": np.arange(300), "shop": np.arange(300) % 5})
    frame = frame.assign(city=frame["shop"].where(frame["row"] % 70 != 69, 9))
    frame.loc[[11, 12, 150], "key"] = 10
    return dd.from_pandas(frame, npartitions=3).map_partitions(
        lambda part: part.sample(frac=1, random_state=next(seeds)), meta=frame.iloc[:0]
    )


@pytest.mark.parametrize(
    ("rule", "failing"),
    [
        (rules.between("row", 2, 297), [0, 1, 298, 299]),
        (rules.determines("shop", "city"), [69, 139, 209, 279]),
        (rules.between("city", high=4, by="shop"), [69, 139, 209, 279]),
        (rules.satisfies(lambda frame: frame["row"] % 100 != 7), [7, 107, 207]),
    ],
    ids=["local", "keys", "gathered", "whole rows"],
)
def test_failing_rows_are_found_in_partitions_with_no_fixed_order(shuffled, rule, failing):
    report = dqlab.Suite([rule]).validate(shuffled)
    good, bad = (sorted(side.compute()["row"]) for side in report.split())
    assert sorted(report.failing_rows()["row"]) == bad == failing
    assert good == sorted(set(range(300)) - set(failing))
    assert len(some := report.failing_rows(limit=2)) == 2
    assert set(some["row"]) < set(failing)


def test_the_two_sides_agree_on_which_row_of_a_repeated_key_is_good(shuffled):
    sides = dqlab.Suite([rules.unique("key")]).validate(shuffled).split()
    for _ in range(4):
        good, bad = (side.compute() for side in sides)
        assert good["key"].is_unique
        assert (sorted([*good["row"], *bad["row"]]), list(bad["key"])) == (list(range(300)), [10] * 3)


def test_partitions_whose_failing_rows_are_gone_are_refused():
    dd, shifts = pytest.importorskip("dask.dataframe"), itertools.count()
    frame = pd.DataFrame({"x": [1.0, 50.0]})
    moving = dd.from_pandas(frame, npartitions=1).map_partitions(lambda part: part + next(shifts), meta=frame)
    with pytest.raises(dqlab.RowsUnavailable, match="has changed"):
        dqlab.Suite([rules.between("x", 0, 10)]).validate(moving).failing_rows()
