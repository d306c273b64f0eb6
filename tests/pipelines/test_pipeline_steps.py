"""Each step gives what pandas, or the same call in a notebook, gives on the whole table."""

import math
import re
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pipeline_helpers import frame_of, run, sales, same, table_of  # noqa: F401

import dqlab
from dqlab import rules
from dqlab.pipelines import steps
from dqlab.pipelines.expressions import Expression
from dqlab.validation.data import where
from dqlab.validation.data.context import ValidationContext

# ruff: noqa: F811
SALES = sales()
BATCH = pa.RecordBatch.from_pandas(SALES)


@pytest.mark.parametrize(
    "text",
    [
        "price > 20 & shop == 'Oslo'",
        "not price > 20",
        "shop != 'Oslo' or `units` < 0",
        "shop not in ['Oslo']",
        "shop in ['Oslo', None]",
        "price is None",
        "price.notna() and 0 < units <= 3",
        "units in [1, 2.0]",
        "at >= '2024-03-05'",
        "price > id",
    ],
)
def test_a_condition_means_what_it_does_in_a_rule(text):
    expected = where.tree(text).mask(ValidationContext.of(SALES).column)
    assert 0 < expected.sum() < len(SALES)
    assert Expression(text).values(BATCH, is_condition=True).to_pylist() == expected.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("units / 2 - price * 3", SALES.units / 2 - SALES.price * 3),
        ("units // 2", SALES.units // 2),
        ("units % -4", SALES.units % -4),
        ("-units ** 2", -(SALES.units**2)),
        ("round(sqrt(abs(units)), 1)", (SALES.units.abs() ** 0.5).round(1)),
        ("coalesce(price, 0)", SALES.price.fillna(0)),
        ("'big' if price > 20 else 'small'", np.where(SALES.price > 20, "big", "small")),
        ("upper(substring(shop, 0, 2)) + '!'", SALES.shop.str[:2].str.upper() + "!"),
        (
            "concat(id, '-', len(shop) > 4)",
            SALES.id.astype(str) + np.where(SALES.shop.str.len() > 4, "-true", "-false"),
        ),
        ("weekday(at) * 100 + hour(at)", SALES["at"].dt.day_of_week * 100 + SALES["at"].dt.hour),
        ("seconds(at - date(at))", SALES["at"].dt.hour * 3600),
        ("floor(log(exp(units)) + 0.5) + ceil(log10(100))", SALES.units + 2),
        ("least(units, 2) + greatest(units, 5)", SALES.units.clip(upper=2) + SALES.units.clip(lower=5)),
        ("replace(lower(trim(' ' + shop)), 'o', '0')", SALES.shop.str.lower().str.replace("o", "0")),
        ("contains(shop, 'sl') or startswith(shop, 'B')", SALES.shop.isin(["Oslo", "Bergen"])),
        ("endswith(shop, 'ø') or matches(shop, 'O.l|B.*')", SALES.shop.isin(["Tromsø", "Bergen"])),
        ("year(at) + month(at) + day(date(at)) + minute(at)", 2027 + SALES["at"].dt.day),
        ("7", [7] * len(SALES)),
    ],
)
def test_expressions(text, expected):
    same(pd.DataFrame({"x": Expression(text).values(BATCH).to_pandas()}), pd.DataFrame({"x": expected}))


@pytest.mark.parametrize(
    "text",
    [
        "open('x')",
        "price.real",
        "[x for x in id]",
        "lambda: 1",
        "id[0]",
        "1 +",
        "-" * 500 + "1",
        "1" * 10_001,
    ],
)
def test_an_expression_is_never_code(text):
    with pytest.raises(dqlab.Error):
        Expression(text)


def test_select_filter_and_derive(run):
    job = run(
        [
            steps.filter("units > 0"),
            steps.derive({"total": "units * price", "units": "units + 1", "more": "total + units"}),
            steps.select(["more", "id"], rename={"id": "sale"}),
        ]
    )
    kept = SALES[SALES.units > 0]
    same(frame_of(job), pd.DataFrame({"more": kept.units * kept.price + kept.units + 1, "sale": kept.id}))
    assert job.account == f"300 rows in = {len(kept)} out + {300 - len(kept)} filtered + 0 quarantined"


