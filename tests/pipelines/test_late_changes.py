"""What only later rows or files show. `dqlab.read`, which sees every value, is the oracle."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dqlab
from dqlab import rules
from dqlab.io import opening
from dqlab.pipelines import Job, steps

pytestmark = pytest.mark.filterwarnings("ignore:Later rows called for")

LATE = {
    "fraction.csv": "a,b\n" + "1,2\n" * 300 + "1,1.125\n1,1e-3\n",
    "decimal_comma.csv": "a;b\n" + "0,5;2\n" * 300 + "1;2,5\n",
    "empty.csv": "a,b,c\n" + "1,,\n" * 300 + "1,3,2024-01-31\n",
    "empty_then_words.csv": "a,b\n" + "1,\n" * 300 + "1,3\n" * 300 + "1,x\n",
    "key.jsonl": '{"a": 1}\n' * 300 + '{"a": 1, "b": 2}\n' * 100 + '{"a": 1.5, "b": 2.5, "c": "x"}\n',
    "member.jsonl": '{"a": 1, "b": {"x": 1}}\n' * 100 + '{"a": 1, "b": {"x": 1, "y": "z"}}\n',
}


@pytest.fixture(autouse=True)
def small_heads(monkeypatch, tmp_path):
    monkeypatch.setattr(opening, "BLOCK", 300)
    monkeypatch.setattr(opening, "SAMPLED_FILES", 2)
    monkeypatch.chdir(tmp_path)


def put(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


def run(listed, source, output="out", **options):
    return dqlab.Pipeline(listed).run(source, output=output, progress=False, catalogue=False, **options)


@pytest.mark.parametrize("name", LATE)
def test_a_stream_gives_what_read_gives(name):
    whole = dqlab.read(put(name, LATE[name]))
    job = run([steps.filter("a > 0")], name)
    pd.testing.assert_frame_equal(dqlab.read("out"), whole, check_dtype=False)
    assert job.rows["quarantined"] == 0
    facts = ["kind", "rows", "missing_count", "max"]
    found = dqlab.scan(name, keep_rows=0).profile().to_frame()[facts]
    pd.testing.assert_frame_equal(found, whole.dq.profile().to_frame()[facts])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_column_of_one_file_among_many_is_kept(suffix):
    for at in range(3):
        table = pa.table({"a": [at], "b": [1]} | ({"extra": ["x"]} if at == 1 else {}))
        pq.write_table(table, f"{at}.parquet") if suffix == "parquet" else table.to_pandas().to_csv(
            f"{at}.csv", index=False
        )
    job = run([steps.select(drop=["b"])], f"*.{suffix}")
    assert dqlab.read("out")["extra"].fillna("").tolist() == ["", "x", ""]
    assert '"extra" as string' in job.notes[0]
    again = Job.load("out").rerun("again", progress=False, catalogue=False)
    assert again.compare(job).query("section == 'output'")["same"].all()
    assert not run([steps.select(["a"])], f"*.{suffix}", "narrow").notes


def test_steps_and_rules_may_use_a_column_that_starts_empty():
    name = put("a.csv", LATE["empty.csv"])
    assert run([steps.filter("b > 2")], name).rows["out"] == 1
    assert dqlab.Suite([rules.has_type("b", "number")]).validate(name).passed


def test_a_given_type_stands_and_words_do_not_widen():
    name = put("a.csv", "a,b,c\n" + "1,2,3\n" * 300 + "1.5,2,3\n1,2.5,3\n1,2,007\n1,2,oops\n")
    job = run([steps.filter("a > 0")], name, schema={"a": "integer"})
    assert job.quarantine()[["a", "c"]].to_numpy().tolist() == [["1.5", "3"], ["1", "007"], ["1", "oops"]]
    with pytest.warns(UserWarning, match="does not fit"):
        assert dqlab.scan(name, keep_rows=0, schema={"a": "integer"}).metric("max", "b") == 2.5


def test_what_may_be_thousands_is_not_taken_for_a_fraction():
    job = run([steps.filter("b > 0")], put("a.csv", "a;b\n" + "1;2\n" * 300 + "1;1.500\n"))
    assert job.quarantine()["b"].tolist() == ["1.500"]


def test_an_object_sees_each_row_once():
    class Counting:
        rows = 0

        def __call__(self, batch):
            self.rows += len(batch)
            return batch

        def finish(self):
            return self.rows

    job = run([steps.function(Counting(), name="count")], put("a.csv", LATE["fraction.csv"]))
    assert (job.results("count"), job.rows["out"]) == ([302], 302)


def test_what_is_left_out_and_is_no_row_is_told():
    name = put("a.json", json.dumps({"count": 1, "rows": [{"a": 1}]}))
    assert 'key "count"' in run([steps.filter("a > 0")], name).notes[0]
    with pytest.warns(UserWarning, match='left something out, at a.json, key "count"'):
        assert "skipped_content" in dqlab.scan(name, keep_rows=0).findings().to_frame()["kind"].tolist()


def test_a_comparison_shows_other_reading_options():
    name, listed = put("a.csv", "a\n01/02/2024\n"), [steps.select(["a"])]
    facts = run(listed, name, day_first=True).compare(run(listed, name, "other", day_first=False))
    assert facts.query("section == 'definition' and not same")["measure"].tolist() == ["day_first"]
