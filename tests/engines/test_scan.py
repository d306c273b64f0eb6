"""dqlab.scan and validation of files, against pandas and against the same rows held in memory."""

import sqlite3
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import assert_same_metrics, assert_same_value, reloaded
from pandas.testing import assert_frame_equal, assert_series_equal
from scan_helpers import TABLES, orders, rules_of_every_sort, write_parts

import dqlab
from dqlab import rules
from dqlab.common import parallel
from dqlab.engines import tasks
from dqlab.state.summariser import Summariser, settled
from dqlab.validation.executor import out_of_core


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(tasks, "MOST_ROWS", 700)


def scanned(frame, tmp_path, **options):
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=450)
    return dqlab.scan(tmp_path / "rows.parquet", keep_rows=0, **options)


@pytest.mark.parametrize("parts", [1, 6])
def test_a_scan_says_what_the_rows_in_memory_say(tmp_path, parts):
    frame, options = orders(), {"by": "shop", "key": "id", "tz": "Europe/Paris"}
    dq = dqlab.scan(write_parts(frame, tmp_path / "orders", parts), keep_rows=0, **options)
    held = dqlab.DataQuality(frame, **options)
    assert_same_metrics(dq, held)
    assert dq.options.describe() == held.options.describe()
    for call in (("median", "price"), ("correlation", "price", "items")):
        assert_series_equal(dq.series(*call, group="west"), held.series(*call, group="west"))
    assert_series_equal(
        dq.series("mean", "price").reset_index(drop=True),
        frame.groupby(frame["at"].dt.date).price.mean().reset_index(drop=True),
        check_names=False,
    )
    assert_frame_equal(dq.findings().to_frame(), held.findings(cells=False).to_frame())
    assert any("Duplicate rows" in note for note in dq.findings().skipped)


def test_what_needs_no_rows_works_and_the_rest_says_why_not(tmp_path):
    frame = orders()
    frame.loc[1920:1967, "price"] = np.nan
    dq = scanned(frame, tmp_path)
    assert dq.anomalies(columns=["price"])["start"].iloc[0] == pd.Timestamp("2024-04-10")
    assert dq.suggest().validate(frame.iloc[480:528]).passed
    assert reloaded(dq).append(frame.iloc[:5]).metric("rows") == 3005
    with pytest.raises(dqlab.RowsUnavailable, match="needs the rows"):
        dq.metric("duplicate_rows")


def test_a_small_file_keeps_its_rows_up_to_keep_rows(tmp_path):
    pd.DataFrame({"a": [1, 1, 2]}).to_csv(path := tmp_path / "small.csv", index=False)
    assert dqlab.scan(path).metric("duplicate_rows") == 1
    assert dqlab.scan(path, keep_rows=2).metric("sum", "a") == 4
    assert dqlab.scan(path, keep_rows=2, summaries=["duplicates"]).metric("duplicate_rows") == 1
    with pytest.raises(dqlab.RowsUnavailable):
        dqlab.scan(path, keep_rows=2).metric("duplicate_rows")


