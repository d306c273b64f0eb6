"""Running a job again never gives old output, and a job never takes another's output for its own."""

import importlib
import math
import os
import shutil
import sqlite3
import types

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pipeline_helpers import frame_of, write_parts

import dqlab
from dqlab import rules
from dqlab.pipelines import Catalogue, Job, steps

FRAME = pd.DataFrame({"n": range(30)})
SOURCES = {
    "an opened file": "int(open(os.path.join(str(HERE), 'rate' + '.' + name())).read())",
    "a file given": "pq.read_table(path)['rate'][0].as_py()",
    "a file in a named folder": "pq.read_table(f'{HERE}/rate.parquet')['rate'][0].as_py()",
    "a file that Arrow opens": "pq.read_table(f'rate_{len(name())}.parquet')['rate'][0].as_py()",
    "a file in a query": "pq.read_table('from rate_3.parquet'.split()[1])['rate'][0].as_py()",
    "a file opened for update": "int(open(name().upper(), 'r+').read())",
    "a file that comes": "2 + os.path.exists('extra.json')",
    "a variable that comes": "int(os.environ.get('EXTRA_OF_TEST', 2))",
    "a database": "sqlite3.connect(HERE / 'rate.db').execute('pragma user_version').fetchone()[0]",
    "a variable": "int(os.environ['RATE_OF_TEST'])",
    "a global": "RATE",
    "a global that it fills": "CACHE.setdefault('rate', 1)",
    "a helper": "helper()",
    "a helper in an object": "SPACE.helper()",
    "a module's value": "settings.RATE",
    "a class's value": "Settings.RATE",
    "a frame": "int(TABLE.rate[0])",
    "a password": "len(password)",
}


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: 1)


@pytest.mark.parametrize("source", SOURCES)
def test_a_change_in_what_a_function_reads_is_never_resumed_or_called_done(tmp_path, monkeypatch, source):
    scope = {
        "__name__": "mine",
        "HERE": tmp_path,
        "pq": pq,
        "sqlite3": sqlite3,
        "settings": types.ModuleType("s"),
    }
    exec(
        "import os\nclass Settings: pass\ndef name(): return ''.join('txt')\n"
        "def scaled(batch, path=None, password=None):\n"
        "    assert batch['n'][0].as_py() < 20 or not (HERE / 'broken').exists()\n"
        f"    return batch.to_pandas() * ({SOURCES[source]})",
        scope,
    )

    def run(rate, output="out"):
        (tmp_path / "rate.txt").write_text(str(rate))
        pq.write_table(pa.table({"rate": [rate]}), tmp_path / "rate.parquet")
        (tmp_path / "TXT").write_text(str(rate))
        if not os.path.exists("rate_3.parquet") or pq.read_table("rate_3.parquet")["rate"][0].as_py() != rate:
            shutil.copy("rate.parquet", "rate_3.parquet")
        if rate > 2:
            (tmp_path / "extra.json").write_text(str(rate))
            monkeypatch.setenv("EXTRA_OF_TEST", str(rate))
        with sqlite3.connect(tmp_path / "rate.db") as database:
            if database.execute("pragma user_version").fetchone()[0] != rate:
                database.execute(f"pragma user_version = {rate}")
        database.close()
        monkeypatch.setenv("RATE_OF_TEST", str(rate))
        exec(f"def helper(): return {rate}", scope)
        scope.update(RATE=rate, CACHE={"rate": rate}, TABLE=pd.DataFrame({"rate": [rate]}))
        scope["SPACE"] = types.SimpleNamespace(helper=scope["helper"])
        scope["settings"].RATE = scope["Settings"].RATE = rate
        given = {
            "a file given": {"path": str(tmp_path / "rate.parquet")},
            "a password": {"password": "q" * rate},
        }
        step = steps.function(scope["scaled"], arguments=given.get(source))
        return dqlab.Pipeline([step]).run(tmp_path / "in", output=tmp_path / output)

    monkeypatch.chdir(tmp_path)
    write_parts(FRAME, tmp_path / "in", [10, 20])
    for rate, output in [(2, "out"), (3, "same")]:
        (tmp_path / "broken").touch()
        with pytest.raises(dqlab.Error, match="AssertionError"):
            run(rate, output)
        (tmp_path / "broken").unlink()
        job = run(3, output)
        assert frame_of(job)["n"].tolist() == [3 * n for n in range(30)]
        assert sum(own["resumed"] for own in job.manifest["provenance"]["inputs"]) == (2 if rate == 3 else 0)
    assert run(3, "same").key == job.key
    with pytest.raises(dqlab.Error, match="written once"):
        run(4)


