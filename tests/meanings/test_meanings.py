"""What columns mean, and what a table is. All data is made up."""

import uuid

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import DataQuality

ROWS = 2000


def words(random, count):
    return ["".join(random.choice(list("bcdfghklmnprstvaeiou"), 8)).title() for _ in range(count)]


def columns():
    """For each label: the values, the meaning and the bounds."""
    random, none = np.random.default_rng(0), (None, None)

    def among(values, **options):
        return random.choice(np.array(values), ROWS, **options)

    days = pd.Series(pd.Timestamp("2001-01-01") + pd.to_timedelta(random.integers(0, 5000, ROWS), unit="D"))
    return {
        "a": (random.permutation(ROWS) + 500, "running number", none),
        "b": (random.choice(50 * ROWS, ROWS, replace=False), "key", none),
        "c": ([f"C-{n:05}" for n in range(ROWS)], "key", none),
        "d": (among(random.integers(10_000, 99_999, 80)), "code", none),
        "e": (among([f"{n:05}" for n in random.integers(500, 99_999, 80)]), "code", none),
        "f": (random.integers(1, 4, ROWS), "code", none),
        "zip": (random.integers(1000, 99_999, ROWS), "code", none),
        "customer_id": (random.integers(1, 300, ROWS), "code", none),
        "g": (random.poisson(2, ROWS), "count", (0, None)),
        "quantity": (random.integers(1, 6, ROWS), "count", (0, None)),
        "h": (random.lognormal(3, 1, ROWS).round(2), "amount", (0, None)),
        "i": (random.normal(20, 4, ROWS).round(2), "amount", none),
        "price": (random.uniform(5, 50, ROWS).round(2), "amount", (0, None)),
        "j": (random.beta(2, 2, ROWS).round(3), "share", (0, 1)),
        "humidity_pct": (random.uniform(20, 90, ROWS).round(1), "share", (0, 100)),
        "k": (among([1, 2, 3, 4, 5], p=[0.1, 0.05, 0.15, 0.3, 0.4]), "rating", (0, 5)),
        "IMDB Rating": (random.uniform(1.4, 9.2, ROWS).round(1), "rating", (0, 10)),
        "l": (random.integers(1960, 2020, ROWS), "year", (1900, 2100)),
        "month": (random.integers(1, 13, ROWS), "calendar part", (1, 12)),
        "lat": (random.uniform(-55, 75, ROWS).round(4), "coordinate", (-90, 90)),
        "pickup_longitude": (random.uniform(-74.1, -73.7, ROWS).round(4), "coordinate", (-180, 180)),
        "m": (among(["Carrots", None]), "tick box", none),
        "damage": (among(["Minor", "None"]), "category", none),
        "o": (random.integers(0, 2, ROWS), "flag", (0, 1)),
        "p": (among(["Yes", "No"]), "flag", none),
        "q": (among(words(random, 30)), "category", none),
        "r": ([f"{one} {one[::-1]}" for one in words(random, ROWS)], "free text", none),
        "s": (days.dt.strftime("%d/%m/%Y"), "time", none),
        "t": (days.dt.strftime("%Y%m%d").astype(int), "time", none),
        "u": ([f"{one}@example.org" for one in words(random, ROWS)], "format", none),
        "v": ([str(uuid.UUID(bytes=random.bytes(16))) for _ in range(ROWS)], "format", none),
        "w": (among(["NO", "SE", "DE", "FR", "IT", "ES", "JP", "BR", "US"]), "format", none),
        "x": (["EUR"] * ROWS, "constant", none),
        "y": ([[1]] * ROWS, "other", none),
    }


COLUMNS = columns()
FRAME = pd.DataFrame({label: values for label, (values, *_) in COLUMNS.items()})
EXPECTED = {label: (name, *bounds) for label, (_, name, bounds) in COLUMNS.items()}
NUMBERS = FRAME.select_dtypes("number")


def told(dq):
    found = dq.meanings()[["meaning", "low", "high"]]
    return {label: tuple(None if pd.isna(one) else one for one in row) for label, row in found.iterrows()}


def expected(frame):
    return {label: EXPECTED[label] for label in frame}


def test_each_meaning_is_told_with_its_bounds_and_shown_by_the_profile():
    dq = DataQuality(FRAME)
    assert told(dq) == EXPECTED
    assert dq.profile().to_frame()["meaning"].tolist() == [name for name, *_ in EXPECTED.values()]
    assert "running number" in repr(DataQuality(FRAME[["a"]]).profile())
    assert dq.meanings()["detail"][["u", "v", "w"]].tolist() == [
        "common.email",
        "common.uuid",
        "common.country_code",
    ]


def test_numbers_in_text_with_a_few_strays_mean_the_same():
    text = NUMBERS.astype(str)
    text.iloc[[3, 700, 1500]], text.iloc[40:60] = "see notes", "N/A"
    assert told(DataQuality(text)) == expected(NUMBERS)


def test_a_few_wrong_values_and_placeholders_change_nothing():
    spoiled = NUMBERS.astype(float)
    spoiled.iloc[[5, 6]], spoiled.iloc[[7, 8]], spoiled.iloc[100:160] = 1e9, -3.5, -999
    assert told(DataQuality(spoiled)) == expected(NUMBERS)


@pytest.mark.parametrize("label", ["h", "b", "q"])
def test_the_order_of_rows_changes_nothing(label):
    assert told(DataQuality(FRAME.sort_values(label, ignore_index=True))) == EXPECTED


@pytest.mark.parametrize("values", [True, False])
def test_a_saved_state_gives_the_same(values):
    dq = DataQuality(FRAME.drop(columns="y"), max_pairs=0)
    assert told(dqlab.load(dq.to_bytes(values=values))) == told(dq)