def spaced(*stretches):
    steps = np.concatenate([np.full(rows, pd.Timedelta(step).value // 1000) for rows, step in stretches])
    return pd.DataFrame({"at": np.cumsum(steps).astype("M8[us]"), "n": np.arange(len(steps)) % 7})


@pytest.mark.parametrize(
    ("frame", "window"),
    [
        (spaced((1500, "1s"), (1500, "1h")), "1D"),
        (spaced((3000, "5D")), "1MS"),
        (spaced((2800, "3D"), (4000, "1s")), "1D"),
        (spaced((100, "1s")), "1min"),
        (spaced((2000, "1h")).assign(at=lambda f: f["at"].where(f.index > 900)), "1D"),
        (spaced((2000, "1h")).assign(other=lambda f: f["at"].where(f.index > 900)), None),
    ],
)
def test_the_automatic_window_suits_the_whole_file(tmp_path, frame, window):
    dq, held = scanned(frame, tmp_path), dqlab.DataQuality(frame)
    assert dq.options.window == held.options.window == window
    assert_series_equal(dq.series("sum", "n"), held.series("sum", "n"))


def test_windows_that_were_widened_in_error_are_made_again(tmp_path):
    frame = (
        spaced((3000, "4D"), (20_000, "1s")).iloc[:700].assign(at=lambda f: f["at"] + pd.Timedelta("9000D"))
    )
    frame.loc[:30, "at"] = pd.date_range("1950", periods=31)  # Many of one file's rows, but strays in all.
    folder = tmp_path / "parts"
    folder.mkdir()
    frame.to_parquet(folder / "0.parquet")
    rest = spaced((2000, "1h")).assign(at=lambda f: f["at"] + pd.Timedelta("9000D"))
    rest.to_parquet(folder / "1.parquet")
    dq = dqlab.scan(folder, keep_rows=0)
    assert dq.options.window == "1D"
    assert_series_equal(dq.series("rows"), dqlab.DataQuality(pd.concat([frame, rest])).series("rows"))


def test_ranges_of_rows_cover_all_parts(tmp_path):
    frame = orders().drop(columns="at")
    dq = dqlab.scan(write_parts(frame, tmp_path / "parts", 7), keep_rows=0)
    dq.weights.set(0, 100, 0.5)
    totals = dq.series("sum", "items")
    assert len(totals) == 60
    assert totals.tolist() == np.add.reduceat(frame["items"].to_numpy(), totals.index).tolist()


def test_the_result_does_not_depend_on_the_size_of_batches():
    table, saved = pa.table(orders()), set()
    for size in (97, 700, 5000):
        summariser = Summariser(settled(table), threads=size == 97)
        for batch in table.to_batches(size):
            summariser.add(batch)
        saved.add(dqlab.DataQuality._of(summariser.summary().state()).to_bytes())
    assert len(saved) == 1


def test_shared_scans_keep_awkward_values_exact():
    random, rows = np.random.default_rng(1), 1500
    gappy = random.random(rows) < 0.3
    frame = pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9, rows), "D"),
            "far": 1e12 + random.integers(0, 9, rows) / 8,
            "gappy": np.where(gappy, np.nan, random.normal(size=rows)),
            "still": np.where(gappy, random.normal(size=rows) * 1e6, 0.1),  # Constant wherever gappy is not.
            "huge": 2**62 + random.integers(0, 5, rows),
            "wide": random.choice([-16383, 16383, 0], rows),
            "endless": random.choice([np.inf, -0.0, 1.0, 2.0], rows),
            "flag": pd.array(random.choice([True, False, None], rows), "boolean"),
            "late": np.where(np.arange(rows) < 800, np.nan, random.integers(0, 3, rows)),
            "a": random.choice(["x", "y", None], rows),
            "b": pd.Categorical(random.choice(["y", "z", None], rows)),
        }
    )
    summariser = Summariser(widening=True)
    summariser.add(frame)
    dq, held = dqlab.DataQuality._of(summariser.summary().state()), dqlab.DataQuality(frame)
    assert_same_metrics(dq, held)
    assert dq.series("correlation", "gappy", "still").isna().all()
    by_day = (frame["far"] - 1e12).groupby(frame["at"]).corr(frame["gappy"])
    assert dq.series("correlation", "far", "gappy").tolist() == pytest.approx(by_day.tolist(), rel=1e-9)
    assert dq.metric("equal_rate", "a", "b") == (frame.a == frame.b.astype(object)).sum() / len(
        frame[["a", "b"]].dropna()
    )


@pytest.fixture
def changing(tmp_path):
    """Beyond the rows that the reader infers types from."""
    lines = ["n,shop", *(f"{n},a-long-name-of-a-shop" for n in range(150_000)), "n/k,b", "", "7.5,b"]
    (path := tmp_path / "changing.csv").write_text("\n".join(lines) + "\n")
    return path


