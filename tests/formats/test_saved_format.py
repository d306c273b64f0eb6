import datetime as dt
import enum
import errno
import os
import struct
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_metrics, reloaded
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import dqlab
from dqlab import DataQuality, rules
from dqlab.state import container
from dqlab.validation.rule_files import serialization

SAMPLES = Path(__file__).parents[1] / "samples"


def sample_frame():
    """The rows behind samples/state-v1.dq and state-v2.dq. None of them may ever change."""
    n = np.arange(240)
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-03-28", tz="Europe/Berlin") + pd.to_timedelta(n, unit="h"),
            "shop": pd.Categorical(np.array(["north", "south", "süd"])[n % 3]),
            "price": np.where(n % 11 == 0, np.nan, np.where(n == 5, np.inf, n % 17 / 4)),
            7: n + 2**62,
            ("code", "raw"): pd.Series([f"K{i % 5}" * (1 + i % 40) if i % 4 else i % 3 for i in range(240)]),
            "paid": n % 5 == 0,
            "wait": pd.to_timedelta(n % 7, unit="min"),
        }
    )


def sample_state():
    everything = ["columns", "windows", "pairs", "duplicates"]
    dq = DataQuality(by="shop", key=7, summaries=everything).append(
        sample_frame(), batch_id=dt.date(2024, 4, 7)
    )
    dq.expire("2024-03-01").weights.set("2024-03-30", "2024-03-31", 0.5)
    dq.weights.decay(steps={"5D": 0.25})
    dq.weights.anomalous, dq.weights.sensitivity = 0.3, 1.5
    dq.metric(dqlab.define_metric(lambda paid: {"n": paid.sum()}, name="paid", merge=add_counts), "paid")
    return dq


def add_counts(a, b):
    return {"n": a["n"] + b["n"]}


@pytest.mark.parametrize("name", ["state-v1.dq", "state-v2.dq"])
def test_an_id_with_no_hash_takes_a_retry_and_refuses_rows_that_the_state_cannot_have_had(name):
    frame, dq, known = sample_frame(), dqlab.load(SAMPLES / name), dt.date(2024, 4, 7)
    assert dq.append(frame[::-1], batch_id=known).metric("rows") == 240
    later = frame.assign(at=frame["at"] + pd.Timedelta("30D"))
    for other in (later, frame.assign(price=frame["price"] + 0.1), pd.concat([frame[:24]] * 2)):
        with pytest.raises(dqlab.Error, match="used before, for other rows"):
            dq.append(other, batch_id=known)


def checked_state():
    """The state behind samples/state-v3.dq and, with no values, state-v3-no-values.dq."""
    frame = sample_frame()
    frame.loc[120:143, "price"] += 40
    dq = DataQuality(by="shop", key=7, keep_for="90D", window="12h")
    dq.accept([rules.not_null("price"), rules.between("price", 0, 50)]).reject(
        rules.one_of("shop", ["north"])
    )
    dq.append(frame[:200], batch_id="first").append(frame[200:], batch_id=dt.date(2024, 4, 7))
    dq.weights.set("2024-03-30", "2024-03-31", 0.5)
    dq.weights.anomalous, dq.policy = 0.3, "round_robin"
    dq.track("mean", "price", importance=2).refresh()
    return dq, frame