def test_whole_numbers_do_not_wrap_around(run):
    large = pd.DataFrame({"n": [2**62] * 3})
    with pytest.raises(dqlab.Error, match=r"Step 'derive', on rows 1 to .*overflow"):
        run([steps.derive({"x": "n * 2"})], large)
    with pytest.raises(dqlab.Error, match="past 64 bits"):
        run([steps.aggregate({"x": "sum(n)"})], large)


def test_cast_quarantines_what_does_not_fit(run):
    frame = pd.DataFrame(
        {
            "n": [" 007", "1.5", None, "300", "4"],
            "at": pd.to_datetime(["2024-07-01 12:00"] * 5),
            "code": [1, 2, 3, 4, 5],
            "day": ["01/02/2024"] * 4 + ["never"],
        }
    )
    types = {"n": "int8", "at": "timestamp[ms, tz=Europe/Oslo]", "code": "text", "day": "date"}
    job = run([steps.cast(types, day_first=True)], frame)
    found = table_of(job).to_pydict()
    assert (found["n"], found["code"], str(found["day"][0])) == ([7, None], ["1", "3"], "2024-02-01")
    assert found["at"][0].isoformat() == "2024-07-01T12:00:00+02:00"
    assert job.quarantine()[["n", "_reasons"]].to_numpy().tolist() == [
        ["1.5", "n cannot be read as int8"],
        ["300", "n cannot be read as int8"],
        ["4", "day cannot be read as date32[day]"],
    ]


@pytest.mark.parametrize("unmatched", ["keep", "drop", "quarantine"])
def test_join(run, unmatched):
    table = pd.DataFrame(
        {"town": ["Oslo", "Oslo", "Bergen", None], "n": [1.0, 2, 1, 1], "rate": [5, 6, 7, 8]}
    )
    job = run([steps.join(table, on=["shop", "units"], references=["town", "n"], unmatched=unmatched)])
    theirs = table.dropna().set_axis(["shop", "units", "rate"], axis=1)
    expected = SALES.merge(theirs, how="left" if unmatched == "keep" else "inner")
    same(frame_of(job), expected)
    assert job.rows["quarantined" if unmatched == "quarantine" else "filtered"] == 300 - len(expected)


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"shop": ["Oslo", "Oslo"], "rate": [1, 2]}, '"Oslo" more than once'),
        ({"shop": [1], "rate": [1]}, "Cast one of them"),
        ({"shop": ["Oslo"], "price": [1]}, "Both tables have price"),
    ],
)
def test_a_join_that_cannot_be_right_is_refused(run, table, said):
    with pytest.raises(dqlab.Error, match=said):
        run([steps.join(pd.DataFrame(table), on="shop")])


def test_a_join_can_look_up_an_aggregate_of_the_same_rows(run):
    job = run(
        [
            steps.join(lookup="usual", on="units", input="source", name="joined"),
            steps.aggregate({"usual": "mean(price)"}, by="units", input="source", name="usual"),
        ]
    )
    same(frame_of(job), SALES.assign(usual=SALES.groupby("units").price.transform("mean")))
    assert job.to_frame()["step"].tolist() == ["source", "usual", "joined"]


@pytest.mark.parametrize("by", [["shop"], ["shop", "units"], []])
def test_aggregate(run, by):
    frame = SALES.assign(price=SALES.price + 1e7, one=1)
    figures = {"count": "count", "min": "min", "max": "max", "mean": "mean", "std": "std", "variance": "var"}
    figures |= {"median": "median", "distinct": "nunique", "missing_count": lambda own: own.isna().sum()}
    columns = {name: f"{name}(price)" for name in figures} | {
        "n": "rows()",
        "s": "sum(id)",
        "m": "mode(id % 7)",
    }
    job = run([steps.aggregate(columns, by=by or None)], frame)
    wanted = {name: ("price", how) for name, how in figures.items()}
    wanted |= {"n": ("id", "size"), "s": ("id", "sum"), "m": ("id", lambda own: (own % 7).mode().min())}
    expected = frame.groupby(by or "one", dropna=False).agg(**wanted).reset_index(drop=not by)
    pd.testing.assert_frame_equal(frame_of(job), expected, check_dtype=False, rtol=1e-7)
    assert (job.rows["out"], job.rows["merged"]) == (len(expected), 300 - len(expected))