def test_a_cell_that_does_not_fit_is_reported_with_its_text(changing, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_ROWS", 2**16)
    with pytest.warns(UserWarning, match="n/k") as caught:
        dq = dqlab.scan(changing, keep_rows=0)
    assert "n has 1 cell whose text does not fit" in str(caught[0].message)
    assert dq.metric("sum", "n") == sum(range(150_000)) + 7.5
    cells = reloaded(dq.merge(dq)).findings().cells()
    assert cells[["row", "column", "value"]].to_numpy().tolist() == [
        [150_000, "n", "n/k"],
        [300_002, "n", "n/k"],
    ]
    private = reloaded(dq, values=False).findings().to_frame()
    assert "unparsed_values" in set(private["kind"])
    assert not private["message"].str.contains("n/k").any()
    assert "unparsed_values" not in set(dq.sync(pd.DataFrame({"n": [1]})).findings().to_frame()["kind"])


def test_a_small_file_is_scanned_as_it_is_read(changing):
    assert_frame_equal(
        dqlab.scan(changing).profile().to_frame(), dqlab.read(changing).dq.profile().to_frame()
    )


def test_rules_see_the_raw_text_of_a_cell_that_does_not_fit(changing, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_ROWS", 2**16)
    report = dqlab.Suite([rules.not_null("n"), rules.has_type("n", "number")]).validate(changing)
    assert report.to_frame()["failing"].tolist() == [0, 1]
    assert report.failing_rows()["n"].to_dict() == {150_000: "n/k"}


def test_skipped_rows_are_reported(tmp_path):
    (path := tmp_path / "titled.csv").write_text("Sales report\n\nn,m\n1,2\n,\n3,4\n")
    with pytest.warns(UserWarning, match="skipped"):
        found = dqlab.scan(path, keep_rows=0).findings().to_frame()
    assert found.loc[found["kind"] == "skipped_rows", "rows"].sum() >= 1


def test_a_query_is_read_on_the_thread_of_its_connection():
    connection = sqlite3.connect(":memory:")
    orders().drop(columns="at").to_sql("orders", connection, index=False)
    dq = dqlab.scan("select * from orders", connection=connection, keep_rows=10)
    assert dq.metric("sum", "items") == orders()["items"].sum()
    connection.close()


def test_a_file_with_no_rows(tmp_path):
    (path := tmp_path / "none.csv").write_text("a,b\n")
    assert list(dqlab.scan(path, keep_rows=0).profile().to_frame().index) == ["a", "b"]
    assert dqlab.Suite([rules.unique("a")]).validate(path).to_frame()["status"].tolist() == ["not evaluated"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windw": "1D"}, "Did you mean 'window'"),
        ({"time": "when"}, "no column 'when'"),
        ({"window": "1s"}, "the limit is 200,000"),
        ({"client": "a cluster"}, "takes a dask.distributed.Client"),
    ],
)
def test_bad_options_are_refused_and_leave_no_thread(tmp_path, options, message):
    with pytest.raises(dqlab.Error, match=message):
        scanned(orders(), tmp_path, **options)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("dqlab-reader")]


def test_files_get_the_verdicts_of_the_whole_table(tmp_path):
    frame, suite = orders(), dqlab.Suite(rules_of_every_sort())
    found = suite.validate(write_parts(frame, tmp_path / "parts", 3), tables=TABLES)
    expected = suite.validate(frame, tables=TABLES)
    assert_same_value(found.to_frame(), expected.to_frame())
    assert_frame_equal(found.segments(), expected.segments())
    assert_frame_equal(found.failing_rows(), expected.failing_rows(), check_dtype=False)
    assert found.failing_rows(rules.unique("id")).index.tolist() == [2997, 2998, 2999]
    assert [len(side) for side in found.split()] == [len(side) for side in expected.split()]


def test_rules_of_rows_keys_and_summaries_take_one_pass_and_gather_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(out_of_core, "MOST_GATHERED_BYTES", 0)
    passes, chunks = [], tasks.FileTask.chunks
    monkeypatch.setattr(tasks.FileTask, "chunks", lambda task: passes.append(task) or chunks(task))
    listed = [rules.between("items", 0, 9), rules.unique("id"), rules.metric("mean", "price", low=1)]
    report = dqlab.Suite([*listed, rules.increasing("id")]).validate(write_parts(orders(), tmp_path / "p", 1))
    assert report.to_frame()["status"].tolist() == ["failed", "failed", "passed", "error"]
    assert "needs its columns in one place" in report.to_frame()["message"].iloc[-1]
    assert len(passes) == 1


def test_a_failing_part_stops_the_others():
    def work(part):
        while part:
            parallel.stop_if_given_up()
        raise KeyError(part)

    with pytest.raises(KeyError):
        list(parallel.each(work, [1, 0, 2], threads=2))


def test_a_saved_scan_still_opens_with_what_reading_lost():
    found = dqlab.load(Path(__file__).parents[1] / "samples" / "scanned-with-losses.dq").findings()
    assert found.cells()[["row", "value"]].to_numpy().tolist() == [[1, "n/k"]]
    assert "skipped_rows" in set(found.to_frame()["kind"])


@pytest.mark.parametrize("files", [1, 3])
def test_progress_rises_to_the_whole(tmp_path, monkeypatch, files):
    shares = []
    monkeypatch.setattr(
        "dqlab.common.progress.ProgressBar.report", lambda _pace, share, _: shares.append(share)
    )
    for part in range(files):
        pd.DataFrame({"n": range(900)}).to_parquet(tmp_path / f"{part}.parquet", row_group_size=300)
    dqlab.scan(tmp_path, keep_rows=0)
    assert shares == sorted(shares)
    assert shares[0] <= 1 / files
    assert shares[-1] == 1
