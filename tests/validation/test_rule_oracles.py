"""Each kind of rule against pandas, SciPy or a worked example."""

import datetime as dt
import re
import time

import numpy as np
import pandas as pd
import pytest
from rule_helpers import failing, report_of, result
from scipy import stats

import dqlab
from dqlab import rules


@pytest.fixture(scope="module")
def some(all_flights):
    return all_flights.iloc[::40].reset_index(drop=True)


def column(*values, dtype=object):
    return pd.DataFrame({"a": pd.Series(values, dtype=dtype)})


def pair(a, b):
    return pd.DataFrame({"a": pd.Series(a, dtype=object), "b": pd.Series(b, dtype=object)})


def minority(f):
    known = f.dropna(subset=["tailnum"])
    commonest = known.groupby("dest").origin.transform(lambda s: max(s.unique(), key=list(s).count))
    return (known.origin != commonest).reindex(f.index, fill_value=False)


BAD_ROWS = [
    (rules.not_null("tailnum"), lambda f: f.tailnum.isna()),
    *(
        (
            rules.between("dep_delay", -5, 30, inclusive=ends),
            lambda f, ends=ends: f.dep_delay.notna() & ~f.dep_delay.between(-5, 30, ends),
        )
        for ends in ("both", "left", "right", "neither")
    ),
    (rules.between("time_hour", high="2013-06-01 12:00Z"), lambda f: f.time_hour > "2013-06-01 12:00Z"),
    (rules.one_of("carrier", {"UA", "AA"}), lambda f: ~f.carrier.isin(["UA", "AA"])),
    (rules.one_of("dep_delay", range(9)), lambda f: f.dep_delay.notna() & ~f.dep_delay.isin(range(9))),
    (
        rules.matches("tailnum", r"N\d+|N\d{3}UA"),
        lambda f: ~f.tailnum.fillna("N1").str.fullmatch(r"(N\d+|N\d{3}UA)"),
    ),
    (rules.length("tailnum", 6), lambda f: f.tailnum.str.len() < 6),
    (rules.length("flight", high=3), lambda f: f.flight > 999),
    (rules.unique("tailnum", "month"), lambda f: f.duplicated(["tailnum", "month"]) & f.tailnum.notna()),
    (rules.unique("flight", by="origin"), lambda f: f.duplicated(["flight", "origin"])),
    (rules.primary_key("tailnum"), lambda f: f.tailnum.duplicated() | f.tailnum.isna()),
    (rules.compare("dep_time", "<=", "arr_time"), lambda f: f.dep_time > f.arr_time),
    (rules.compare("origin", "<", "dest"), lambda f: f.origin >= f.dest),
    (rules.compare("month", "!=", "day"), lambda f: f.month == f.day),
    (rules.same_sign("dep_delay", "arr_delay"), lambda f: f.dep_delay * f.arr_delay < 0),
    (rules.same_sign("dep_delay", "arr_delay", opposite=True), lambda f: f.dep_delay * f.arr_delay > 0),
    (rules.determines("dest", "origin", where="tailnum.notna()"), minority),
    (rules.increasing("dep_time"), lambda f: f.dep_time < f.dep_time.ffill().shift()),
    (rules.increasing("day", strict=True, by="dest"), lambda f: f.groupby("dest").day.diff() <= 0),
    (rules.satisfies(lambda a, b: a < b, "dep_delay", "day"), lambda f: f.dep_delay >= f.day),
    (rules.satisfies(lambda f: f.hour.sort_values() < 20), lambda f: f.hour >= 20),
    (
        rules.satisfies(lambda s: s <= s.median(), "distance", by="origin"),
        lambda f: f.distance > f.groupby("origin").distance.transform("median"),
    ),
]


@pytest.mark.parametrize(("rule", "oracle"), BAD_ROWS, ids=[rule.code for rule, _ in BAD_ROWS])
def test_failing_rows_agree_with_pandas(some, rule, oracle):
    assert failing(rule, some) == some.index[oracle(some)].tolist() != []


MIXED = column(1, 2.5, "3", " 4.5", "x", True, dt.date(2024, 1, 1), "2024-01-01", [1], None, np.inf)
BIG = 2**62


@pytest.mark.parametrize(
    ("rule", "good"),
    [
        (rules.has_type("a", "number"), [0, 1, 10]),
        (rules.has_type("a", "integer"), [0]),
        (rules.has_type("a", "integer", parse=True), [0, 2]),
        (rules.has_type("a", "text"), [2, 3, 4, 7]),
        (rules.has_type("a", "boolean"), [5]),
        (rules.has_type("a", "timestamp", parse=True), [6, 7]),
        (rules.has_type("a", "nested"), [8]),
        (rules.between("a", 1, 4), [0, 1, 2]),
        (rules.between("a", "2024-01-01"), [6, 7]),
        (rules.one_of("a", [1, "x"]), [0, 4]),
        (rules.one_of("a", [True]), [5]),
        (rules.matches("a", r"\d"), [0, 2]),
    ],
    ids=repr,
)
def test_a_mixed_column_is_judged_value_by_value(rule, good):
    assert failing(rule, MIXED) == [at for at in MIXED.index if at not in [*good, 9]]


