"""The graph, the files, the output, resuming, the manifest, the catalogue and the command."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path

import jsonschema
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from click.testing import CliRunner
from cluster import client, die_once  # noqa: F401
from pipeline_helpers import digests, frame_of, run, sales, same, table_of, write_parts  # noqa: F401

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.pipelines import Catalogue, Job, define_step, steps
from dqlab.pipelines.code_digest import Code
from dqlab.pipelines.manifest import Manifest

# ruff: noqa: F811
SAMPLES = Path(__file__).parents[1] / "samples"
SALES = sales()
KEPT = {"id": ["1", "2", "4"], "region": ["east", "west", "east"], "total": [5.0, 22.5, 12.0]}


@pytest.fixture
def job_file(tmp_path):
    lines = [
        "id;shop;units;price",
        "1; Oslo;2;2.5",
        "2;Bergen;99;",
        "2;Oslo;1;1",
        "3;Oslo;0;3",
        "4;Oslo;3;4",
        "5;Oslo;1;-1",
    ]
    (tmp_path / "sales.csv").write_text("\n".join(lines))
    (tmp_path / "shops.csv").write_text("shop,region\nOslo,east\nBergen,west\n")
    return Path(shutil.copy(SAMPLES / "pipeline-v1.yaml", tmp_path / "job.yaml"))


@pytest.mark.parametrize(
    ("listed", "said"),
    [
        ([steps.filter("a", name="x", input="y"), steps.filter("a", name="y")], "cycle.*x → y → x"),
        ([steps.filter("a", input="sorce")], "no input 'sorce'. Did you mean 'source'"),
        ([steps.filter("a", name="x"), steps.filter("a", name="X")], "'X' is taken"),
        ([{"step": "filtre"}], "Did you mean 'filter'"),
        ([{"step": "filter", "where": "a", "name": "../up"}], "name takes"),
        ([steps.profile], "Call the step"),
    ],
)
def test_a_bad_graph_is_refused_when_it_is_made(listed, said):
    with pytest.raises(dqlab.Error, match=said):
        dqlab.Pipeline(listed)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (steps.filter("prise > 1"), "Did you mean 'price'"),
        (steps.filter("shop > 1"), "shop is"),
        (steps.filter("price"), "true or false"),
        (steps.derive({"x": "units"}), "no column 'units'"),
        (steps.aggregate({"x": "mean(shop)"}), "needs numbers"),
        (steps.validate([rules.not_null("gone")]), "no column 'gone'"),
        (steps.function("unheard_of"), "define_step"),
    ],
)
def test_a_step_that_cannot_work_is_refused_before_any_data_is_read(tmp_path, step, said):
    stream = pa.Table.from_pandas(SALES).to_reader()
    with pytest.raises(dqlab.Error, match=said):
        dqlab.Pipeline([steps.select(drop="units"), step]).run(stream, output=tmp_path / "out")
    assert len(stream.read_all()) == 300
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("version: 1", "version: 5", "line 1: This is version 5"),
        ("format: ipc", "format: csv", "line 6: There is no format"),
        ("separator", "seperator", "line 4: .*Did you mean 'separator'"),
        ("where: total", "were: total", "line 35: .*Did you mean 'where'"),
        ("total > 0", "total >", "line 34: The expression"),
        ("total > 0", "totl > 0", "line 34, Step 'filter': There is no column 'totl'"),
        ("input: watched", "input: wached", "line 49, Step 'totals': There is no input"),
        ("[kept, totals]", "[kept, total]", "line 8.*There is no output 'total'"),
        ("rule: unique", "rule: uniq", "line 24: There is no rule"),
        ("table: shops.csv", "table: !!python/name:os.getcwd x", "line 28: .*tag"),
    ],
)
def test_an_error_in_a_file_names_its_line(job_file, old, new, said):
    job_file.write_text(job_file.read_text().replace(old, new))
    with pytest.raises(dqlab.Error, match=f"job.yaml, {said}"):
        dqlab.Pipeline.load(job_file).run()


def test_a_version_1_file_runs_and_leaves_a_manifest_that_fits_the_schema(job_file, tmp_path):
    before = (tmp_path / "sales.csv").read_bytes()
    job = dqlab.Pipeline.load(job_file).run()
    assert table_of(job).to_pydict() == KEPT
    assert dqlab.read(job.output)["total"].tolist() == KEPT["total"]
    totals = {"region": ["east", "west"], "sales": [2, 1], "total": [17.0, 22.5]}
    assert table_of(job, "_outputs/totals").to_pydict() == totals
    assert job.account == "6 rows in = 3 out + 1 filtered + 2 quarantined"
    assert (tmp_path / "sales.csv").read_bytes() == before

    held = json.loads((job.output / "_manifest.json").read_text(), parse_constant=pytest.fail)
    schema = json.loads((resources.files("dqlab.pipelines") / "manifest.schema.json").read_text())
    assert schema == Manifest.model_json_schema(), "Run python tests/support/manifest_schema.py"
    for one in (held, *(json.loads(own.read_text()) for own in SAMPLES.glob("manifest-*.json"))):
        jsonschema.validate(one, schema)
    assert held == job.manifest
    made = held["provenance"]
    files = [(job.output / own["path"], own) for one in made["outputs"] for own in one["files"]]
    for path, own in [*files, *((Path(own["name"]), own) for own in [*made["inputs"], *made["tables"]])]:
        assert own["digest"] == f"xxh3_128:{xxhash.xxh3_128_hexdigest(path.read_bytes())}"
    measures = {"values", "seconds", "batch_rows", "batch_bytes", "partition_bytes", "memory_bytes", "errors"}
    assert set(job.histograms()["measure"]) == measures
    errors = job.histograms().query("step == 'validate' and measure == 'errors' and count > 0")
    assert errors[["low", "high", "count"]].to_numpy().tolist() == [[2, 4, 1]]

    job.pipeline.save(tmp_path / "again.yaml")
    assert digests(dqlab.Pipeline.load(tmp_path / "again.yaml").run(output=tmp_path / "saved")) == digests(
        job
    )
    again = Job.load(job.output).rerun(tmp_path / "again")
    facts = again.compare(job)
    assert set(facts["section"][~facts["same"]]) == {"time"}


def test_the_samples_of_version_2_open_with_their_limit_and_without_their_password(job_file, tmp_path):
    job = dqlab.Pipeline.load(shutil.copy(SAMPLES / "pipeline-v2.yaml", job_file)).run()
    assert (job.passed, job.account) == (True, "6 rows in = 5 out + 0 filtered + 1 quarantined")
    assert job.pipeline.to_yaml().startswith("version: 2")
    assert dqlab.Pipeline([steps.filter("id > 1")]).to_yaml().startswith("version: 1")
    stored = Job.load(SAMPLES / "manifest-v2.json")
    assert (stored.passed, stored.manifest["summary"]["quarantine"]["limit"]) == (True, 0.25)
    with pytest.raises(dqlab.Error, match="'converted' needs one"):
        stored.rerun(tmp_path / "again")


def test_the_sample_of_version_3_opens_with_its_seasonal_rules():
    rules = dqlab.Suite.load(SAMPLES / "rules-v3.yaml")
    loaded = dqlab.Pipeline.load(SAMPLES / "pipeline-v3.yaml").to_yaml()
    assert loaded == dqlab.Pipeline([steps.validate(rules)]).to_yaml()
    assert loaded.startswith("version: 3")
    assert "Sat-Sun" in loaded


def test_a_version_1_manifest_opens_and_its_steps_run(job_file, tmp_path):
    text = (SAMPLES / "manifest-v1.json").read_text()
    (tmp_path / "old.json").write_text(text.replace("/data", tmp_path.as_posix()))
    job = Job.load(tmp_path / "old.json")
    assert job.account == "6 rows in = 3 out + 1 filtered + 2 quarantined"
    assert job.reasons()["rows"].tolist() == [1, 1]
    assert table_of(job.pipeline.run(tmp_path / "sales.csv", output=tmp_path / "new")).to_pydict() == KEPT


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"version": 1', '"version": 3', "Upgrade dqlab"),
        ('"accounts"', '"acounts"', "damaged: the manifest.summary lacks accounts"),
        ('"passed": true', '"passed": []', "damaged: the manifest.summary.passed is wrong"),
        ('"merged"', '"marged"', r"damaged: the manifest.summary.accounts.0.rows is wrong .*lacks merged"),
        ('"summary": {', '"summary": ', "not JSON"),
        ("dqlab-manifest", "other", "not the manifest"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, old, new, said):
    (tmp_path / "_manifest.json").write_text((SAMPLES / "manifest-v1.json").read_text().replace(old, new, 1))
    with pytest.raises(dqlab.Error, match=said):
        Job.load(tmp_path)


@pytest.mark.parametrize("name", ["manifest-v1.json", "manifest-v2.json"])
def test_a_stored_manifest_is_given_back_as_it_was_written(name):
    assert Job.load(SAMPLES / name).manifest == json.loads((SAMPLES / name).read_text())


@pytest.mark.parametrize("form", ["parquet", "ipc"])
def test_the_output_has_one_schema_and_full_batches(run, form):
    job = run([steps.filter("id >= 10")], format=form, batch_rows=64)
    sizes, schemas = [], set()
    for path in sorted(job.output.glob("part-*")):
        if form == "ipc":
            file = pa.ipc.open_file(path.read_bytes())
            sizes.append([len(file.get_batch(at)) for at in range(file.num_record_batches)])
        else:
            file = pq.ParquetFile(path)
            sizes.append([len(file.read_row_group(at)) for at in range(file.num_row_groups)])
        schemas.add(file.schema if form == "ipc" else file.schema_arrow)
    assert (sizes, len(schemas)) == ([[64, 26], [], [64, 64, 64, 8]], 1)


@pytest.mark.parametrize(("name", "kept"), [(None, {}), ("id", {"id": [1001, 7]})])
def test_an_index_of_integers_is_written_if_it_has_a_name(tmp_path, name, kept):
    frame = pd.DataFrame({"x": [1, 2]}, index=pd.Index([1001, 7], name=name))
    job = dqlab.Pipeline([steps.filter("x > 0")]).run(frame, output=tmp_path / "out")
    assert table_of(job).to_pydict() == kept | {"x": [1, 2]}


def test_a_manifest_holds_an_argument_that_is_not_valid_unicode(tmp_path):
    step = steps.function(lambda batch, label: batch, arguments={"label": "caf\udce9"})
    job = Job.load(dqlab.Pipeline([step]).run(SALES, output=tmp_path / "out").output)
    assert job.manifest["definition"]["steps"][0]["arguments"] == {"label": "caf\udce9"}


def test_an_output_is_written_once(tmp_path):
    source, output = write_parts(SALES, tmp_path / "in"), tmp_path / "out"
    pipeline = dqlab.Pipeline([steps.filter("units > 0")])
    output.mkdir()
    job = pipeline.run(source, output=output)
    before = {path: path.read_bytes() for path in output.iterdir()}
    assert pipeline.run(source, output=output).key == job.key
    for other, data, folder, said in [
        (dqlab.Pipeline([steps.filter("units > 1")]), source, output, "other steps"),
        (pipeline, SALES, output, "other inputs"),
        (pipeline, source, source, "there already"),
        (pipeline, source, "memory://out", "not a URL"),
        (pipeline, source, source / "inner", "inside the source"),
    ]:
        with pytest.raises(dqlab.Error, match=said):
            other.run(data, output=folder)
    assert {path: path.read_bytes() for path in output.iterdir()} == before


KILLED = """
import os, signal
from dqlab.pipelines import define_step
import pyarrow
pyarrow.set_cpu_count(min(pyarrow.cpu_count(), int(os.environ.get("CORES", 99))))

