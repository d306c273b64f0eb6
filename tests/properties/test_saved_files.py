"""Promise 7: a save replaces only a file of its own kind, whole, and never another writer's change."""

import contextlib
import itertools
import os
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.pipelines import steps

FRAME = pd.DataFrame({"x": [1.0, None, 3, 4] * 10, "s": ["a", "a", "a", " a"] * 10})
SUITE = dqlab.Suite([rules.between("x", 0, 9)])


def command(*words):
    def write(path):
        result = CliRunner().invoke(main, [*words, str(path)])
        if result.exit_code:
            raise dqlab.Error(result.output)

    return write


def database(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        FRAME.to_sql("t", connection)


# Each writer's kind of file, and the end of the name that it needs.
WRITERS = {
    "state": ("state", "", lambda path: dqlab.DataQuality(FRAME).save(path)),
    "monitor": ("monitor", "", lambda path: dqlab.Monitor().save(path)),
    "suite": ("rules", "", SUITE.save),
    "suggest": ("rules", "", command("suggest", "in.csv", "-o")),
    "fixes": ("fixes", "", command("fixes", "in.csv", "-o")),
    "pipeline": ("pipeline", "", lambda path: dqlab.Pipeline([steps.validate(SUITE)]).save(path)),
    "json": ("json", "", command("check", "in.csv", "--rules", "rules.yaml", "--json")),
    "junit": ("junit", "", command("check", "in.csv", "--rules", "rules.yaml", "--junit")),
    "report": ("report", ".html", command("report", "in.csv", "-o")),
    "parquet": ("parquet", ".parquet", command("impute", "in.csv", "--method", "linear", "-o")),
}
FOREIGN = {
    "csv": lambda path: FRAME.to_csv(path),
    "database": database,
    "page": lambda path: path.write_text("<!DOCTYPE html><title>Mine</title>"),
    "settings": lambda path: path.write_text("version: 2\nmodels:\n  - rules: none\n"),
    "notebook": lambda path: path.write_text('{"cells": [], "version": 4}'),
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The bytes of a file of each kind."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("samples")):
        FRAME.to_csv("in.csv", index=False)
        SUITE.save("rules.yaml")
        found = {}
        for name, (kind, suffix, write) in (WRITERS | {k: (k, "", w) for k, w in FOREIGN.items()}).items():
            write(path := folder / f"{name}{suffix}")
            found[kind] = path.read_bytes()
    return found


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("in.csv", index=False)
    SUITE.save("rules.yaml")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_writer_replaces_only_its_own_kind(writer, samples):
    own, suffix, write = WRITERS[writer]
    for kind, content in (samples | {"empty": b""}).items():
        (path := Path(f"old-{kind}{suffix}")).write_bytes(content)
        if kind in (own, "empty"):
            write(path)
            assert path.read_bytes()[:4] == samples[own][:4]
        else:
            with pytest.raises(dqlab.Error, match=path.name):
                write(path)
            assert path.read_bytes() == content, kind
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("kind", ["state", "database", "parquet", "monitor"])
def test_a_table_in_text_replaces_no_binary_file(kind, samples):
    Path("out.csv").write_bytes(samples[kind])
    with pytest.raises(dqlab.Error, match="not a table in text"):
        command("impute", "in.csv", "--method", "linear", "-o")("out.csv")
    assert Path("out.csv").read_bytes() == samples[kind]


@pytest.mark.parametrize("seed", range(5))
def test_no_append_that_was_saved_is_lost_among_writers(seed):
    random, batch = np.random.default_rng(seed), FRAME[:1]
    dqlab.DataQuality(batch).save("state.dq")
    writers, saved = [dqlab.load("state.dq") for _ in range(3)], 1
    for at in random.integers(3, size=15):
        try:
            writers[at].append(batch).save("state.dq")
            saved += 1
        except dqlab.Error as refusal:
            assert "has changed since it was opened" in str(refusal)  # noqa: PT017
            writers[at] = dqlab.load("state.dq")
    assert dqlab.load("state.dq").metric("rows") == saved > 1


def test_of_writers_that_save_at_once_one_wins():
    dqlab.DataQuality(FRAME).save("state.dq")
    writers = [dqlab.load("state.dq").append(FRAME[:rows]) for rows in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        failures = [pool.submit(dq.save, "state.dq") for dq in writers]
    [winner] = itertools.compress(writers, [future.exception() is None for future in failures])
    assert dqlab.load("state.dq").metric("rows") == winner.metric("rows")


def test_a_monitor_does_not_erase_another_writers_change():
    dqlab.Monitor().save("m.monitor")
    first, second = dqlab.Monitor.load("m.monitor"), dqlab.Monitor.load("m.monitor")
    first.advance("2025-01-01").save("m.monitor")
    first.advance("2025-01-02").save("m.monitor")
    with pytest.raises(dqlab.Error, match="has changed"):
        second.save("m.monitor")


def test_a_killed_save_leaves_the_old_file_and_the_next_clears_its_draft():
    before = Path("rules.yaml").read_bytes()
    Path("rules.yaml").chmod(0o600)
    kill = "import os, dqlab; os.fsync = lambda _: os._exit(9); dqlab.Suite().save('rules.yaml')"
    assert subprocess.run([sys.executable, "-c", kill]).returncode == 9
    assert Path("rules.yaml").read_bytes() == before
    assert len(os.listdir()) > 2
    SUITE.save("rules.yaml")
    assert sorted(os.listdir()) == ["in.csv", "rules.yaml"]
    assert stat.S_IMODE(Path("rules.yaml").stat().st_mode) == 0o600


def test_a_pipe_is_not_replaced():
    os.mkfifo("pipe")
    with pytest.raises(dqlab.Error, match="not a regular file"):
        SUITE.save("pipe")