def test_the_total_of_no_rows_is_one_row(run):
    job = run([steps.filter("id < 0"), steps.aggregate({"n": "rows()", "m": "median(price)"})])
    assert table_of(job).to_pylist() == [{"n": 0, "m": None}]
    assert job.account == "300 rows in + 1 added = 1 out + 300 filtered + 0 quarantined"


def test_validate_sets_aside_the_rows_that_the_suite_does(run, tmp_path):
    frame, shops = SALES.assign(id=SALES.id % 280), pd.DataFrame({"shop": ["Oslo", "Bergen"]})
    suite = dqlab.Suite(
        [
            rules.not_null("price", where="units > 5"),
            rules.unique("id"),
            rules.unique("price", by="shop"),
            rules.increasing("id"),
            rules.foreign_key("shop", "shops"),
            rules.between("units", 0, 7, severity="warning"),
            rules.row_count(low=299),
        ]
    )
    suite.save(tmp_path / "rules.yaml")
    job = run(
        [steps.validate(tmp_path / "rules.yaml", tables={"shops": shops})], frame, max_quarantine_share=1
    )
    report = suite.validate(frame, tables={"shops": shops})
    good, bad = report.split()
    same(frame_of(job), good)
    held = job.quarantine()
    same(held[frame.columns], bad)
    assert (held["_row"] + 100 * held["_input"].str.endswith("2.arrow")).tolist() == bad.index.tolist()
    reasons = (suite - suite[5]).validate(frame, tables={"shops": shops}).failing_rows()["reasons"]
    assert held["_reasons"].tolist() == reasons.tolist()
    same(job.checks()[["rule", "tested", "failing"]], report.to_frame()[["rule", "tested", "failing"]])
    assert job.checks()["status"].tolist() == [*["quarantined"] * 5, "warned", "passed"]
    assert job.passed


@pytest.mark.parametrize(
    "rule",
    [
        rules.metric("mean", "price", high=10),
        rules.not_null("price", max_share=0.01),
        rules.schema({"gone": "number"}),
    ],
)
def test_what_quarantine_cannot_cure_fails_the_job(run, rule):
    job = run([steps.validate([rule])])
    assert not job.passed
    assert f"Failed: {rule.name}" in repr(job)


def test_rules_that_compare_rows_have_a_limit_and_a_way_around_it(run):
    frame = pd.DataFrame({"id": [1, 1, 2, 1]})
    with pytest.raises(dqlab.Error, match="memory_mb=0"):
        run([steps.validate([rules.unique("id")], memory_mb=0)], frame)
    job = run([steps.validate([rules.unique("id")], per_batch=True)], frame, cuts=[2])
    assert frame_of(job)["id"].tolist() == [1, 2, 1]
    assert "depend on how the batches fall" in repr(job)


def test_rows_that_could_not_be_checked_are_not_published(run):
    with pytest.raises(dqlab.Error, match=r"cannot be checked.*ZeroDivisionError"):
        run([steps.validate([rules.satisfies(lambda values: 1 / 0, "id")])])


def test_clean_gives_one_schema_whatever_a_batch_holds(run):
    frame = pd.DataFrame(
        {
            "size": [None, "12 oz", "1.5 oz", "a pint", "12 OZ", "3"],
            "town": [" Oslo", "Olso", "Oslo", "Oslo", "Oslo ", None],
            "day": ["01.02.2024"] * 6,
            "n": [1, 99, 2, 3, 99, -999],
        }
    )
    fixes = dqlab.Fixes(
        [
            {"fix": "drop_duplicates"},
            {"fix": "parse_number", "column": "size", "units": ["oz"]},
            {"fix": "trim", "column": "town"},
            {"fix": "map", "column": "town", "mapping": {"Olso": "Oslo"}},
            {"fix": "parse_date", "column": "day", "formats": ["%d.%m.%Y"]},
            {"fix": "blank", "column": "n", "values": [-999]},
            {"fix": "clip", "column": "n", "high": 9.5},
            {"fix": "blank", "column": "n", "values": [1], "question": "Is 1 wrong?"},
        ]
    )
    job = run([steps.clean(fixes)], frame, batch=1)
    same(frame_of(job), fixes.apply(frame.drop(3)).data)
    assert job.quarantine()["size"].tolist() == ["a pint"]
    assert job.account == "6 rows in = 4 out + 1 filtered + 1 quarantined"