def test_a_log_that_the_function_keeps_is_no_change(tmp_path):
    calls, log = [], tmp_path / "calls.log"
    log.write_text("start\n")

    def logging(batch):
        calls.append(len(batch))
        with log.open("a") as file:
            file.write(f"{len(calls)}\n")
        return batch

    first = dqlab.Pipeline([logging]).run(FRAME, output=tmp_path / "out")
    before = len(calls)
    assert dqlab.Pipeline([logging]).run(FRAME, output=tmp_path / "out").key == first.key
    assert len(calls) == before
    with pytest.raises(dqlab.Error, match="resume=False"):
        dqlab.Pipeline([logging]).run(FRAME, output=tmp_path / "out", resume=False)


def test_a_file_that_the_function_writes_with_arrow_is_no_change(tmp_path, monkeypatch):
    def dumping(batch):
        pq.write_table(pa.table(batch), f"dump_{len(batch)}.parquet")
        return batch

    monkeypatch.chdir(tmp_path)
    first = dqlab.Pipeline([dumping]).run(FRAME, output="out")
    assert dqlab.Pipeline([dumping]).run(FRAME, output="out").key == first.key


def test_a_rerun_names_the_variable_that_changed_its_output(tmp_path, monkeypatch):
    first = dqlab.Pipeline([lambda batch: batch.to_pandas() * int(os.getenv("RATE_OF_TEST", "1"))]).run(
        FRAME, output=tmp_path / "a"
    )
    monkeypatch.setenv("RATE_OF_TEST", "2")
    with pytest.warns(UserWarning, match=r"differ.*RATE_OF_TEST"):
        assert frame_of(first.rerun(tmp_path / "b", source=FRAME))["n"].max() == 58
    monkeypatch.delenv("RATE_OF_TEST")
    with pytest.raises(dqlab.Error, match=r"another version of \$RATE_OF_TEST"):
        first.pipeline.run(FRAME, output=tmp_path / "b")


@pytest.mark.parametrize(
    ("function", "listens"),
    [
        (lambda batch: batch.to_pandas() * math.pi, False),
        (lambda batch, read=pd.read_csv: batch, True),
        (lambda batch: sqlite3.threadsafety and batch, True),
    ],
)
def test_code_that_only_computes_leaves_no_hook_in_the_process(tmp_path, monkeypatch, function, listens):
    calls = []
    monkeypatch.setattr("dqlab.pipelines.dependencies._listen", lambda: calls.append(1))
    dqlab.Pipeline([function]).run(FRAME, output=tmp_path / "out")
    assert bool(calls) == listens


def test_a_helper_that_is_imported_in_the_function_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "rates_of_test.py").write_text("RATE = 2\n")

    def scaled(batch):
        from rates_of_test import RATE

        return batch.to_pandas() * RATE

    dqlab.Pipeline([scaled]).run(FRAME, output=tmp_path / "out")
    monkeypatch.setattr(importlib.import_module("rates_of_test"), "RATE", 3)
    with pytest.raises(dqlab.Error, match="other code"):
        dqlab.Pipeline([scaled]).run(FRAME, output=tmp_path / "out")


