"""Small tables, and running a pipeline on them in partitions."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import dqlab
from dqlab.pipelines.kinds import function


def sales(rows=300):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "shop": random.choice(["Oslo", "Bergen", "Tromsø", None], rows),
            "units": random.integers(-3, 9, rows),
            "price": np.where(random.random(rows) < 0.2, np.nan, random.normal(20, 5, rows).round(2)),
            "at": pd.Timestamp("2024-03-01").as_unit("us") + pd.to_timedelta(np.arange(rows), "h"),
        }
    )


def write_parts(frame, folder, cuts=(), batch=1000):
    folder.mkdir()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for at, (start, end) in enumerate(itertools.pairwise([0, *cuts, len(frame)])):
        with pa.ipc.new_file(str(folder / f"{at}.arrow"), table.schema) as writer:
            writer.write_table(table.slice(start, end - start), batch)
    return folder


def table_of(job, folder="."):
    return ds.dataset(job.output / folder, format=job.manifest["definition"]["format"]).to_table()


def frame_of(job, folder="."):
    return table_of(job, folder).to_pandas()


def same(ours, theirs):
    ours, theirs = (own.reset_index(drop=True) for own in (ours, theirs))
    ours, theirs = (own.astype(object).where(own.notna(), None) for own in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=False, rtol=1e-9, check_column_type=False)


def digests(job):
    return [
        (own["path"], own["digest"]) for one in job.manifest["provenance"]["outputs"] for own in one["files"]
    ]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A frame is cut into uneven partitions, one of them empty, of small batches."""
    monkeypatch.setattr(
        "dqlab.pipelines.execution.partition._FOLD_TABLES", 2
    )  # As happens in a large partition.
    numbers = itertools.count()

    def running(steps, data=None, *, cuts=None, batch=70, client=None, **settings):
        data, number = sales() if data is None else data, next(numbers)
        if isinstance(data, pd.DataFrame):
            cuts = [len(data) // 3] * 2 if cuts is None else cuts
            data = write_parts(data, tmp_path / f"in-{number}", cuts, batch)
        pipeline = dqlab.Pipeline(steps, **settings)
        return pipeline.run(data, output=tmp_path / f"out-{number}", client=client, catalogue=False)

    yield running
    function.DEFINED.clear()
