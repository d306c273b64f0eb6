"""On a real cluster of worker processes, results equal one machine's."""

import subprocess
import sys
from dataclasses import dataclass, replace

import cluster
import pandas as pd
import pytest
from cluster import client  # noqa: F401
from helpers import assert_same_metrics, assert_same_value
from pandas.testing import assert_frame_equal, assert_series_equal
from scan_helpers import TABLES, orders, rules_of_every_sort, write_parts

import dqlab
from dqlab import rules
from dqlab.common import parallel
from dqlab.engines import sources

dd = pytest.importorskip("dask.dataframe")
# ruff: noqa: F811


def test_the_accessor_is_there_when_dask_is_imported_later():
    script = (
        "import sys, dqlab; assert 'dask' not in sys.modules\n"
        "import dask.dataframe as dd; assert 'dq' in dd.DataFrame._accessors\n"
        # The other order, with no second start of Python.
        "import importlib; del dd.DataFrame.dq; importlib.reload(dqlab.accessor); dd.DataFrame.dq"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


def test_dq_of_partitions_equals_that_of_the_frame(client):
    frame = orders().set_index("at")
    partitions = dd.from_pandas(frame, npartitions=5)
    partitions = partitions[partitions["id"] >= 600]  # The first partition is empty.
    held = frame[frame["id"] >= 600].dq
    with client.as_current():
        assert_same_metrics(partitions.dq, held)
    assert_series_equal(partitions.dq.series("mean", "price"), held.series("mean", "price"))


def test_options_rules_and_batches_survive_edits():
    frame = orders(400)
    partitions = dd.from_pandas(frame, npartitions=2)
    partitions.dq.configure(window="6h").accept(rules.between("items", -1, 5))
    assert partitions.dq.validate().passed
    partitions.dq.append(frame.iloc[:10])
    partitions["items"] = partitions["items"] * 2
    assert partitions.dq.metric("sum", "items") == 2 * frame["items"].sum() + frame["items"][:10].sum()
    assert (partitions.dq.options.window, len(partitions.dq.constraints)) == ("6h", 1)
    assert not partitions.dq.validate(partitions).passed
    with pytest.raises(dqlab.Error, match="no column"):
        partitions.dq.configure(by="nothing")
    assert partitions.dq.configure(by="shop").metric("rows", group="west") == (
        pd.concat([frame, frame[:10]])["shop"].eq("west").sum()
    )
    assert partitions.dq.sync(frame.iloc[:3]).metric("rows") == 3


def test_rules_hold_across_partitions(client):
    frame, suite = orders().rename(index=lambda row: row + 7), dqlab.Suite(rules_of_every_sort())
    found = suite.validate(dd.from_pandas(frame, npartitions=5), tables=TABLES, client=client)
    expected = suite.validate(frame, tables=TABLES)
    assert_same_value(found.to_frame(), expected.to_frame())
    assert_frame_equal(found.failing_rows(), expected.failing_rows(), check_dtype=False)
    for side, wanted in zip(found.split(), expected.split(), strict=True):
        assert_frame_equal(side.compute(), wanted, check_dtype=False)


def test_the_tree_has_one_shape_wherever_it_runs(client):
    for parts in (1, 5, 18):
        trees = [parallel.in_a_tree(str, range(parts), tuple, client=where) for where in (None, client)]
        assert trees[0] == trees[1]
    assert trees[0][1] == ("16", "17")


def test_a_bad_file_is_named_on_the_cluster_too(client, tmp_path):
    folder = write_parts(orders(300), tmp_path / "parts", 3)
    with open(folder / "01.csv", "a") as file:
        file.write("1,2,3,4,5,6,7\n")
    with pytest.raises(dqlab.Error, match=r"01\.csv"):
        dqlab.scan(folder, client=client)


@dataclass(frozen=True)
class Fatal:
    """A part whose first reader dies halfway."""

    part: object
    marker: object

    name = property(lambda self: self.part.name)
    size = property(lambda self: self.part.size)

    def chunks(self, columns=None):
        for chunk in self.part.chunks(columns):
            yield chunk
            cluster.die_once(self.marker)


def test_a_killed_worker_changes_nothing(client, tmp_path, monkeypatch):
    folder, suite = write_parts(orders(), tmp_path / "parts", 9), dqlab.Suite([rules.unique("id")])
    expected, opening = dqlab.scan(folder, keep_rows=0), sources.open_input
    assert suite.validate(folder, client=client).failing_rows().index.tolist() == [2997, 2998, 2999]

    def with_a_fatal_part(source):
        found = opening(source)
        return replace(found, parts=[*found.parts[:6], Fatal(found.parts[6], marker), *found.parts[7:]])

    marker = tmp_path / "died"
    monkeypatch.setattr(sources, "open_input", with_a_fatal_part)
    found = dqlab.scan(folder, keep_rows=0, client=client)
    assert marker.exists()
    assert found.to_bytes() == expected.to_bytes()


def test_a_late_column_is_kept_on_a_cluster(client, tmp_path, monkeypatch):
    monkeypatch.setattr("dqlab.io.opening.SAMPLED_FILES", 2)
    (folder := tmp_path / "parts").mkdir()
    for at, text in enumerate(["a\n1\n", "a,b\n2.5,x\n", "a\n3\n"]):
        (folder / f"{at}.csv").write_text(text)
    with pytest.warns(UserWarning, match="read again"):
        assert dqlab.scan(folder, client=client).metric("missing_count", "b") == 2
    pipeline = dqlab.Pipeline([dqlab.pipelines.steps.filter("a > 0")])
    job = pipeline.run(folder, output=tmp_path / "out", client=client, progress=False, catalogue=False)
    assert_frame_equal(dqlab.read(job.output), dqlab.read(folder))
