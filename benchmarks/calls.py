"""Every public call and command that works on a table, with the plain way to do the same where there is one.

Each entry takes a `Case`, does what is not to be timed, and gives the work. The object is new each time.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv, json

import dqlab
from dqlab import rules
from dqlab.pipelines import steps


@dataclass
class Case:
    """A table, the columns that calls name, and its files. `number` has gaps."""

    frame: pd.DataFrame
    folder: Path
    number: str
    other: str
    time: str

    @property
    def dq(self):
        return dqlab.DataQuality(self.frame)

    @property
    def profiled(self):
        (dq := self.dq).profile()
        return dq

    @cached_property
    def batch(self):
        return self.frame.tail(1000)

    @cached_property
    def middle(self):
        """The start and end of a twentieth of the time."""
        return tuple(self.frame[self.time].quantile([0.5, 0.55]).dt.floor("D"))

    @cached_property
    def days(self):
        return self.frame[self.time].dt.floor("D")

    @cached_property
    def polars(self):
        return pl.from_pandas(self.frame)

    @cached_property
    def suite(self):
        return self.dq.suggest()

    @cached_property
    def bounds(self):
        return self.frame.select_dtypes("number").agg(["min", "max"]).to_dict("list")

    @cached_property
    def untidy(self):
        """With a column of padded names and markers for missing, and one of numbers as text."""
        names = pd.Series([" north", "south ", "east", "west", "N/A"] * (len(self.frame) // 5 + 1))
        return self.frame.assign(region=names, amount=self.frame[self.other].round(1).astype(str))

    @cached_property
    def fixes(self):
        return dqlab.DataQuality(self.untidy[["region", "amount"]]).suggest_fixes()

    def fresh(self, name):
        return Path(tempfile.mkdtemp(dir=self.folder), name)

    def file(self, name):
        writers = {
            "table.csv": lambda path: self.polars.write_csv(path),
            "table.jsonl": lambda path: self.polars.write_ndjson(path),
            "table.parquet": lambda path: self.frame.to_parquet(path),
            "untidy.parquet": lambda path: self.untidy.to_parquet(path),
            "state.dq": lambda path: self.profiled.save(path),
            "rules.yaml": lambda path: self.suite.save(path),
            "fixes.yaml": lambda path: self.fixes.save(path),
            "job.yaml": lambda path: self.pipeline.save(path),
            "table.duckdb": lambda path: duckdb.connect(path).from_df(self.frame).create("t"),
        }
        if not (path := self.folder / name).exists():
            writers[name](path)
        return path

    @cached_property
    def pipeline(self):
        return dqlab.Pipeline([steps.filter(f"{self.other} > 0")])


def command(*arguments):
    """A check that fails has done its work too."""
    line = [Path(sys.executable).with_name("dqlab"), *map(str, arguments)]

    def run():
        done = subprocess.run(line, capture_output=True, text=True)
        if done.returncode not in (0, 1) or "Traceback" in done.stderr:
            raise RuntimeError(done.stderr.strip().splitlines()[-1])

    return run


def script(code):
    return partial(subprocess.run, [sys.executable, "-c", code], check=True, capture_output=True)


def all_four(case):
    dq = case.dq
    return lambda: (dq.findings(), dq.anomalies(), dq.suggest(), dq.suggest_fixes())


def append(case):
    dq, batch = case.profiled, case.batch
    return lambda: dq.append(batch).profile()


def sync(case):
    (dq := dqlab.DataQuality(case.frame.iloc[: -len(case.batch) // 10])).profile()
    return lambda: dq.sync(case.frame).profile()


def merge(case):
    halves = [dqlab.DataQuality(case.frame.iloc[start::2]) for start in (0, 1)]
    for half in halves:
        half.profile()
    return lambda: halves[0].merge(halves[1]).profile()


def refresh(case):
    dq = case.dq
    for column in list(case.bounds)[:20]:
        dq.track("mean", column)
    return lambda: dq.append(case.batch).refresh()


def guarded_append(case):
    dq = case.profiled
    dq.accept(case.suite)
    return lambda: dq.append(case.batch).last_report


def within_bounds(case):
    suite = dqlab.Suite([rules.between(column, *ends) for column, ends in case.bounds.items()])
    return partial(suite.validate, case.frame)


def plain_clean(case):
    frame = case.untidy
    return lambda: frame.assign(
        region=frame["region"].str.strip().replace("N/A", None), amount=pd.to_numeric(frame["amount"])
    )


def job(case):
    return partial(case.pipeline.run, case.file("table.parquet"), output=case.fresh("out"), progress=False)


def plain_job(case):
    path, output = case.file("table.parquet"), case.fresh("out.parquet")
    return lambda: pq.write_table(pq.read_table(path, filters=pc.field(case.other) > 0), output)


def loads(case):
    """A folder with the table as its one load."""
    path = case.fresh("table.parquet")
    path.hardlink_to(case.file("table.parquet"))
    return path.parent


def new_project(case):
    return partial(dqlab.Project.init, loads(case), case.fresh("dqlab.yaml"))


def checked_project(case):
    (project := new_project(case)()).check()
    return project


def in_database(call):
    def prepare(case):
        path = case.file("table.duckdb")
        return partial(lambda suite: call(dqlab.connect(path)["t"], suite), case.suite)

    return prepare


def observe(case):
    """A monitor takes minutes as its unit, so the rows are given one each, at most for 28 days."""
    start, rows = pd.Timestamp("2024-01-01"), len(case.frame)
    stamps = pd.date_range(start, start + pd.Timedelta(minutes=min(rows, 28 * 1440)), periods=rows)
    events = pd.DataFrame({"at": stamps, "x": case.frame[case.other]})
    return lambda: dqlab.Monitor(time="at", values=["x"]).observe(events).alerts()


def on_dq(name, arguments=lambda case: (), **options):
    return lambda case: partial(getattr(case.dq, name), *arguments(case), **options)


def the_mean(case):
    return "mean", case.number


def on_file(call, name):
    return lambda case: partial(call, case.file(name))


def saved_suite(case):
    return partial(case.suite.save, case.fresh("rules.yaml"))


_LINES = csv.ParseOptions(newlines_in_values=True)
CALLS = {
    "profile": lambda c: lambda: c.dq.profile().to_frame(),
    "meanings": on_dq("meanings"),
    "metric": on_dq("metric", lambda c: ("median", c.number)),
    "measure": on_dq("measure", the_mean, weighted="rows"),
    "series": on_dq("series", the_mean),
    "pairs": on_dq("pairs"),
    "related": on_dq("related", lambda c: (c.number, c.other)),
    "append": append,
    "append with rules": guarded_append,
    "sync": sync,
    "merge": merge,
    "expire": lambda c: partial(c.profiled.expire, c.middle[0]),
    "refresh": refresh,
    "save": lambda c: partial(c.profiled.save, c.fresh("state.dq")),
    "load": on_file(lambda path: dqlab.load(path).profile(), "state.dq"),
    "findings": on_dq("findings"),
    "cells": lambda c: lambda: c.dq.findings().cells(),
    "score": on_dq("score"),
    "anomalies": on_dq("anomalies"),
    "anomaly_map": on_dq("anomaly_map"),
    "baseline": on_dq("baseline", the_mean),
    "change_points": on_dq("change_points", the_mean),
    "explain": on_dq("explain", lambda c: c.middle),
    "drift": lambda c: partial(c.dq.drift, c.batch),
    "timestamps": on_dq("timestamps"),
    "structure": on_dq("structure"),
    "suggest": on_dq("suggest"),
    "suggest_fixes": on_dq("suggest_fixes"),
    "all four": all_four,
    "validate": lambda c: partial(c.suite.validate, c.frame),
    "validate bounds": within_bounds,
    "applicability": on_dq("applicability", lambda c: [c.suite]),
    "Suite.save": saved_suite,
    "Suite.load": on_file(dqlab.Suite.load, "rules.yaml"),
    "Suite.to_sql": lambda c: partial(c.suite.to_sql, "t"),
    "clean": lambda c: partial(dqlab.DataQuality(c.untidy).clean, c.fixes),
    "missing_map": on_dq("missing_map"),
    "missing_pattern": on_dq("missing_pattern"),
    "recommend_imputer": on_dq("recommend_imputer", lambda c: [c.number]),
    "impute by the median": on_dq("impute", lambda c: [[c.number]], method="median", progress=False),
    "impute": on_dq("impute", lambda c: [[c.number]], progress=False),
    "compare_imputers": on_dq("compare_imputers", lambda c: [c.number], progress=False),
    "rows": lambda c: lambda: c.dq.rows(where=f"{c.other} > 0", sort=c.number).data,
    "chart": lambda c: lambda: c.dq.chart(*the_mean(c)).to_dict(),
    "explore": lambda c: lambda: c.dq._repr_mimebundle_(),
    "export": on_dq("export", lambda c: [c.fresh("report.html")]),
    "export_app": on_dq("export_app", lambda c: [c.fresh("app")]),
    "read CSV": on_file(dqlab.read, "table.csv"),
    "read JSON Lines": on_file(dqlab.read, "table.jsonl"),
    "read Parquet": on_file(dqlab.read, "table.parquet"),
    "scan CSV": on_file(lambda path: dqlab.scan(path).profile(), "table.csv"),
    "scan Parquet": on_file(lambda path: dqlab.scan(path).profile(), "table.parquet"),
    "Pipeline.run": job,
    "Monitor.observe": observe,
    "profile in DuckDB": in_database(lambda table, _: table.dq.profile()),
    "validate in DuckDB": in_database(lambda table, suite: suite.validate(table)),
    "Suite.to_odcs": lambda c: partial(c.suite.to_odcs, "t"),
    "Project.init": new_project,
    "Project.check": lambda c: new_project(c)().check,
    "Project.export": lambda c: partial(checked_project(c).export, c.fresh("status.html")),
    "dqlab --help": lambda c: command("--help"),
    "dqlab init": lambda c: command("init", loads(c), "--project", c.fresh("dqlab.yaml")),
    "dqlab report": lambda c: command("report", c.file("table.parquet")),
    "dqlab suggest": lambda c: command("suggest", c.file("table.parquet"), "-o", c.fresh("rules.yaml")),
    "dqlab check": lambda c: command("check", c.file("table.parquet"), "--rules", c.file("rules.yaml")),
    "dqlab fixes": lambda c: command("fixes", c.file("untidy.parquet")),
    "dqlab clean": lambda c: command(
        "clean", c.file("untidy.parquet"), "--fixes", c.file("fixes.yaml"), "-o", c.fresh("out.parquet")
    ),
    "dqlab impute": lambda c: command(
        "impute",
        c.file("table.parquet"),
        f"--column={c.number}",
        "--method=median",
        "-o",
        c.fresh("out.parquet"),
    ),
    "dqlab run": lambda c: command("run", c.file("job.yaml"), c.file("table.parquet"), "-o", c.fresh("out")),
}
PLAIN = {
    "profile": lambda c: partial(lambda t: (t.describe(), t.select(pl.all().n_unique())), c.polars),
    "metric": lambda c: c.frame[c.number].median,
    "series": lambda c: lambda: c.frame[c.number].groupby(c.frame[c.time].dt.floor("D")).mean(),
    "pairs": lambda c: partial(c.frame.corr, numeric_only=True),
    "validate bounds": lambda c: (
        lambda: [c.frame[name].between(*ends).sum() for name, ends in c.bounds.items()]
    ),
    "clean": plain_clean,
    "missing_map": lambda c: lambda: c.frame.isna().groupby(c.days).mean(),
    "missing_pattern": lambda c: lambda: c.frame.isna().corr(),
    "impute by the median": lambda c: lambda: c.frame.fillna({c.number: c.frame[c.number].median()}),
    "rows": lambda c: lambda: c.frame[c.frame[c.other] > 0].sort_values(c.number),
    "read CSV": on_file(lambda path: csv.read_csv(path, parse_options=_LINES).to_pandas(), "table.csv"),
    "read JSON Lines": on_file(lambda path: json.read_json(path).to_pandas(), "table.jsonl"),
    "read Parquet": on_file(pd.read_parquet, "table.parquet"),
    "scan CSV": on_file(lambda path: sum(map(len, csv.open_csv(path, parse_options=_LINES))), "table.csv"),
    "scan Parquet": on_file(lambda path: sum(map(len, pq.ParquetFile(path).iter_batches())), "table.parquet"),
    "Pipeline.run": plain_job,
    "dqlab --help": lambda c: script("import click"),
    "dqlab report": lambda c: script(
        f"import pandas; print(pandas.read_parquet({str(c.file('table.parquet'))!r}).describe(include='all'))"
    ),
}