def test_clean_collapses_rows_across_partitions(run):
    frame = SALES.assign(id=SALES.id % 110)
    fixes = dqlab.Fixes([{"fix": "collapse", "key": "id", "choices": {"units": "mean", "price": "max"}}])
    same(frame_of(run([steps.clean(fixes)], frame)), fixes.apply(frame).data)


@pytest.mark.parametrize(
    ("column", "method", "by"),
    [
        ("price", "mean", None),
        ("price", "median", "shop"),
        ("shop", "mode", "units"),
        ("price", "linear", "shop"),
    ],
)
def test_impute_fills_as_on_the_whole_table(run, column, method, by):
    job = run([steps.impute(column, method=method, by=by, time="at")])
    frame = frame_of(job)
    if method == "mode":
        commonest = SALES.groupby("units").shop.transform(lambda own: own.mode().min())
        same(frame, SALES.assign(shop=SALES.shop.fillna(commonest)))
    else:
        dq = dqlab.DataQuality(SALES, time="at", by=by)
        same(frame, dq.impute([column], method=method, max_gap=math.inf, budget=0.01).data)
    assert f"Filled {SALES[column].isna().sum() - frame[column].isna().sum()} cells" in repr(job)


def test_impute_with_a_value_keeps_the_type(run):
    same(frame_of(run([steps.impute("shop", value="?")])), SALES.fillna({"shop": "?"}))
    with pytest.raises(dqlab.Error, match="cannot hold 'x'"):
        run([steps.impute("price", value="x")])
    with pytest.raises(dqlab.Error, match="compare_imputers"):
        steps.impute("price", method="auto")


def test_histograms(run):
    job = run(
        [steps.histogram("price", bins=7), steps.histogram("units", bins=[0, 2, 5]), steps.histogram("shop")]
    )
    found = dict(list(job.histograms().query("measure == 'values'").groupby("column")))
    counts, edges = np.histogram(SALES.price.dropna(), 7)
    assert found["price"]["count"].tolist() == [*counts, SALES.price.isna().sum()]
    assert found["price"]["low"].dropna().tolist() == pytest.approx(edges[:-1])
    inside = np.histogram(SALES.units, [0, 2, 5])[0]
    assert found["units"]["count"].tolist() == [*inside, 300 - inside.sum()]
    expected = SALES.shop.fillna("(missing)").value_counts().to_dict()
    assert found["shop"].set_index("label")["count"].to_dict() == expected
    same(frame_of(job), SALES)


@pytest.mark.parametrize("watched", [True, False])
def test_the_summaries_are_those_of_the_output(run, watched):
    job = run([steps.filter("units > 0"), *[steps.profile()] * watched])
    whole = dqlab.DataQuality(SALES[SALES.units > 0])
    for metric in ("mean", "variance", "missing_count", "distinct", "median"):
        assert job.dq.metric(metric, "price") == pytest.approx(whole.metric(metric, "price"))
    assert job.dq.series("rows").tolist() == whole.series("rows").tolist()
    assert job.dq.merge(job.dq).metric("rows") == 2 * whole.metric("rows")
    assert (job.output / "_states/profile.dq").exists() == watched


def test_a_function_may_add_and_drop_rows_and_columns(run):
    def doubled(batch, *, mark):
        frame = batch.to_pandas()
        late = [mark if n > 250 else None for n in frame["id"]]  # The first batches give it no type.
        return pd.concat([frame.assign(late=late)] * 2)

    job = run(
        [steps.function(doubled, arguments={"mark": "x"}), lambda batch: batch.to_pandas().query("units > 0")]
    )
    kept = 2 * (SALES.units > 0).sum()
    assert job.account == f"300 rows in + 300 added = {kept} out + {600 - kept} filtered + 0 quarantined"
    assert frame_of(job)["late"].count() == 2 * len(SALES.query("units > 0 and id > 250"))


class Counting:
    def __init__(self, offset=0):
        self.offset, self.ids, self.events = offset, [], []

    def start(self):
        self.events.append("start")

    def __call__(self, batch):
        self.ids += batch["id"].to_pylist()
        return batch

    def finish(self):
        self.events.append("finish")
        return {"rows": len(self.ids) + self.offset, "events": self.events}


