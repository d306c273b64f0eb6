"""Rows that stay in a database, with the same rows in memory as the oracle."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.browsing.filters import Failing, OfFinding, Period
from dqlab.browsing.source import Query
from dqlab.browsing.sql import values
from dqlab.engines.sql import tuning
from dqlab.io.databases import reader

ODD = 'a "b" `c`; --'
CITIES = ["Oslo", "ÅRHUS", "århus", "it's 100%", "a_b*[c]?", "back\\slash", None]


def shop(rows=300):
    random = np.random.default_rng(0)
    price = random.normal(50, 9, rows).round(2)
    price[::17], price[[5, 80, 190]] = np.nan, -999
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "at": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows) * 5, "h"),
            "price": price,
            "ratio": random.random(rows) * 10.0 ** random.integers(-7, 13, rows),
            "city": random.choice(np.array(CITIES, dtype=object), rows),
            "code": random.integers(1, 120, rows).astype(str),
            # Only the last day tells that the day comes first.
            "day": ["02/01/2026", "01/03/2026"] * (rows // 2 - 1) + ["02/01/2026", "31/01/2026"],
            ODD: random.integers(0, 3, rows),
        }
    )


@pytest.fixture
def both(sandbox, monkeypatch):
    monkeypatch.setattr(reader, "_ROWS", 70)
    table = sandbox.load("shop; drop", shop())
    return table.dq.configure(keep_rows=0), dqlab.DataQuality(table.to_frame())


def ids(dq, query):
    return dq.rows().source.to_frame(query)["id"].tolist()


def test_filters_searches_and_orders_give_the_rows_of_memory(both):
    remote, local = both
    conditions = ["price > 55", "not (price > 55)", "city is None or code > 100", 'city == "it\'s 100%"']
    conditions += ["day < '2026-02-15' and id < 200", "lower(city) == 'århus'", "price / id > 1", "id < 0"]
    searches = ["ÅrHu", "%", "_", "*[c]?", "\\", "'", "50.", "e+1", "0.00", "01-03 02", "17", "\0"]
    asked = [{"where": one} for one in conditions] + [{"search": one} for one in searches]
    for column in ("price", "city", "code", "at", ODD):
        asked += [{"sort": column}, {"sort": column, "descending": True, "where": "code > 60"}]
    for given in asked:
        found, expected = remote.rows(**given), local.rows(**given)
        assert (len(found), found.data["id"].tolist()) == (len(expected), expected.data["id"].tolist()), given
    assert remote.is_in_database
    pd.testing.assert_frame_equal(remote.rows().data, local.rows().data)
    with pytest.raises(dqlab.Error, match="Did you mean 'price'"):
        remote.rows("prise > 1")


@pytest.mark.parametrize("where", ["", "code > 20"])
def test_each_row_is_on_one_page(sandbox, both, where):
    sandbox.execute('create view seen as select * from "shop; drop"')
    for dq in (both[0], sandbox.db["seen"].dq.configure(keep_rows=0)):
        source, (key, *_, odd) = dq.rows().source, dq.columns
        pages = [source.page(Query(where, sort=odd), at, at + 45, [key]) for at in range(0, 360, 45)]
        assert [one for page in pages for one in page.values[key]] == ids(both[1], Query(where, sort=odd))


def test_rows_are_labelled_by_the_key_and_only_a_page_is_fetched(sandbox, monkeypatch):
    sandbox.execute("create table t (k text primary key, n integer)")
    sandbox.execute("insert into t values " + ", ".join(f"('k{n:03}', {n % 7})" for n in range(200)))
    dq, sizes, batches = sandbox.db["t"].dq.configure(keep_rows=0), [], sandbox.db.batches
    monkeypatch.setattr(sandbox.db, "batches", lambda q: (sizes.append(len(b)) or b for b in batches(q)))
    page = dq.rows().source.page(Query("n > 4", sort=dq.columns[1], descending=True), 1, 3, dq.columns)
    assert (page.labels, sizes) == (["k013", "k020"], [2])
    sandbox.execute("insert into t values ('new', 6)")
    assert len(dq.rows("n > 4")) == len(dq.rows("n > 4").data) == 57


@pytest.mark.parametrize("most", [5_000, 40])
def test_each_bar_counts_the_rows_that_it_picks(both, monkeypatch, most):
    monkeypatch.setattr(values, "_MOST_VALUES", most)
    remote, local = (dq.rows().source for dq in both)
    for key in remote.columns:
        for query in (Query("id > 90"), Query("code > 30")):
            found, expected = remote.distribution(query, key), local.distribution(query, key)
            for bar in found.bars:
                counts = [local.count(Query(one, filters=(bar.filter,))) for one in (query.where, "")]
                assert [bar.rows, bar.total] == counts, bar
            if most > 300:
                assert (set(found.bars), found.extremes) == (set(expected.bars), expected.extremes)
            assert sum(bar.total for bar in found.bars) == 300


def test_rules_and_periods_lead_to_their_rows(both):
    broken = [rules.between("price", 0, 60), rules.not_null("city"), rules.unique("code")]
    broken += [rules.holds("code < 100"), rules.matches("city", r"\pL+"), rules.unique("code", ODD)]
    for one in (*map(Failing, broken), Period("2026-01-10", "2026-01-20")):
        assert ids(both[0], Query(filters=(one,))) == ids(both[1], Query(filters=(one,))) != [], one
    with pytest.raises(dqlab.Error, match="stay in the database"):
        ids(both[0], Query(filters=(Failing(rules.row_count(1, 2)),)))


def test_findings_lead_to_their_rows(sandbox):
    frame = shop().drop(columns=["day", "ratio"])
    frame.loc[[3, 40], "city"] = " Oslo"
    table = sandbox.load("t", pd.concat([frame, frame.iloc[[17, 18]]]))
    remote, local = table.dq.configure(keep_rows=0), dqlab.DataQuality(table.to_frame())
    kinds = set()
    for finding in remote.findings():
        if finding.kind not in ("unordered_times", "absent_times"):
            query = Query(filters=(OfFinding.of(finding),))
            assert ids(remote, query) == ids(local, query) != [], finding
            kinds.add(finding.kind)
    assert len(kinds) > 3
    assert "duplicate_rows" in kinds


def test_zones_and_types_that_sql_cannot_compare(sandbox):
    stamps = pd.date_range("2026-03-27", periods=120, freq="h", tz="UTC")
    sandbox.load("plain", pd.DataFrame({"id": range(120), "at": stamps}))
    added = {
        "duckdb": "[id % 3] as odd, (id / 8)::decimal(9, 3) as net, id % 2 = 0 as even",
        "postgres": "json_build_array(id % 3) as odd, (id / 8.0)::decimal(9, 3) as net, id % 2 = 0 as even",
        "sqlite": "iif(id % 9, id, 'true') as odd, id / 8.0 as net, id % 2 = 0 as even",
    }
    sandbox.execute(*["set timezone = 'Europe/Oslo'"] * (sandbox.dialect != "sqlite"))
    table = sandbox.db.query(f"select *, {added[sandbox.dialect]} from plain")
    remote, local = table.dq.configure(keep_rows=0), dqlab.DataQuality(table.to_frame())
    queries = [Query(search=text) for text in ("03-29 02", "03-28 05", "tru", "[2", ".5", "1.25")]
    queries += [Query("at >= '2026-03-29 04:00'"), Query("odd is not None and net > 9")]
    queries += [Query(filters=(Period("2026-03-28", "2026-03-30"),))]
    for key in remote.columns:
        bars = remote.rows().source.distribution(Query("id > 9"), key).bars
        assert not bars or set(bars) == set(local.rows().source.distribution(Query("id > 9"), key).bars)
        assert sorted(ids(remote, Query(sort=key))) == list(range(120))
    for query in queries:
        assert ids(remote, query) == ids(local, query), query


@pytest.mark.parametrize("sandbox", ["duckdb"], indirect=True)
def test_a_finding_on_a_whole_column_has_the_values_that_the_sample_lacks(sandbox, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 100)
    dq = sandbox.load("t", shop()[["id", "at"]].astype({"at": str})).dq.configure(keep_rows=0, time=None)
    [found] = (one for one in dq.findings() if one.kind == "dates_as_text")
    assert ids(dq, Query(filters=(OfFinding.of(found),))) == list(range(300))


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
@pytest.mark.parametrize("kind", ["numeric", "money"])
def test_bars_of_amounts_with_no_declared_scale(sandbox, monkeypatch, kind):
    monkeypatch.setattr(values, "_MOST_VALUES", 20)
    table = sandbox.db.query(f"select round(n / 4.0, 2)::{kind} as net from generate_series(1, 500) n")
    source = table.dq.configure(keep_rows=0).rows().source
    assert table.dq.metric("sum", "net") == 500 * 501 / 8
    assert sum(bar.total for bar in source.distribution(Query(), source.columns[0]).bars) == 500
    assert not [one for one in table.dq.findings() if "text" in one.message]
