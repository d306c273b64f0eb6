"""Which files of a large folder a run looks at, and in what order it takes them."""

import glob
import os
import time

import pytest

import dqlab
from dqlab import rules
from dqlab.project.sources import files, listing

CONFIG = "{version: 1, tables: {t: {source: t/*.csv, rules: r.yaml, history: ignore, settle: 1min}}}"


def write(folder, name, value, age=600):
    (path := folder / "t" / f"{name}.csv").write_text(f"n\n{value}\n")
    os.utime(path, (time.time() - age,) * 2)
    return path


def judged(folder):
    return dqlab.Project.load(folder).check().to_frame().query("is_new")["batch"].unique().tolist()


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "dqlab.yaml").write_text(CONFIG)
    dqlab.Suite(rules.between("n", 0, 99)).save(tmp_path / "r.yaml")
    return tmp_path


@pytest.fixture
def large(empty, monkeypatch):
    monkeypatch.setattr(listing, "FEW_FILES", 4)
    monkeypatch.setattr(files, "_RECENT_LOADS", 2)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    for number in range(8):
        write(empty, f"n{number}", -1 if number == 1 else number)
    assert len(judged(empty)) == 8
    return empty


def test_new_failed_and_recent_files_are_seen_at_once_and_old_ones_within_a_day(large, monkeypatch):
    for name, value in (("a", 20), ("n0", 21), ("n1", 22), ("n7", 23)):
        write(large, name, value, age=300)
    assert sorted(judged(large)) == ["a.csv", "n1.csv", "n7.csv"]
    start, seen = time.time(), []
    for hour in range(3, 25, 3):
        monkeypatch.setattr(time, "time", lambda hour=hour: start + 3600 * hour)
        seen += judged(large)
    assert seen == ["n0.csv"]


def test_an_old_file_that_is_replaced_is_seen_at_once(large):
    write(large, "upload", 30).replace(large / "t" / "n0.csv")
    os.utime(large / "t", (1, 1))  # A file system's clock may be too coarse to tell.
    assert judged(large) == ["n0.csv"]


@pytest.mark.parametrize("pattern", ["*.csv", "**/*", "**/*.csv", "a?.*", ".*", "*/*", "**", "[ab]*"])
@pytest.mark.parametrize("deeper", [[], ["sub/c.csv", ".git/d.csv"]])
def test_a_listing_has_what_glob_finds(tmp_path, pattern, deeper):
    for name in ["a1.csv", "b.txt", ".a1.csv", *deeper]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = [one.replace(os.sep, "/") for one in glob.glob(pattern, root_dir=tmp_path, recursive=True)]
    assert sorted(listing.Listing(str(tmp_path), pattern).due(None, [])) == sorted(found)


@pytest.mark.parametrize("count", [1, 300])
def test_new_names_are_due_and_one_alone_brings_no_old_ones(tmp_path, monkeypatch, count):
    monkeypatch.setattr(time, "time", lambda: 0)
    for number in range(600):
        (tmp_path / f"old{number}").touch()
    cursor, new = listing.Listing(str(tmp_path), "*").cursor([]), {f"new{at}" for at in range(count)}
    for name in new:
        (tmp_path / name).touch()
    due = set(listing.Listing(str(tmp_path), "*").due(cursor, []))
    assert due == new if count == 1 else due >= new


@pytest.mark.parametrize("source", ["t", "t/*"])
def test_drafts_and_copies_of_editors_are_no_loads(empty, source):
    (empty / "dqlab.yaml").write_text(CONFIG.replace("t/*.csv", source))
    for name in ("b.csv~", "c.csv.TMP", "d.csv._COPYING_", ".e.csv", "~$f.csv"):
        write(empty, "draft", 2).rename(empty / "t" / name)
    write(empty, "a", 1)
    assert judged(empty) == ["a.csv"]


def test_a_file_that_changed_while_it_was_read_is_not_forgotten(large, monkeypatch):
    path, load = write(large, "a", 30), files.whole.load
    with monkeypatch.context() as patch:
        patch.setattr(files.whole, "load", lambda *a, **k: (write(large, "a", 31, age=300), load(*a, **k))[1])
        assert judged(large) == []
    assert judged(large) == [path.name]


def test_a_file_that_had_to_wait_is_not_forgotten(large):
    write(large, "a", 30, age=0)
    assert judged(large) == []
    write(large, "a", 30)
    assert judged(large) == ["a.csv"]


@pytest.mark.parametrize(
    ("names", "ages"),
    [
        (["f3a", "0c9", "b71"], [900, 800, 700]),
        (["30.12.2025", "02.01.2026", "01.02.2026"], [900, 800, 700]),
        (["part9", "part10", "part11"], [700, 900, 800]),
        (["b-2025-12-30", "a-2026-01-02", "c-2026-02-01"], [700, 900, 800]),
    ],
)
def test_files_are_taken_by_their_names_if_those_have_an_order(empty, names, ages):
    for value, (name, age) in enumerate(zip(names, ages, strict=True)):
        write(empty, name, value, age)
    assert judged(empty) == [f"{name}.csv" for name in names]