def test_a_dask_frame_gives_the_same():
    partitioned = pytest.importorskip("dask.dataframe").from_pandas(NUMBERS, npartitions=3)
    assert told(dqlab.scan(partitioned, max_pairs=0)) == expected(NUMBERS)


def test_merged_parts_and_a_scan_give_the_same(tmp_path):
    frame = FRAME.drop(columns="y")
    parts = [frame[:700], frame[700:]]
    for at, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{at}.parquet", index=False)
    merged = DataQuality(parts[1], max_pairs=0).merge(DataQuality(parts[0], max_pairs=0))
    assert told(merged) == expected(frame)
    scanned = dqlab.scan(tmp_path, keep_rows=10, max_pairs=0, meanings={"g": "code"})
    assert told(scanned) == expected(frame) | {"g": ("code", None, None)}


def test_sketched_columns_are_read_too():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.permutation(150_000), "h": random.lognormal(size=150_000)})
    frame["c"] = "C" + frame["a"].astype(str)
    assert told(DataQuality(frame)) == expected(frame)


@pytest.mark.parametrize("label", ["latitude", "month", "rating", "share", "year", "zip", "user_id"])
def test_a_name_counts_only_if_the_values_fit_it(label):
    values = np.random.default_rng(0).normal(0, 300, 500).round(2)
    assert told(DataQuality(pd.DataFrame({label: values}))) == {label: ("amount", None, None)}


def test_time_shows_an_uneven_running_number_and_an_unnamed_part_of_the_date():
    random = np.random.default_rng(0)
    at = pd.date_range("2024-01-01", periods=ROWS, freq="2h")
    rising = np.cumsum(random.integers(0, 2, ROWS) * random.integers(1, 400, ROWS))
    frame = pd.DataFrame({"at": at, "a": rising, "b": at.month, "c": random.permutation(rising)})
    frame.loc[[300, 900], "a"] = 7
    found = DataQuality(frame.sample(frac=1, random_state=0), window="1D").meanings()
    assert found["meaning"].tolist() == ["time", "running number", "calendar part", "amount"]
    assert found["detail"]["b"] == "month"


def test_the_user_overrules_a_meaning_and_that_is_saved():
    dq = DataQuality(FRAME[["g", "i", "h"]], meanings={"g": "code", "i": "latitude"})
    wanted = {"g": ("code", None, None), "i": ("coordinate", -90, 90), "h": EXPECTED["h"]}
    assert told(dq) == told(dqlab.load(dq.to_bytes())) == wanted
    assert dq.meanings()["given"].tolist() == [True, True, False]
    assert told(dq.configure(meanings=None)) == expected(wanted)


def test_rules_follow_what_the_user_says():
    def kinds(**options):
        suite = DataQuality(FRAME[["h", "i"]], **options).suggest()
        return {rule.kind for rule in suite if rule.columns == ("i",) and rule.parameters.get("high")}

    assert "between" in kinds()
    assert "between" not in kinds(meanings={"i": "key"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"meanings": {"g": "cod"}}, "Did you mean 'code'"),
        ({"meanings": {"g": ["code"]}}, "no meaning"),
        ({"meanings": {"nothing": "code"}}, "no column 'nothing'"),
        ({"meanings": "code"}, "takes a dict"),
        ({"structure": "panel"}, "entities"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(dqlab.Error, match=message):
        DataQuality(FRAME[["g"]], **options)


def tables():
    random = np.random.default_rng(0)
    hours, noise = pd.date_range("2024-01-01", periods=600, freq="h"), random.normal(size=600)
    moments = hours[0] + pd.to_timedelta(np.sort(random.integers(0, 600 * 3600, 600)), unit="s")
    dates = pd.Timestamp("1950-01-01") + pd.to_timedelta(random.integers(0, 22_000, 600), unit="D")
    series = pd.DataFrame({"at": hours, "x": noise})
    panel = pd.concat([series.assign(site=site) for site in "ABC"], ignore_index=True)
    emails = [f"{one}@example.org" for one in words(random, 600)]
    return {
        "series": (series.drop(range(50, 90)), "series", ()),
        "panel": (panel, "series", ("site",)),
        "uneven readings": (series.assign(at=moments, x=np.cumsum(noise)), "series", ()),
        "orders": (series.assign(at=moments), "events", ()),
        "orders by day": (series.assign(at=moments.floor("D")), "events", ()),
        "films": (series.assign(at=dates), "entities", ()),
        "members": (series.assign(at=hours[0] + (moments - hours[0]) * 30, email=emails), "entities", ()),
        "no time": (series[["x"]], "entities", ()),
    }


@pytest.mark.parametrize(("frame", "kind", "by"), tables().values(), ids=tables())
def test_a_table_is_told_alike_in_any_order_and_after_loading(frame, kind, by):
    dq = DataQuality(frame)
    assert (dq.structure().kind, dq.structure().by) == (kind, by)
    assert DataQuality(frame.sample(frac=1, random_state=0)).structure() == dq.structure()
    for values in (True, False):
        assert dqlab.load(dq.to_bytes(values=values)).structure() == dq.structure()


def test_spikes_are_sought_only_in_a_series():
    frame = tables()["series"][0].assign(x=lambda own: np.sin(np.arange(len(own)) / 20) + own["x"] / 100)
    frame.loc[200, "x"] += 1.2
    assert [one.kind for one in DataQuality(frame).findings() if one.column.label == "x"] == ["spikes"]
    dq = dqlab.DataQuality(frame, structure="entities")
    assert dq.structure().kind == dqlab.load(dq.to_bytes()).structure().kind == "entities"
    assert "spikes" not in [one.kind for one in dq.findings()]
