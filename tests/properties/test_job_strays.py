"""One stray cell never changes what a column's other cells mean in a job, wherever it stands."""

import itertools

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.io import opening
from dqlab.pipelines import steps

ROWS = 240
RANDOM = np.random.default_rng(3)
CLEAN = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "x": RANDOM.integers(1, 1200, ROWS),
        "shop": RANDOM.integers(1, 13, ROWS),
        "price": np.where(RANDOM.random(ROWS) < 0.1, np.nan, RANDOM.normal(50, 20, ROWS).round(2)),
        "day": pd.Timestamp("2024-01-13") + pd.to_timedelta(RANDOM.integers(0, 400, ROWS), "D"),
        "flag": RANDOM.random(ROWS) < 0.5,
    }
)
SHOPS = pd.DataFrame({"shop": range(1, 13), "rate": range(5, 125, 10)})


def doubled(batch):
    return batch.to_pandas().assign(y=lambda own: own.x * 2)


# The column with the stray, the steps, and what pandas makes of the other rows.
JOBS = {
    "max": ("x", [steps.aggregate({"y": "max(x)"})], lambda f: [f.x.max()]),
    "min of a sum": ("x", [steps.aggregate({"y": "min(x + shop)"})], lambda f: [(f.x + f.shop).min()]),
    "mean": ("price", [steps.aggregate({"y": "mean(price)"})], lambda f: [f.price.mean()]),
    "latest": ("day", [steps.aggregate({"y": "max(day)"})], lambda f: [f.day.max()]),
    "year": ("day", [steps.derive({"y": "year(day)"})], lambda f: f.day.dt.year),
    "since": (
        "day",
        [steps.filter("day >= '2024-06-01'"), steps.derive({"y": "id"})],
        lambda f: f.id[f.day >= "2024-06-01"],
    ),
    "filter": ("x", [steps.filter("x > 99"), steps.derive({"y": "x"})], lambda f: f.x[f.x > 99]),
    "flag": ("flag", [steps.filter("flag"), steps.derive({"y": "id"})], lambda f: f.id[f.flag]),
    "twice": ("x", [steps.derive({"y": "x + x"})], lambda f: f.x * 2),
    "renamed": ("x", [steps.select(rename={"x": "z"}), steps.derive({"y": "greatest(z, z)"})], lambda f: f.x),
    "join": ("shop", [steps.join(SHOPS, on="shop"), steps.derive({"y": "rate"})], lambda f: f.shop * 10 - 5),
    "impute": (
        "price",
        [steps.impute("price", method="median"), steps.derive({"y": "price"})],
        lambda f: f.price.fillna(f.price.median()),
    ),
    "clip": (
        "x",
        [steps.clean([{"fix": "clip", "column": "x", "high": 500}]), steps.derive({"y": "x"})],
        lambda f: f.x.clip(upper=500),
    ),
    "blank": (
        "x",
        [steps.clean([{"fix": "blank", "column": "x", "high": 500}]), steps.aggregate({"y": "count(x)"})],
        lambda f: [(f.x <= 500).sum()],
    ),
    "rule": (
        "x",
        [steps.validate([rules.between("x", 0, 1000)]), steps.derive({"y": "x * 1"})],
        lambda f: f.x[f.x <= 1000],
    ),
}
WITH_ONE_STRAY = {
    "groups": ("shop", [steps.aggregate({"y": "sum(x)"}, by="shop")], lambda f: f.groupby("shop").x.sum()),
    "function": ("x", [doubled], lambda f: f.x * 2),
    "carried": ("x", [steps.select(rename={"x": "y"})], lambda f: f.x),
}


@pytest.fixture(autouse=True)
def small_heads(monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 1500)
    monkeypatch.setattr(opening, "SAMPLED_FILES", 2)


def with_strays(column, rows):
    frame = CLEAN.assign(day=CLEAN.day.dt.strftime("%d/%m/%Y")).astype({column: object})
    frame.loc[rows, column] = "see note"
    return frame


