"""What counts as the arrival of a file, and when."""

import os
import shutil
import sqlite3

import pandas as pd
import pytest
from landing_helpers import PLAIN, Site, at, order

import dqlab
from dqlab.feeds.landing import folder

AGAIN = "the file was delivered again"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path).poll(0)


def test_files_that_are_there_are_history_and_are_only_read(tmp_path):
    def listing():
        found = {path: path.stat() for path in (site.folder, *site.folder.rglob("*"))}
        return {path: (one.st_size, one.st_mtime_ns, one.st_ctime_ns) for path, one in found.items()}

    site = Site(tmp_path)
    site.put(f"b/c/{order(10)}", 12)
    site.put(order(20), 21)
    site.put("README", -(10**6))
    before = listing()
    assert site.counted() == []
    assert not (tmp_path / "feeds.state").exists()
    assert site.poll(100, 101).counted() == [f"b/c/{order(10)}", order(20)]
    assert site.arrivals() == [12, 21]
    assert site.aside() == {"the file is older than the history": 1}
    assert listing() == before


def test_a_history_that_was_copied_here_goes_by_its_names(tmp_path):
    site = Site(tmp_path)
    for hour in range(0, 60, 6):
        site.put(order(hour * 60), 3300)
    with pytest.warns(UserWarning, match="all at once"):
        site.poll(3301)
    assert site.arrivals() == [*range(0, 54 * 60, 360), 3300]


def test_half_written_files_are_waited_for(site):
    unfinished = [f"{order(1)}.part", f".{order(1)}.x7Yz", f"{order(1)}._COPYING_", f"_temporary/{order(1)}"]
    for name in unfinished:
        site.put(name, 1)
    for minute in (2, 3, 4):
        site.put(order(2), minute - 0.1, "x" * minute)
        assert site.poll(minute).counted() == []
    site.feeds = site.opened()
    assert site.poll(4.5).counted() == [order(2)]
    (site.folder / unfinished[0]).rename(site.folder / order(1))
    assert site.poll(6, 7).counted() == [order(2), order(1)]
    assert site.feeds.files()["size"][0] == 4
    assert site.arrivals() == [3.9, 6]
    assert site.aside() == {}


def test_a_file_that_grows_behind_an_old_time_is_waited_for(site):
    for minute in (2, 3):
        site.put(order(1), -500, "x" * minute)
        assert site.poll(minute).counted() == []
    assert site.poll(4).arrivals() == [3]


def test_ignore_adds_names_and_a_pattern_may_ask_for_a_temporary_suffix(tmp_path):
    site = Site(tmp_path, "ignore: [done, '*.md5', eu/old/]\nfeeds: {pieces: '*.part'}\n")
    for name in ("a.part", "a.md5", "done/b.part", "eu/old/c.part", "us/old/d.part", "e.tmp"):
        site.put(name, 1)
    assert site.poll(5).counted() == ["a.part", "us/old/d.part"]


def test_files_that_came_while_nobody_looked_keep_their_arrivals(site):
    site.put(order(60), 61)
    site.put(order(120), 122)
    site.put(order(0), -5000)
    site.put(order(5), 10**6)
    assert site.poll(300, 301).arrivals() == [61, 122, 300, 300]