@pytest.mark.parametrize("name", ["state-v3.dq", "state-v3-no-values.dq"])
def test_version_3_opens_whole_and_keeps_appending_and_merging(name):
    (live, frame), dq, has_values = checked_state(), dqlab.load(SAMPLES / name), name == "state-v3.dq"
    prices = frame["price"][np.isfinite(frame["price"])]
    assert (dq.options, dq.policy, dq.weights.anomalous) == (live.options, "round_robin", 0.3)
    assert (list(dq.constraints), len(dq.rejected)) == (list(live.constraints), int(has_values))
    check = dq.last_report.to_frame()[["status", "failing"]].to_numpy().tolist()
    assert check == [["failed", frame["price"][200:].isna().sum()], ["passed", 0]]
    assert dq.weights.to_frame()["weight"].tolist() == [1] * 4 + [0.5] * 2 + [1] * 4 + [0.3] * 2 + [1] * 9
    assert dq.anomalies()["start"].tolist() == [pd.Timestamp("2024-04-02", tz="Europe/Berlin")]
    assert dq.tracked()["importance"].tolist() == [2]
    assert pd.notna(dq.tracked()["value"].item()) == has_values == ("süd" in dq.groups)
    assert dq.metric("mean", "price") == pytest.approx(prices.mean())
    assert dq.metric("rows", group="süd") == 80

    assert dq.append(frame[:200], batch_id="first").metric("rows") == 240
    with pytest.raises(dqlab.Error, match="used before"):
        dq.append(frame[1:201], batch_id="first")
    assert dq.merge(DataQuality(by="shop").append(frame[200:], dt.date(2024, 4, 7))).metric("rows") == 240
    assert dq.append(frame, batch_id="again").metric("sum", "price") == pytest.approx(2 * prices.sum())


def test_version_4_keeps_what_the_user_said_of_the_columns_and_the_table():
    dq = dqlab.load(SAMPLES / "state-v4.dq")
    assert (dq.options.meanings, dq.options.structure) == ({"zip": "code", 7: "percent"}, "entities")
    assert dq.append(pd.DataFrame({"zip": [2134], 7: [30.0]})).metric("mean", 7) == 20


def test_version_5_keeps_the_windows_the_users_measures_and_the_rules_part():
    """Saved from x = 0 to 999, with `odd` as its outliers, its maximum watched, and x <= 899 accepted."""
    dq = dqlab.load(SAMPLES / "state-v5.dq")
    assert (dq.options.window_rows, dq.options.outliers) == (100, {"x": "odd"})
    assert dq.options.watch == (("max", ("x",), ()),)
    assert dq.score(weighted=False).parts["rules"] == pytest.approx(0.9)
    assert dq.anomalies().attrs["notes"] == []
    assert dq.append(pd.DataFrame({"x": range(150)})).series("rows").tolist() == [100] * 11 + [50]


def test_ranges_that_were_saved_before_version_5_stay_windows():
    dq = dqlab.load(SAMPLES / "state-v4-ranges.dq")
    for own in (dq, dqlab.load(dq.to_bytes())):
        assert own.series("rows").tolist() == [10] * 100


def test_version_1_opens_whole_and_keeps_merging():
    frame, dq = sample_frame(), dqlab.load(SAMPLES / "state-v1.dq")
    assert dq.options == sample_state().options
    assert not dq.constraints
    # This sample's stored count does not take False for 0 in a mixed column.
    stored = [("equal_rate", {("code", "raw"), "paid"})]
    assert dq.metric("equal_rate", ("code", "raw"), "paid") == 0
    assert_same_metrics(dq, DataQuality(frame), but=stored)
    assert (dq.weights.anomalous, dq.weights.sensitivity) == (0.3, 1.5)
    assert dq.weights.to_frame()["by_hand"].dropna().tolist() == [0.5]
    assert dq.weights.to_frame()["decay"].tolist() == [0.25] * 6 + [1] * 5
    assert dq.timestamps().frequency == pd.Timedelta(hours=3)
    pd.testing.assert_series_equal(*(side.series("slope", "price", "paid") for side in (dq, frame.dq)))
    dq.append(frame, batch_id=dt.date(2024, 4, 7)).append(frame)
    assert_same_metrics(dq, DataQuality(pd.concat([frame, frame])), but=stored)
    assert dq.metric("duplicate_rows") == dq.metric("duplicate_rows", 7) == 240
    assert dq.metric("paid", "paid") == {"n": 96}
    assert dq.metric("rows", start="2024-03-31", end="2024-04-01") == 2 * 23
    assert dq.metric("rows", group="süd") == 160


