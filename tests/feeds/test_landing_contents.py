"""Samples of whole files."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from landing_helpers import MONITOR, ORDERS, START, Site, at, order, traffic

import dqlab
from dqlab.feeds.landing import contents, sampling


def config(sample, pattern=ORDERS):
    return f"feeds:\n  orders:\n    pattern: {pattern}\n    contents: {{{sample}}}\n{MONITOR}"


def test_draws_are_even_and_never_change():
    draws = contents.draws(pd.DataFrame({"name": [order(minute) for minute in range(5000)]}))
    assert np.abs(np.sort(draws) - np.linspace(0, 1, 5000)).max() < 0.025
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.05
    assert contents.draws(pd.DataFrame({"store": ["leeds", "york"]})).round(6).tolist() == [0.228444, 0.13466]


@pytest.mark.parametrize("panel", ["", ", panel: [store]"])
def test_whole_files_are_sampled_at_random_or_by_panel(tmp_path, panel, monkeypatch):
    monkeypatch.setattr(contents, "_FILES_AT_ONCE", 15)
    site = Site(tmp_path, config(f"numbers: [bit], rate: 0.4{panel}"))
    for hour in range(3):
        for store in range(30):
            site.put(order(hour * 60, store), hour * 60 + 1, f"bit\n{2**store}\n0\n")
    windows = site.poll(200).feeds.contents.aggregates()
    # Each store has a bit of its own, so a sum says which were read.
    stores = [int(total) for total in windows["bit.sum"]]
    assert windows["count"].tolist() == [2 * bits.bit_count() for bits in stores]
    assert all(6 <= bits.bit_count() <= 18 for bits in stores)
    assert len(set(stores)) == (1 if panel else 3)
    assert len(site.counted()) == 90


def test_a_file_that_cannot_be_used_is_set_aside_and_still_arrives(tmp_path):
    sample = "numbers: [amount], text: [sku], largest_mb: 0.01"
    site = Site(tmp_path, config(sample, "orders_{time:%Y%m%d_%H%M}_*"))
    parquet = io.BytesIO()
    pd.DataFrame({"sku": [123], "amount": [4]}).to_parquet(parquet)
    files = {
        "totals": "sku,amount\n007,1\nTotal,1\n",
        "semicolons": "\ufeffSKU;Amount\r\nabc;2,5\r\n",
        "zipped.gz": gzip.compress(b"amount,sku\n3,abc\n"),
        "parquet": parquet.getvalue(),
        "one wrong cell": "amount,sku\n5,abc\nfive,abc\n",
        "no rows": "amount,sku\n",
        "empty": "",
        "cut.gz": gzip.compress(b"amount,sku\n3,abc\n")[:-9],
        "latin": b"amount,sku\n1,\xe9\n",
        "renamed column": "amt,sku\n1,a\n",
        "words": "amount,sku\none,a\ntwo,b\n",
        "either mark": "amount;sku\n1.234;a\n1,5 EUR;b\n",
        "large": "amount,sku\n" + "1,a\n" * 3000,
    }
    for name, content in files.items():
        site.put(f"orders_20250303_0000_{name}", 1, content)
    window = site.poll(80).feeds.contents.aggregates().iloc[0]
    assert window[["count", "amount.sum", "sku.length"]].tolist() == [6, 15.5, 3]
    assert len(site.counted()) == len(files)
    assert site.aside() == {
        "the file cannot be read": 3,
        "the file lacks a column, or repeats it": 1,
        "a column of the file is not numbers": 2,
        "a cell is not a number": 1,
        "the last row looks like totals": 1,
        "the file is larger than largest_mb": 1,
    }
    examples = " ".join(site.opened().set_aside()["example"])
    assert "Did you mean 'amt'?" in examples
    assert "Cannot read orders_20250303_0000_latin: line 2 is not utf-8" in examples


def test_a_changed_unit_in_a_sample_is_the_only_incident(tmp_path):
    site = Site(tmp_path, config("numbers: [amount], rate: 0.4"))
    for name, minute, content in traffic(110):
        site.put(name, minute, content.replace("\n1", "\n9") if minute > 100 * 60 else content)
    [alert] = site.poll(110 * 60).feeds.alerts().itertuples()
    assert (alert.source, alert.group) == ("contents", "orders")
    assert alert.measure.startswith("amount.")
    assert at(100 * 60) <= alert.start <= at(102 * 60)
    assert site.feeds.alerts(group="unmatched").empty  # The contents have no such feed.
    site.feeds.feedback(alert.id, "real", source="contents")
    assert site.opened().contents.alerts()["feedback"].tolist() == ["real"]


def records(between_files, between_days=1.0):
    random, files = np.random.default_rng(0), np.arange(14 * 24 * 10)
    level = 100 + random.normal(0, between_days, 14 * 4)[files // 60]
    values = level + random.normal(0, between_files, len(files))
    return pd.DataFrame({"file": files, "at": START + pd.to_timedelta(files * 6, "min"), "amount": values})


def smallest(frame, **options):
    usual = {"time": "at", "values": ["amount"], "file": "file", "interval": "6h", "history": "7D"}
    return sampling.smallest_sample(frame, **usual | {"rates": [0.1, 0.5, 0.9]} | options)


def test_files_that_differ_more_need_a_larger_sample():
    """A share r of N files moves a window's mean by a variance of s² (1 - r) / (r N). Its own is d² + s²/N.

    So about r = 1 / (2 + N d² / s²) is enough: 0.004 where s = d / 2, and 0.5 where d = 0.
    """
    alike, unlike = smallest(records(0.5)), smallest(records(10, 0), rates=[0.1, 0.25, 0.7])
    assert (alike.rate, unlike.rate) == (0.1, 0.7)
    trials = unlike.to_frame()
    assert trials["enough"].tolist() == [False, False, True]
    assert trials["within"].is_monotonic_increasing
    assert trials["files"].tolist() == pytest.approx([336, 840, 2352], rel=0.1)
    assert "70% of the files is enough" in repr(unlike)
    assert smallest(records(10, 0), rates=[1e-9]).rate == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"file": "name"}, "no column 'name'"),
        ({"rates": [10]}, "share"),
        ({"confidence": 1}, "but not 0 or 1"),
        ({}, "too few"),
    ],
)
def test_a_search_that_cannot_work_is_refused(options, words):
    with pytest.raises(dqlab.Error, match=words):
        smallest(records(1).head(200), **options)