@pytest.mark.parametrize(
    ("rule", "frame", "bad"),
    [
        (rules.between("a", high=float(BIG)), column(BIG, BIG + 1, dtype="int64"), [1]),
        (rules.one_of("a", [BIG + 1, 0.5]), column(BIG, BIG + 1, dtype="int64"), [0]),
        (rules.one_of("a", [2**63 + 1, 1]), column(2**63, 2**63 + 1, 1, dtype="uint64"), [0]),
        (rules.between("a", high=0.1), column(0.1, 0.11, dtype="float32"), [1]),
        (rules.one_of("a", [0.1]), column(0.1, 0.11, dtype="float32"), [1]),
        (rules.between("a", "1min", dt.timedelta(hours=1)), column("59s", "1h", dtype="m8[s]"), [0]),
        (
            rules.between("a", "2024-01-01"),
            column("2023-12-31 23:00", "2024-01-01", dtype="M8[s, Japan]"),
            [0],
        ),
        (rules.matches("a", re.compile("ab", re.I)), column("AB", "ab\n", "xab", ""), [1, 2, 3]),
        (rules.compare("a", "==", "b"), pair(["1", "2", "K7", "07"], ["1", "2", "K7", "7"]), [3]),
        (rules.compare("a", "==", "b"), pair([1, "K7", [2], 3], [1.0, "K7", [2], "K7"]), [3]),
        (rules.compare("a", "!=", "b"), pair([1, 2, 3], ["1", "x", None]), [0]),
        (rules.compare("a", "<", "b"), pair(["9", "10", "?"], [10, 9, 1]), [1, 2]),
        (rules.same_sign("a", "b"), pair(["x", "y"], ["x", "y"]), [0, 1]),
        (rules.same_sign("a", "b"), pair([dt.timedelta(-1)] * 3, [-(2**63), 0, 1]), [2]),
        (rules.unique("a", "b"), pair([1, 2, 1.0, "1"], [2, 1, 2, 2]), [2]),
        (rules.increasing("a"), column(1, 2, 99, None, 3, 4), [4]),
    ],
)
def test_worked_examples(rule, frame, bad):
    assert failing(rule, frame) == bad