def test_a_copy_with_an_old_time_arrives_when_it_was_made(tmp_path):
    site = Site(tmp_path)
    began = pd.Timestamp.now("UTC")
    site.feeds.poll(began - pd.Timedelta("1h"))
    made = site.put("latest.csv", 0).stat().st_ctime_ns
    site.feeds.poll(began + pd.Timedelta("1h"))
    assert site.feeds.files()["arrival"].tolist() == [pd.Timestamp(made // 1000, unit="us", tz="UTC")]


def test_moves_are_not_arrivals_but_a_corrected_name_is(site):
    first, second, wrong = site.put(order(1), 1), site.put(order(2), 2), site.put("odrers.csv", 3)
    young = site.put("upload", 4.9)
    site.poll(5)
    (site.folder / "done").mkdir()
    first.rename(site.folder / "done" / f"{first.name}.ok")
    shutil.copy2(second, site.folder / "done")
    second.unlink()
    wrong.rename(site.folder / order(3))
    young.rename(site.folder / order(4))
    assert site.poll(6, 7).counted() == [order(1), order(2), "odrers.csv", order(3), order(4)]
    assert site.aside() == {}


def test_a_name_with_a_time_counts_once_and_one_without_each_time(site):
    for minute in (1, 11):
        site.put(order(1), minute)
        site.put("latest.csv", minute)
        site.poll(minute + 2)
    (site.folder / order(1)).unlink()
    site.poll(15).put(order(1), 16)
    assert site.poll(20, 21).counted() == ["latest.csv", order(1), "latest.csv"]
    assert site.aside() == {AGAIN: 2}


def test_a_file_that_goes_before_it_settles_is_counted(site):
    path = site.poll(0).put(order(1), 1)
    site.poll(1.1)
    path.unlink()
    site.put(order(2), 1.2)  # It may get the freed inode.
    site.poll(1.3).feeds = site.opened()
    assert site.poll(2, 3).counted() == [order(1), order(2)]
    assert (site.arrivals()[0], site.aside()) == (1, {})


@pytest.mark.parametrize("draft", ["upload-17", order(1), order(1, "b")])
def test_a_file_that_is_moved_before_it_settles_is_counted_once(site, draft):
    path = site.poll(0).put(draft, 1)
    site.poll(1.1)
    (site.folder / "done").mkdir()
    path.rename(site.folder / "done" / order(1))
    assert site.poll(1.2, 2, 3).counted() == [f"done/{order(1)}"]


def test_feeds_whose_watcher_has_stopped_say_so(site):
    site.put(order(1), 1)
    assert site.poll(2).feeds.stale_since is None
    later = site.opened()
    assert later.stale_since == at(2)
    assert later.quality().set_index("group")["health"].to_dict() == {"orders": "stale", "latest": "silent"}
    assert "Nothing has been read since 2025-03-03 00:02 UTC" in repr(later)
    assert "Nothing has been read since" in repr(later.explore())


@pytest.mark.parametrize(("polls", "is_stale"), [([9], False), ([61, 60], True), ([120, 60], False)])
def test_a_watcher_is_overdue_by_its_own_pace(site, polls, is_stale):
    for minutes_ago in polls:
        site.feeds.poll(pd.Timestamp.now("UTC") - pd.Timedelta(minutes=minutes_ago))
    assert (site.opened().stale_since is not None) == is_stale


def test_a_change_to_the_feeds_monitor_is_refused_and_not_lost(site):
    monitor = site.poll(2).feeds.monitor
    with pytest.raises(dqlab.Error, match="for reading"):
        monitor.advance(at(60))
    assert monitor.now < site.poll(10).feeds.monitor.now + pd.Timedelta("1s") < at(11)


def test_odd_names_and_things_that_are_no_files(site):
    for name in (os.fsdecode(b"caf\xe9.csv"), "two\nlines\x1b[2J", order(1, "e\u0301")):
        site.put(name, 1)
    outside = site.put("../outside.csv", 2, "12345")
    (site.folder / order(2)).symlink_to(outside)
    (site.folder / "circle").symlink_to(site.folder)
    (site.folder / "itself").symlink_to("itself")
    (site.folder / order(3)).symlink_to(site.root / "later.csv")
    os.mkfifo(site.folder / order(4))
    assert site.poll(5, 6, 7).counted() == [r"caf\xe9.csv", order(1, "é"), r"two\nlines\x1b[2J", order(2)]
    assert site.feeds.files()["size"][3] == 5
    site.put("../later.csv", 8)
    assert site.poll(9).counted()[4:] == [order(3)]
    assert site.aside() == {"it is a broken link, a pipe or a device": 3}


@pytest.mark.parametrize("leaves_mount_point", [True, False])
def test_an_unmounted_folder_is_not_counted_again(site, leaves_mount_point, monkeypatch, recwarn):
    monkeypatch.setattr(folder, "MOST_GONE", 0)
    site.put(order(1), 1)
    site.poll(5).folder.rename(site.root / "away")
    if leaves_mount_point:
        site.folder.mkdir()
    site.poll(10, 600)
    assert site.feeds.monitor.now == at(599.5)
    assert any("Cannot read the landing" in str(w.message) for w in recwarn) != leaves_mount_point
    os.replace(site.root / "away", site.folder)
    site.put(order(2), 2)
    assert site.poll(610, 611).counted() == [order(1), order(2)]
    assert site.aside() == {}


def test_a_missing_folder_at_the_first_start_is_refused_and_loses_no_history(tmp_path):
    site = Site(tmp_path)
    site.folder.rmdir()
    with pytest.raises(FileNotFoundError, match="Cannot read the landing folder") as refusal:
        site.poll(50)
    assert isinstance(refusal.value, dqlab.Error)
    site.put(order(1), 2)
    assert site.poll(60).arrivals() == [2]


def test_a_clock_that_steps_back_loses_nothing(site):
    site.poll(100).put(order(50), 50)
    with pytest.warns(UserWarning, match="clock is behind"):
        site.poll(51)
    assert site.poll(101).arrivals() == [100]


def test_the_record_of_files_that_have_gone_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MOST_GONE", 10)
    site = Site(tmp_path, PLAIN)
    for turn in range(6):
        paths = [site.put(order(turn * 10, store), turn * 10) for store in "abcdefgh"]
        site.poll(turn * 10 + 5)
        for path in paths:
            path.unlink()
    db = sqlite3.connect(tmp_path / "feeds.state" / "journal.sqlite")
    assert db.execute("SELECT count(*) FROM seen").fetchone() == (18,)
    db.close()
    assert len(site.counted()) == 48