@pytest.mark.parametrize("kind", ["rules", "fixes", "table", "foreign key", "a rule's function"])
def test_each_run_reads_the_files_of_its_steps_again(tmp_path, kind):
    path = tmp_path / ("file.yaml" if kind in ("rules", "fixes") else "file.csv")

    def write(most):
        if kind == "rules":
            dqlab.Suite([rules.between("n", high=most)]).save(tmp_path / f"{most}.yaml")
        elif kind == "fixes":
            dqlab.Fixes([{"fix": "clip", "column": "n", "high": most}]).save(tmp_path / f"{most}.yaml")
        else:
            FRAME[: most + 1].to_csv(tmp_path / f"{most}.csv", index=False)
        shutil.copy(tmp_path / f"{most}{path.suffix}", path)

    write(5)
    step = {
        "rules": lambda: steps.validate(path),
        "fixes": lambda: steps.clean(path),
        "table": lambda: steps.join(path, on="n", unmatched="drop"),
        "foreign key": lambda: steps.validate([rules.foreign_key("n", "known")], tables={"known": path}),
    }.get(kind, lambda: steps.validate([rules.satisfies(lambda n: n.isin(pd.read_csv(path)["n"]), "n")]))()
    pipeline = dqlab.Pipeline([step])
    first = pipeline.run(FRAME, output=tmp_path / "a")
    write(9)
    assert frame_of(pipeline.run(FRAME, output=tmp_path / "b"))["n"].max() == 9
    with pytest.raises(dqlab.Error, match="written once"):
        pipeline.run(FRAME, output=tmp_path / "a")
    if kind in ("rules", "fixes"):
        assert frame_of(first.rerun(tmp_path / "c", source=FRAME))["n"].max() == 5
    else:
        with pytest.raises(dqlab.Error, match=r"file\.csv changed"):
            first.rerun(tmp_path / "c", source=FRAME)


def checked(most, output, *more):
    return dqlab.Pipeline([steps.validate([rules.between("n", high=most)]), *more]).run(FRAME, output=output)


@pytest.mark.parametrize("more", [[], [steps.profile()]])
def test_a_replaced_output_says_so_everywhere(tmp_path, more):
    old = checked(27, tmp_path / "out", *more)
    assert (old.output_status, old.dq.metric("rows")) == ("present", 28)
    shutil.rmtree(tmp_path / "out")
    assert old.output_status == "missing"
    new = checked(20, tmp_path / "out", *more)
    for job in (old, Catalogue().get(old.key)):
        for call in (lambda job=job: job.dq, job.quarantine):
            with pytest.raises(dqlab.Error, match=f"is gone.*now holds the job {new.key}"):
                call()
        assert "is gone" in repr(job)
        assert "is gone" in job.explore()._picture()
        assert "replaced" in repr(new.explore(against=job))
        assert new.compare(job).query("section == 'folder'")[["this", "other"]].to_numpy().tolist() == [
            ["present", "replaced"]
        ]
    statuses = Catalogue().to_frame().set_index("key")["output_status"]
    assert statuses[[new.key, old.key]].tolist() == ["present", "replaced"]


@pytest.mark.parametrize("path", ["part-000000.parquet", "_quarantine/validate/part-000000.parquet"])
@pytest.mark.parametrize("is_removed", [True, False])
def test_a_damaged_output_is_not_called_done(tmp_path, path, is_removed):
    file = checked(27, tmp_path / "out").output / path
    file.unlink() if is_removed else file.write_bytes(file.read_bytes()[::-1])
    with pytest.raises(dqlab.Error, match=f"damaged: {path}"):
        checked(27, tmp_path / "out")
    job = Job.load(tmp_path / "out")
    with pytest.raises(dqlab.Error, match="damaged"):
        job.quarantine() if "quarantine" in path else job.dq


def test_an_output_never_becomes_a_part_of_another_dataset(tmp_path):
    source, pipeline = write_parts(FRAME, tmp_path / "in"), dqlab.Pipeline([steps.filter("n > 0")])
    done = pipeline.run(source, output=tmp_path / "done")
    for given, output, said in [
        (f"{source}/**/*.arrow", source / "out", "inside the source"),
        (source, done.output / "more", "output of another job"),
    ]:
        with pytest.raises(dqlab.Error, match=said):
            pipeline.run(given, output=output)
    with pytest.raises(dqlab.Error, match="inside the source"):
        dqlab.Pipeline([steps.join(source, on="n")]).run(FRAME, output=source / "out")
    with pytest.raises(dqlab.Error, match="catalogue is inside"):
        pipeline.run(source, output=tmp_path / "new", catalogue=tmp_path / "new/jobs")
    assert pipeline.run(f"{source}/*.arrow", output=source / "out").rows["out"] == 29