def test_a_class_is_made_for_each_partition_and_an_object_sees_all(run):
    own = Counting()
    job = run(
        [steps.function(Counting, arguments={"offset": 1}), steps.function(own, name="own"), steps.profile()]
    )
    assert job.results("Counting") == [{"rows": n, "events": ["start", "finish"]} for n in (101, 1, 201)]
    assert (own.events, own.ids) == (["start", "finish"], list(range(300)))
    assert job.results("own")[0]["rows"] == 300


def test_a_function_that_raises_stops_the_job_or_loses_only_its_rows(run):
    def inverse(batch):
        return batch.append_column("inverse", pa.array([1 / n for n in batch["units"].to_pylist()]))

    with pytest.raises(dqlab.Error, match=r"Step 'inverse', on rows 1 to 70 of .*0.arrow: ZeroDivisionError"):
        run([inverse])
    job = run([steps.function(inverse, on_error="quarantine")])
    assert job.quarantine()["id"].tolist() == SALES.id[SALES.units == 0].tolist()
    same(frame_of(job), SALES.query("units != 0").assign(inverse=lambda own: 1 / own.units))


@pytest.mark.parametrize("kind", ["pandas", "polars", "stream", "query"])
def test_sources_that_are_no_files(tmp_path, kind, monkeypatch):
    monkeypatch.setattr("dqlab.pipelines.sources.PART_ROWS", 100)
    frame, options = SALES[["id", "shop"]].assign(id=SALES.id % 250), {}
    source = frame.astype({"shop": "category"})
    if kind == "polars":
        source = pytest.importorskip("polars").from_pandas(frame)
    elif kind == "stream":
        source = pa.Table.from_pandas(frame).to_reader(60)
    elif kind == "query":
        source, options = "SELECT * FROM sales", {"connection": sqlite3.connect(":memory:")}
        frame.to_sql("sales", options["connection"], index=False)
    pipeline = dqlab.Pipeline(
        [steps.validate([rules.unique("id")]), steps.filter("shop == 'Oslo'")], format="ipc"
    )
    job = pipeline.run(source, output=tmp_path / "out", **options)
    same(frame_of(job), frame[:250].query("shop == 'Oslo'"))
    assert job.rows["quarantined"] == 50
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_cell_that_does_not_parse_is_quarantined_with_its_text(tmp_path):
    (tmp_path / "in.csv").write_text("Sales\n\nid;n;other\n1;5;1\n2;five;2\n3;7;x\n")
    options = {"schema": {"n": "integer", "other": "integer"}}
    job = dqlab.Pipeline([steps.select(["id", "n"])]).run(
        tmp_path / "in.csv", output=tmp_path / "out", **options
    )
    assert table_of(job).to_pydict() == {"id": [1, 3], "n": [5, 7]}
    assert job.quarantine().drop(columns="_input").to_dict("records") == [
        {"_step": "source", "_reasons": "n cannot be read as int64", "_row": 1, "id": "2", "n": "five"}
    ]
    assert re.search(r"passed over \d lines?", repr(job))


def test_the_named_levels_of_an_index_become_columns(tmp_path):
    job = dqlab.Pipeline([steps.filter("units > 0")]).run(
        SALES.set_index(["id", "at"]), output=tmp_path / "o"
    )
    same(frame_of(job)[SALES.columns], SALES.query("units > 0"))


def test_a_warning_about_a_column_that_is_gone_only_warns(run):
    checks = [rules.unique("gone", severity="warning"), rules.not_null("id")]
    job = run([steps.validate(checks)])
    assert job.checks()["status"].tolist() == ["warned", "passed"]
    assert job.passed == dqlab.Suite(checks).validate(SALES).passed


def test_a_key_across_batches_does_not_pass_with_no_memory_of_earlier_runs(run):
    job = run([steps.validate([rules.unique("id", across_batches=True)])])
    assert (job.passed, job.checks()["status"].tolist()) == (False, ["error"])


def test_one_series_is_not_filled_from_another(run):
    days = pd.date_range("2024", periods=10).repeat(2)
    frame = pd.DataFrame({"day": days, "station": ["a", "b"] * 10, "x": [1.0, 1000.0] * 10})
    frame.loc[6, "x"] = np.nan
    with pytest.raises(dqlab.Error, match=r"several series.*by="):
        run([steps.impute("x", method="linear", time="day")], frame)
    assert frame_of(run([steps.impute("x", method="linear", time="day", by="station")], frame))["x"][6] == 1
