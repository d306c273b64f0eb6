"""Unasked, cleaning changes only a cell's form. And a fix changes what it shows, wherever it runs."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import dqlab
from dqlab.cli import main
from dqlab.pipelines import steps

ROWS = 360
TOWNS = ["Birmingham", "Montgomery", "Huntsville", "Tuscaloosa", "Anchorage", "Fairbanks"]


def table(seed):
    """A table with faults of every kind, and for each cell what it means."""
    random, n = np.random.default_rng(seed), np.arange(ROWS)
    shop, at = random.integers(0, 18, ROWS), pd.date_range("2024-01-01", periods=ROWS)
    meant = {
        "day": list(at),
        "shop": [f"shop {number}" for number in shop],
        "town": [TOWNS[number % 6] for number in shop],
        "mayor": [f"Mayor of {TOWNS[number % 6][::-1].title()}" for number in shop],
        "price": random.integers(900_000, 1_500_000, ROWS).tolist(),
        "serial": [2**60 + 1001 * int(number) for number in random.permutation(ROWS)],
        "level": (50 + 9 * np.sin(n / 20) + random.normal(0, 0.1, ROWS)).round(2).tolist(),
    }

    def some(count=4):
        return random.choice(np.arange(10, ROWS - 10), count, replace=False)

    for name in ("town", "mayor"):
        for change in (lambda text: f"{text[:-3]}x{text[-2:]}", str.upper, lambda _: meant[name][0]):  # noqa: B023
            for row in some():
                meant[name][row] = change(meant[name][row])
    for name, value in (("price", 9_000_000_000), ("level", 35.0), ("level", None)):
        meant[name][some(1)[0]] = value
    written = {name: list(values) for name, values in meant.items()}
    written["day"] = [f"{day:%d %b %Y}" for day in at]
    written["price"] = [f"${number:,}" for number in meant["price"]]
    written["serial"] = [f"{number:,}" for number in meant["serial"]]
    for row in some(30):
        written["town"][row] += " "
    for name, marker in (("price", "N/A"), ("serial", "-"), ("town", ""), ("level", -999.0)):
        for row in some():
            meant[name][row], written[name][row] = None, marker
    rows = np.append(n, some(8))
    frame = pd.DataFrame(written).take(rows).reset_index(drop=True)
    return frame, {name: [values[row] for row in rows] for name, values in meant.items()}


def cells(data):
    return pa.table(data).select([name for name in pa.table(data).column_names if name[0] != "_"]).to_pydict()


def changes(result):
    log = result.changes.dropna(subset="column")
    return dict(zip(zip(log["row"], log["column"], strict=True), log["new"], strict=True))


def spelled(value):
    """A number that is written into a column of text stays text until that is parsed."""
    return str(value).removesuffix(".0")


def chosen(fixes, random):
    return fixes[random.random(len(fixes)) < 0.6].accept(confidence=0)


@pytest.mark.parametrize("seed", range(4))
def test_unasked_only_the_form_changes(seed):
    frame, meant = table(seed)
    fixes = frame.dq.suggest_fixes()
    assert {"correct", "map", "blank", "blank_spikes", "drop_duplicates", "impute"} <= {
        fix.kind for fix in fixes if fix.question
    }
    stored = io.BytesIO(frame.dq.clean(fixes).data.to_parquet())
    assert cells(pq.read_table(stored)) == meant


@pytest.mark.parametrize("seed", range(2))
def test_a_fix_changes_the_cells_that_it_shows_whichever_others_are_chosen(seed):
    (frame, _), random = table(seed), np.random.default_rng(seed)
    fixes = frame.dq.suggest_fixes().accept(confidence=0)
    alone = [frame.dq.clean(fix) for fix in fixes]
    shown = list(map(changes, alone))
    for fix, result, own in zip(fixes, alone, shown, strict=True):
        assert fix.count == (len(result.dropped) or len(own))
        for row, column, _, new in fix.examples.dropna(subset="column").itertuples(index=False):
            assert spelled(own[row, column]) == spelled(new)
    for _ in range(4):
        places = np.flatnonzero(random.random(len(fixes)) < 0.6).tolist()
        result = frame.dq.clean(fixes[places])
        dropped, made = {row for at in places for row in alone[at].dropped}, changes(result)
        assert set(result.dropped) == dropped
        assert made.keys() == {cell for at in places for cell in shown[at] if cell[0] not in dropped}
        for cell, new in made.items():
            assert spelled(new) in [spelled(shown[at][cell]) for at in places if cell in shown[at]]
        assert result.problems.empty == ("conflict" not in "".join(result.notes))
        if result.problems.empty:
            done = result.to_frame()
            assert done["dropped"].where(done["dropped"] > 0, done["cells"]).tolist() == [
                fixes[at].count for at in places
            ]


@pytest.mark.parametrize("seed", range(4))
def test_every_interface_gives_the_same_cells(seed, tmp_path):
    (frame, _), random, scope = table(seed), np.random.default_rng(seed), {}
    fixes = chosen(frame.dq.suggest_fixes(), random)
    fixes.save(path := tmp_path / "fixes.yaml")
    expected = frame.dq.clean(fixes).data.reset_index(drop=True)
    assert dqlab.Fixes.load(path) == fixes

    exec(fixes.to_code(), scope)
    pd.testing.assert_frame_equal(scope["clean"](frame).reset_index(drop=True), expected, check_exact=True)

    frame.to_parquet(source := tmp_path / "in.parquet", row_group_size=100)
    CliRunner().invoke(
        main, ["clean", str(source), "--fixes", str(path), "-o", str(tmp_path / "out.parquet")]
    )
    assert cells(pq.read_table(tmp_path / "out.parquet")) == cells(expected)

    dqlab.Pipeline([steps.clean(path)]).run(source, output=tmp_path / "job", catalogue=False)
    assert cells(pq.read_table(sorted((tmp_path / "job").glob("*.parquet")))) == cells(expected)