def sample_rules():
    """The accepted rules in samples/state-v2.dq, which is `sample_state()` besides. They may never change."""
    daily = {"time": "at", "window": "1D", "tz": "Europe/Berlin", "rows": 24}
    explained = {"rule": "not_null", "column": "shop", "reason": "Never missing.", "evidence": "240 rows"}
    return [
        serialization.from_plain(explained),
        rules.has_type("price", "number", parse=True, name="Prices are numbers"),
        rules.between("wait", "0s", "7min", inclusive="left"),
        rules.between("at", pd.Timestamp("2024-03-28", tz="Europe/Berlin")),
        rules.one_of("shop", ["north", "south", "süd", 1, True, pd.Timestamp("2024-01-01")]),
        rules.matches(("code", "raw"), r"(K\d)+|\d"),
        rules.length("shop", 3, 5, where="price > 1 and not paid"),
        rules.unique("at", "shop", across_batches=True),
        rules.primary_key(7),
        rules.foreign_key("shop", "shops", "name"),
        rules.compare("price", "<", 7, max_count=1),
        rules.same_sign("price", 7, where={"shop": ["north", None], "paid": True}),
        rules.determines([7, "shop"], "paid"),
        rules.increasing("at", strict=True, by="shop"),
        rules.satisfies("below", "price", arguments={"limit": 5}, max_share=0.01),
        rules.schema({"at": "timestamp", 7: "number", ("code", "raw"): None}),
        rules.row_count(23, 24, per=daily),
        rules.expected_groups(["shop", "paid"], [("north", True), ("süd", False)], min_rows=2),
        rules.metric("quantile", "price", q=0.5, low=1, high=np.inf, severity="warning"),
        rules.correlation("price", "paid", -0.5, 0.5, per={"rows": 240}),
        rules.drift("price", {"up_to": [0, 0, 2, 4], "counts": [0, 13, 103, 101, 1]}),
        rules.drift("shop", {"values": ["north", "south"], "counts": [1, 1, 1]}, max_distance=0.2),
        rules.max_gap("at", "1h"),
        rules.frequency("at", "1h"),
        rules.freshness("at", "1D"),
        rules.no_leakage("paid", ignore=[("code", "raw")]),
    ]


def test_version_2_opens_whole_with_its_rules():
    frame, dq = sample_frame(), dqlab.load(SAMPLES / "state-v2.dq")
    assert dq.options == sample_state().options
    assert_same_metrics(dq, DataQuality(frame))
    assert (list(dq.constraints), list(dq.rejected)) == (sample_rules(), [rules.not_null("price")])
    assert (dq.constraints[0].reason, dq.constraints[0].evidence) == ("Never missing.", "240 rows")
    dqlab.define_rule(lambda values, limit: values < limit, name="below")
    shops = pd.DataFrame({"name": frame.shop.unique()})
    found = dq.validate(frame, tables={"shops": shops}, now="2024-04-07").to_frame()
    unusual = found.loc[found.status != "passed", ["kind", "status", "failing"]]
    assert unusual.to_numpy().tolist() == [["unique", "failed", 240]], "it has seen these keys"


def test_without_values_a_rule_keeps_its_arguments_and_not_its_reasons():
    [rule] = reloaded(DataQuality().accept(sample_rules()[0]), values=False).constraints
    assert (rule, rule.reason, rule.evidence) == (rules.not_null("shop"), "", "")


def sketched_frame():
    """The rows behind samples/state-v1-sketched.dq."""
    return pd.DataFrame({"id": np.arange(110_000)})


def test_a_version_1_sketch_still_knows_its_values():
    dq = dqlab.load(SAMPLES / "state-v1-sketched.dq").append(sketched_frame())
    assert dq.metric("distinct", "id") == pytest.approx(110_000, rel=0.02)
    assert dq.metric("median", "id") == pytest.approx(55_000, rel=0.002)
    assert (dq.metric("unique", "id"), dq.metric("max", "id")) == (0, 109_999)