def write(frame, folder, cuts):
    folder.mkdir()
    for at, (start, end) in enumerate(itertools.pairwise([0, *cuts, len(frame)])):
        frame[start:end].to_csv(folder / f"{at}.csv", index=False)
    return folder


@pytest.mark.parametrize(
    ("name", "strays"), [*itertools.product(JOBS, [1, 6]), *itertools.product(WITH_ONE_STRAY, [1])]
)
def test_the_other_cells_keep_their_meaning_at_any_place_and_split(tmp_path, name, strays):
    column, listed, oracle = (JOBS | WITH_ONE_STRAY)[name]
    for at, (first, cuts, batch_rows) in enumerate([(0, [], 1000), (200, [], 7), (100, [100, 101, 130], 50)]):
        rows = list(range(first, first + strays))
        source = write(with_strays(column, rows), tmp_path / f"in{at}", cuts)
        job = dqlab.Pipeline(listed, batch_rows=batch_rows).run(source, output=tmp_path / f"out{at}")
        expected = list(oracle(CLEAN.drop(rows)))
        found = dqlab.read(job.output)["y"].tolist()
        assert found == (expected if name == "latest" else pytest.approx(expected))
        assert (job.quarantine() == "see note").sum().sum() == strays


@pytest.mark.parametrize("name", ["max", "mean", "latest", "filter", "join", "impute"])
def test_the_same_holds_for_a_frame_with_a_column_of_text(tmp_path, name):
    column, listed, oracle = JOBS[name]
    frame = with_strays(column, [5])
    frame[column] = frame[column].map(str, na_action="ignore")
    job = dqlab.Pipeline(listed).run(frame, output=tmp_path / "out")
    expected = list(oracle(CLEAN.drop(5)))
    assert dqlab.read(job.output)["y"].tolist() == (expected if name == "latest" else pytest.approx(expected))
    assert job.quarantine()["_row"].tolist() == [5]


@pytest.mark.parametrize("first", [0, 200])
@pytest.mark.parametrize("cells", [["12b", "7a", "3c", "9d"], ["00501"]])
def test_codes_that_no_step_computes_with_stay_as_they_are(tmp_path, first, cells):
    frame = CLEAN[["id", "x"]].astype({"x": str})
    frame.loc[first : first + len(cells) - 1, "x"] = cells
    job = dqlab.Pipeline([steps.filter("id >= 0")]).run(
        write(frame, tmp_path / "in", []), output=tmp_path / "o"
    )
    assert dqlab.read(job.output)["x"].tolist() == frame["x"].tolist()


@pytest.mark.parametrize("row", [0, 200])
def test_a_step_that_deals_with_the_stray_gets_it(tmp_path, row):
    source = write(with_strays("x", [row, row + 1]), tmp_path / "in", [])
    fix = steps.clean([{"fix": "map", "column": "x", "mapping": {"see note": "5000"}}])
    job = dqlab.Pipeline([fix, steps.aggregate({"y": "max(x)"})]).run(source, output=tmp_path / "a")
    assert (dqlab.read(job.output)["y"].tolist(), job.rows["quarantined"]) == ([5000], 0)
    strict = steps.validate([rules.has_type("x", "number", max_count=1)])
    assert not dqlab.Pipeline([strict]).run(source, output=tmp_path / "b").passed


@pytest.mark.parametrize("row", [0, 400])
def test_a_stray_in_a_look_up_table_changes_no_other_row(tmp_path, row):
    lines = [f"{n},{n * 10 - 5}" for n in range(1, 500)]
    lines[row:row] = ["closed,1", "777,ask"]
    (tmp_path / "shops.csv").write_text("\n".join(["shop,rate", *lines]))
    listed = [steps.join(tmp_path / "shops.csv", on="shop"), steps.aggregate({"y": "max(rate)"})]
    job = dqlab.Pipeline(listed).run(CLEAN, output=tmp_path / "out")
    assert dqlab.read(job.output)["y"].tolist() == [115]
