"""The number of threads changes no result, and a limit of one starts none."""

import threading

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv

import dqlab
from dqlab.pipelines import steps


def job(frame, folder):
    pipeline = dqlab.Pipeline([steps.filter("dep_delay > 0")])
    pipeline.run(
        folder.parent / "flights.csv", output=folder, progress=False, catalogue=folder.parent / "jobs"
    )
    return dqlab.read(folder)


CALLS = {
    "profile": lambda frame, _: dqlab.DataQuality(frame).profile().to_frame(),
    "findings": lambda frame, _: dqlab.DataQuality(frame).findings().to_frame(),
    "anomalies": lambda frame, _: dqlab.DataQuality(frame).anomalies(),
    "suggest": lambda frame, _: dqlab.DataQuality(frame).suggest().to_frame(),
    "read": lambda _, folder: dqlab.read(folder.parent / "flights.csv"),
    "scan": lambda _, folder: dqlab.scan(folder.parent / "flights.csv").profile().to_frame(),
    "job": job,
}


@pytest.fixture(scope="module")
def folder(all_flights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    csv.write_csv(pa.Table.from_pandas(all_flights), folder / "flights.csv")
    return folder


@pytest.fixture
def set_cpu_count():
    before = pa.cpu_count()
    yield pa.set_cpu_count
    pa.set_cpu_count(before)


@pytest.mark.parametrize("name", CALLS)
def test_one_thread_gives_what_four_give(name, all_flights, folder, set_cpu_count, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(
        threading.Thread, "start", lambda thread: (started.append(thread.name), start(thread))
    )
    frame = all_flights.iloc[::3]
    set_cpu_count(1)
    alone = CALLS[name](frame, folder / f"{name}-1")
    assert [thread for thread in started if thread.startswith(("dqlab_", "dqlab-reader"))] == []
    set_cpu_count(4)
    together = CALLS[name](frame, folder / f"{name}-4")
    # A CSV file is parsed on Arrow's own threads, which Python does not see.
    assert name == "read" or any(thread.startswith("dqlab") for thread in started)
    pd.testing.assert_frame_equal(alone, together, check_exact=True)