def test_saving_again_changes_nothing(tmp_path):
    dq = sample_state()
    dq.save(tmp_path / "a.dq")
    assert dqlab.load(str(tmp_path / "a.dq")).to_bytes() == dq.to_bytes()
    assert dq.metric(lambda frame: len(frame)) == 240, "saving must not take the rows from the live state"


def test_without_values_no_text_is_saved():
    frame = pd.DataFrame({"name": ["Ada Quill", "Bo Tarn", None], "age": [31, 45, 60]})
    saved = DataQuality(frame, key="name").to_bytes(values=False)
    content = repr(container.loads(saved, "it"))
    assert "Ada" in repr(container.loads(frame.dq.to_bytes(), "it"))
    assert not any(part in content for part in ("Ada", "KeySet", "Joint"))
    dq = dqlab.load(saved)
    assert (dq.metric("distinct", "name"), dq.metric("missing_count", "name")) == (2, 1)
    assert dq.append(frame).metric("mean", "age") == pytest.approx(frame.age.mean())
    with pytest.raises(dqlab.RowsUnavailable, match="values=False"):
        dq.metric("median", "age")


def test_any_damage_is_refused():
    saved = pd.DataFrame({"x": [1, 2]}).dq.to_bytes()
    for at in range(len(saved)):
        for damaged in (saved[:at], saved[:at] + bytes([saved[at] ^ 1]) + saved[at + 1 :]):
            with pytest.raises(dqlab.Error, match=r"damaged|empty|newer"):
                dqlab.load(damaged)


def test_other_files_get_a_clear_error(tmp_path):
    saved = DataQuality().to_bytes()
    (tmp_path / "newer").write_bytes(saved[:8] + struct.pack("<I", 99) + saved[12:])
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    causes = {
        "newer": "newer dqlab.*version 99",
        "data.csv": "use dqlab.read",
        "absent": "No such file",
        "": "directory",
    }
    for name, cause in causes.items():
        with pytest.raises(dqlab.Error, match=cause):
            dqlab.load(tmp_path / name)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, failure):
    def fail(_descriptor):
        raise failure

    path = tmp_path / "state.dq"
    dq = DataQuality(pd.DataFrame({"x": [1]}))
    dq.save(path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((dqlab.Error, KeyboardInterrupt)):
        dq.append(pd.DataFrame({"x": [2]})).save(path)
    assert dqlab.load(path).metric("rows") == 1
    assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_a_files_permissions_and_links(tmp_path):
    target, link = tmp_path / "state.dq", tmp_path / "latest.dq"
    target.touch(mode=0o600)
    link.symlink_to(target)
    DataQuality().save(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777, dqlab.load(target).metric("rows")) == (
        True,
        0o600,
        0,
    )


def test_what_cannot_be_saved_is_named():
    with pytest.raises(dqlab.Error, match=r"label cannot be saved.*Colour"):
        pd.DataFrame({enum.Enum("Colour", "red").red: [1]}).dq.to_bytes()
    dq = DataQuality(pd.DataFrame({"x": [1]}))
    dq.metric(dqlab.define_metric(lambda values: object(), name="opaque", merge=lambda a, b: a), "x")
    with pytest.warns(UserWarning, match="opaque.*left out"):
        assert reloaded(dq).metric("sum", "x") == 1


def round_trip(value):
    return container.loads(container.dumps({"value": value}), "it")["value"]


@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.unsigned_integer_dtypes() | arrays.floating_dtypes(),
        st.integers(0, 9),
    )
)
def test_arrays_lose_nothing(array):
    np.testing.assert_array_equal(round_trip(array), array, strict=True)


def test_labels_and_users_states_keep_their_types():
    values = [
        1,
        1.0,
        "1",
        True,
        10**40,
        np.inf,
        (1, ("a", None)),
        {2: {3}},
        b"\0",
        Decimal("1.10"),
        dt.time(3),
    ]
    values += [pd.Timestamp("2024-01-01", tz="Asia/Tokyo"), pd.Period("2024-01"), pd.Interval(0, 1), "\ud800"]
    assert [(type(value), value) for value in round_trip(values)] == [
        (type(value), value) for value in values
    ]