def test_a_pattern_cannot_hang_a_check():
    start = time.process_time()
    assert failing(rules.matches("a", "(a+)+(a|aa)*b"), column("a" * 100_000, "ab")) == [0]
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    "make",
    [
        *(lambda p=p: rules.matches("a", p) for p in (r"(a)\1", "(?=a)", "a)(b", re.compile("a b", re.X), 5)),
        lambda: rules.between("a"),
        lambda: rules.between("a", 5, 1),
        lambda: rules.between("a", 1, "2024-01-01"),
        lambda: rules.between("a", np.nan),
        lambda: rules.one_of("a", "abc"),
        lambda: rules.not_null(["a", "b"]),
        lambda: rules.not_null("a", max_share=0.1, max_count=1),
        lambda: rules.has_type("a", "duration", parse=True),
        lambda: rules.unique(),
        lambda: rules.unique("a", across_batches=True, by="b"),
        lambda: rules.unique("a", across_batches=True, where="b > 0"),
        lambda: rules.schema(["a"], where="b > 0"),
        lambda: rules.foreign_key(["a", "b"], "t", "a"),
        lambda: rules.metric("mean", "a", q=0.5, low=0),
        lambda: rules.correlation("a", "b", 2),
        lambda: rules.expected_groups(["a", "b"], ["x"]),
        lambda: rules.max_gap("a", 5),
        lambda: rules.drift("a", column(None)),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(make):
    with pytest.raises(dqlab.Error):
        make()


def test_foreign_keys_of_several_columns_and_orphans_by_segment(some):
    routes = some[["origin", "dest"]][:300].drop_duplicates().set_axis(["from", "to"], axis=1)
    is_orphan = some.merge(routes, "left", left_on=["origin", "dest"], right_on=["from", "to"]).to.isna()
    rule = rules.foreign_key(["origin", "dest"], "routes", ["from", "to"], by="carrier")
    report = report_of(rule, some, tables={"routes": routes})
    assert report.failing_rows().index.tolist() == some.index[is_orphan].tolist()
    by_carrier = is_orphan.groupby(some.carrier).sum()
    assert report.segments().set_index("group").failing.to_dict() == by_carrier[by_carrier > 0].to_dict()
    assert result(rule, some).status == result(rule, some, tables={"routes": some}).status == "error"


def test_each_foreign_key_keeps_its_own_table():
    suite = dqlab.Suite([rules.foreign_key("a", column(1), "a"), rules.foreign_key("b", column(2), "a")])
    assert suite.validate(pair([1.0, None], [2, 2])).passed
    assert not suite.validate(pair([1], [2]), tables={"a_table": column(1)}).passed


@pytest.mark.parametrize(
    ("rule", "oracle"),
    [
        (rules.metric("std", "air_time", high=0), lambda f: f.air_time.std()),
        (rules.metric("quantile", "air_time", q=0.9, high=0), lambda f: f.air_time.quantile(0.9)),
        (rules.metric("missing_rate", "air_time", high=-1), lambda f: f.air_time.isna().mean()),
        (rules.metric("distinct", "tailnum", high=0), lambda f: f.tailnum.nunique()),
        (rules.metric("share", "carrier", value="UA", low=2), lambda f: (f.carrier == "UA").mean()),
        (rules.metric("duplicate_rows", "dest", high=0), lambda f: f.dest.duplicated().sum()),
        (rules.metric(np.ptp, "distance", high=0), lambda f: np.ptp(f.distance)),
        (rules.correlation("hour", "dep_delay", high=-0.9), lambda f: f.hour.corr(f.dep_delay)),
        (rules.row_count(high=0), len),
    ],
)
def test_bands_observe_what_pandas_does(some, rule, oracle):
    assert result(rule, some).observed == pytest.approx(oracle(some))
    found = report_of(rule.replace(by="origin"), some).segments().set_index("group").observed.to_dict()
    assert found == pytest.approx({origin: oracle(own) for origin, own in some.groupby("origin")})


def test_a_band_includes_its_ends_and_takes_times(some):
    assert result(rules.metric("mean", "a", low=0.1, high=0.1), column(*[0.1] * 7)).status == "passed"
    assert result(rules.metric("max", "a", high=BIG + 1), column(BIG + 2)).status == "failed"
    assert result(rules.metric("min", "time_hour", low="2013-02-01"), some).status == "failed"
    assert result(rules.metric("max", "a", high=np.inf), column(1.5)).status == "passed"
    assert result(rules.metric("mean", "dest", low=0), some).status == "error"


def test_drift_is_scipys_distance():
    random = np.random.default_rng(1)
    steps, smooth = random.integers(0, 5, 2000), random.normal(size=2000)
    cases = [(steps, steps - 0.5, 0), (steps, steps[:500] + 1, 0), (steps * 0 + 5, steps, 0)]
    for reference, batch, within in [*cases, (smooth, smooth[:900] * 2, 0.02), (smooth, smooth - 9, 0.02)]:
        found = result(rules.drift("a", pd.Series(reference)), pd.DataFrame({"a": batch}))
        assert found.status == "failed"
        assert found.observed == pytest.approx(stats.ks_2samp(reference, batch).statistic, abs=within + 1e-9)
    rule = rules.drift("a", list("xxxy" * 50))
    assert result(rule, column(*"xyyz" * 50)).observed == pytest.approx(0.5)
    assert result(rule, column(*"xy")).status == "passed", "two rows differ this much by chance"


def test_leakage_finds_a_copy_and_not_an_id(some):
    frame = some[["distance", "dep_delay", "dest"]].assign(id=some.index.astype(str))
    assert result(rules.no_leakage("dep_delay"), frame).observed < 0.05
    for target in (frame.dep_delay**3, frame.dep_delay.gt(0).map({True: "late", False: "early"})):
        found = result(rules.no_leakage("y"), frame.assign(y=target))
        assert (found.status, found.message.split()[0]) == ("failed", "dep_delay")
        assert result(rules.no_leakage("y", ignore="dep_delay"), frame.assign(y=target)).status == "passed"


def test_leakage_in_groups_is_that_of_each_alone(some):
    rule = rules.no_leakage("arr_delay", max_strength=0)
    found = report_of(rule.replace(by="origin"), some).segments().set_index("group").observed.to_dict()
    assert found == pytest.approx({name: result(rule, own).observed for name, own in some.groupby("origin")})


def test_gaps_and_frequency_agree_with_pandas(weather):
    found = report_of(rules.max_gap("time_hour", "1h", by="origin"), weather[::-1]).segments()
    gaps = weather.groupby("origin").time_hour.agg(lambda stamps: stamps.sort_values().diff().max())
    assert found.set_index("group").observed.to_dict() == gaps.to_dict()
    assert [result(rules.frequency("time_hour", e), weather).status for e in ("1h", "2h")] == [
        "passed",
        "failed",
    ]


def test_freshness_is_not_fooled_by_a_stamp_in_the_future():
    rule, frame = rules.freshness("a", "1h"), column("2024-01-01 11:00Z", "2042-01-01 00:00Z")
    assert result(rule, frame, now="2024-01-01 13:00+01:00").status == "passed"
    assert result(rule, frame, now="2024-01-01 12:01Z").observed == pd.Timedelta("61min")
    assert result(rule, column(pd.Timestamp.now("Asia/Tokyo"))).status == "passed"


def test_expected_groups_and_schemas_name_what_is_wrong():
    frame = pair(["x", "x", "y"], [1, 1, 2])
    found = result(rules.expected_groups(["a", "b"], [("x", 1), ("y", 2.0), ("y", 1)], min_rows=2), frame)
    assert (found.status, found.observed) == ("failed", 2)
    message = result(rules.schema({"a": "number", "B": None}, exact=True), frame).message
    assert all(part in message for part in ("a is of kind text", "B is missing (there is 'b')", "b is new"))