@define_step
def fragile(batch):
    if os.environ.get("CORES") and 250 in batch["id"].to_pylist():
        os.kill(os.getpid(), signal.SIGKILL)
    return batch
"""


def test_a_killed_job_leaves_nothing_in_view_and_resumes(tmp_path, run, monkeypatch):
    write_parts(SALES, tmp_path / "in", [100, 200], 20)
    (tmp_path / "mine.py").write_text(KILLED)
    text = (
        "version: 1\nsource: in\noutput: out\nbatch_rows: 10\nsteps:\n- {step: function, function: fragile}\n"
    )
    (tmp_path / "job.yaml").write_text(
        text + "- {step: validate, rules: [{rule: not_null, column: price}]}\n"
    )
    command = ["run", str(tmp_path / "job.yaml"), "--import", str(tmp_path / "mine.py")]
    with monkeypatch.context() as patch:
        patch.setenv("CORES", "1")
        ended = subprocess.run(
            [sys.executable, "-c", "from dqlab.cli import main; main()", *command], check=False
        )
    assert ended.returncode == -signal.SIGKILL
    assert {path.name for path in tmp_path.glob("[!._]*")} == {"in", "job.yaml", "mine.py"}
    result = CliRunner().invoke(main, command)
    assert "An earlier run had finished 2 of 3 partitions." in result.stdout
    job = Job.load(tmp_path / "out")
    same(frame_of(job), SALES.dropna(subset="price"))
    assert len(job.quarantine()) == job.rows["quarantined"] == SALES.price.isna().sum()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("change", "resumed"),
    [
        ("nothing", [True, True, False]),
        ("input", [False, True, False]),
        ("input of a survey", [False] * 3),
        ("definition", [False] * 3),
        ("code", [False] * 3),
        ("damage", [False, True, False]),
        ("resume=False", [False] * 3),
    ],
)
def test_a_rerun_keeps_only_the_partitions_that_still_hold(tmp_path, monkeypatch, change, resumed):
    monkeypatch.setattr(pa, "cpu_count", lambda: 1)
    source, output, broken = (
        write_parts(SALES, tmp_path / "in", [100, 200]),
        tmp_path / "out",
        tmp_path / "broken",
    )

    def pipeline(least=0, factor=1):
        def scaled(batch):
            if broken.exists() and 250 in batch["id"].to_pylist():
                raise OSError("The service is down")
            return batch.to_pandas().assign(units=lambda own: own.units * factor)

        first = [steps.impute("price", method="mean")] * ("survey" in change)
        total = steps.aggregate({"units": "sum(units)"}, by="shop")
        return dqlab.Pipeline([*first, steps.filter(f"id >= {least}"), scaled, total])

    broken.touch()
    with pytest.raises(dqlab.Error, match="The service is down"):
        pipeline().run(source, output=output)
    assert not output.exists()
    broken.unlink()
    frame, least, factor = SALES, 5 * (change == "definition"), 1 + (change == "code")
    if change.startswith("input"):
        frame = SALES.assign(units=SALES.units.mask(SALES.id == 0, 1000))
        shutil.copy(write_parts(frame, tmp_path / "new", [100, 200]) / "0.arrow", source)
    if change == "damage":
        [record] = [path for path in tmp_path.glob(".*/*/record.json") if "0.arrow" in path.read_text()]
        (record.parent / "aggregate.piece").write_bytes(b"cut")
    job = pipeline(least, factor).run(source, output=output, resume=change != "resume=False")
    assert [own["resumed"] for own in job.manifest["provenance"]["inputs"]] == resumed
    assert ("went unused" in repr(job)) == (change not in ("nothing", "damage", "resume=False"))
    same(frame_of(job), (frame[least:].groupby("shop", dropna=False).units.sum() * factor).reset_index())


def test_the_digest_of_code_follows_what_it_reads():
    def made(rate=1, body="x * RATES['a']"):
        scope = {"RATES": {"a": rate}}
        exec(f"def inner(x): return {body}\nclass Step:\n def __call__(self, x): return inner(x)", scope)
        return Code(scope["Step"]).digest

    assert made() == made()
    assert len({made(), made(2), made(body="x + RATES['a']")}) == 3


def test_the_digest_of_code_ignores_what_it_writes():
    seen, counts, calls = [], {"rows": 0}, 0

    def logging(batch):
        nonlocal calls
        calls += 1
        counts["rows"] += len(batch)
        seen.append(batch)

    before = Code(logging)
    logging([1])
    before.forgive_own_changes()
    assert Code(logging).digest == before.digest
    counts["rows"] = 100
    assert Code(logging).digest != before.digest


@pytest.mark.parametrize("cuts", [[150], []])
def test_partitions_or_else_batches_run_side_by_side(run, monkeypatch, cuts):
    monkeypatch.setattr(pa, "cpu_count", lambda: 2)
    both = threading.Barrier(2, timeout=60)

    def meeting(batch):
        both.wait()
        return batch

    same(
        frame_of(run([steps.function(meeting, schema=pa.Schema.from_pandas(SALES))], cuts=cuts, batch=150)),
        SALES,
    )


def test_two_runs_at_once_do_no_harm(tmp_path):
    source, both = write_parts(SALES, tmp_path / "in", [100, 200], 20), threading.Barrier(2, timeout=60)

    def running(_):
        waiting = [both.wait]  # Each stops in its first partition until the other is in its own.
        pipeline = dqlab.Pipeline([steps.filter("units > 0")])
        return pipeline.run(source, output=tmp_path / "out", progress=lambda *_: waiting and waiting.pop()())

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(running, range(2))
    assert first.key == second.key
    same(frame_of(first), SALES.query("units > 0"))
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}


def test_an_input_that_changes_under_the_job_stops_it(tmp_path):
    source = write_parts(SALES, tmp_path / "in")

    def meddle(*_):
        with (source / "0.arrow").open("ab") as file:
            file.write(b" ")

    with pytest.raises(dqlab.Error, match=r"0\.arrow changed while"):
        dqlab.Pipeline([steps.filter("units > 0")]).run(source, output=tmp_path / "out", progress=meddle)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_running_again_needs_the_same_inputs_and_the_code_by_name(run, tmp_path):
    def halved(batch):
        return batch.to_pandas().assign(price=lambda own: own.price / 2)

    job = run([halved, steps.join(pd.DataFrame({"shop": ["Oslo", "Bergen"], "rate": [1, None]}), on="shop")])
    loaded, source = Job.load(job.output), Path(job.manifest["provenance"]["source"])
    with pytest.raises(dqlab.Error, match="no function 'halved'"):
        loaded.rerun(tmp_path / "a")
    define_step(halved)
    shutil.copy(source / "0.arrow", source / "9.arrow")  # A later file is no part of that job.
    again = loaded.rerun(tmp_path / "a")
    assert (digests(again), again.manifest["definition"]) == (digests(job), job.manifest["definition"])
    define_step(lambda batch: batch, name="halved")
    with pytest.warns(UserWarning, match="the code of halved"):
        loaded.rerun(tmp_path / "b")
    shutil.copy(source / "2.arrow", source / "0.arrow")
    with pytest.raises(dqlab.Error, match=r"0\.arrow changed"):
        loaded.rerun(tmp_path / "c")


def test_the_catalogue_and_the_comparison(tmp_path):
    catalogue, pipeline = (
        Catalogue(tmp_path / "jobs"),
        dqlab.Pipeline([steps.filter("units > 0")], name="night"),
    )
    assert catalogue.to_frame().empty
    first, second = (
        pipeline.run(SALES[:n], output=tmp_path / str(n), catalogue=catalogue) for n in (100, 300)
    )
    assert catalogue.to_frame()[["key", "rows_in"]].to_numpy().tolist() == [
        [second.key, 300],
        [first.key, 100],
    ]
    assert catalogue.get("night").key == second.key
    facts = second.compare(catalogue.get(first.key)).set_index(["section", "name", "measure"])
    assert facts.loc[("rows", "filter", "in")].tolist() == [300, 100, 200, False]
    with pytest.raises(dqlab.Error, match="no job 'day'"):
        catalogue.get("day")
    with pytest.raises(dqlab.Error, match="Give source= again"):
        first.rerun(tmp_path / "again")
    assert digests(first.rerun(tmp_path / "again", source=SALES[:100])) == digests(first)


def test_the_commands(job_file, tmp_path):
    def command(*words):
        return CliRunner().invoke(main, [*map(str, words), "--catalogue", str(tmp_path / "jobs")])

    assert command("run", job_file, "-o", tmp_path / "third").exit_code == 1
    job_file.write_text(job_file.read_text().replace("steps:", "max_quarantine_share: 0.5\nsteps:"))
    done = command("run", job_file)
    assert (done.exit_code, done.stderr.splitlines()[-1]) == (0, "100% Wrote 1 of 1 partition")
    assert "6 rows in = 3 out + 1 filtered + 2 quarantined" in done.stdout
    key = Job.load(tmp_path / "clean-sales").key
    assert key in command("jobs").stdout
    assert json.loads(command("jobs", "sales", "--json").stdout)["key"] == key
    assert command("run", tmp_path / "clean-sales", "-o", tmp_path / "again").exit_code == 0
    job_file.write_text(job_file.read_text().replace("unique, columns: [id]", "row_count, low: 100"))
    assert command("run", job_file).exit_code == 2
    assert command("run", job_file, tmp_path / "sales.csv", "-o", tmp_path / "short").exit_code == 1


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_cluster_gives_what_one_machine_does(run, client, tmp_path, is_killed):
    marker = str(tmp_path / "died")

    def fragile(batch):
        import multiprocessing

        if is_killed and multiprocessing.parent_process() and 150 in batch["id"].to_pylist():
            die_once(marker)
        return batch

    dqlab.define_rule(lambda values: values != 7, name="not_seven")
    listed = [
        steps.impute("price", method="median", by="shop"),
        steps.validate(
            [rules.unique("price"), rules.satisfies("not_seven", "units"), rules.row_count(low=1)]
        ),
        steps.join(pd.DataFrame({"shop": ["Oslo"], "rate": [2]}), on="shop"),
        fragile,
        steps.profile(name="rows"),
        steps.aggregate({"mean": "mean(price)"}, by="shop", name="totals"),
    ]
    source = write_parts(SALES, tmp_path / "in", [60, 120, 180, 240], 20)
    here, there = (run(listed, source, client=own, outputs=["rows", "totals"]) for own in (None, client))
    assert Path(marker).exists() == is_killed
    assert (digests(there), there.rows) == (digests(here), here.rows)
    same(there.quarantine(), here.quarantine())
    same(there.checks(), here.checks())
    assert there.dq.to_bytes() == here.dq.to_bytes()


def test_a_cluster_reads_strays_and_hears_the_files_that_a_function_opens(client, tmp_path):
    (tmp_path / "in.csv").write_text("x,price\n" + "".join(f"{n or 'zero'},{n}.50\n" for n in range(20)))
    (tmp_path / "rate.txt").write_text("2")

    def scaled(batch):
        return batch.to_pandas().assign(rate=int(next(tmp_path.glob("*.txt")).read_text()))

    check = steps.validate([rules.matches("price", r"\d+\.\d\d")])
    pipeline = dqlab.Pipeline([check, scaled, steps.aggregate({"top": "max(x * rate)"})])
    job = pipeline.run(tmp_path / "in.csv", output=tmp_path / "out", client=client)
    assert (table_of(job).to_pydict(), job.rows["quarantined"]) == ({"top": [38]}, 1)
    assert str(tmp_path / "rate.txt") in [own["name"] for own in job.manifest["provenance"]["dependencies"]]
