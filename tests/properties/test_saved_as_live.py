"""Promises 10 and 11: what is saved or exported gives the same answers, and holds no more than it shows."""

import copy
import dataclasses
import pickle
import re
import runpy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import reloaded

import dqlab
from dqlab import DataQuality, rules
from dqlab.state import container
from dqlab.summaries import stamps


@pytest.fixture
def app_of(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("dqlab.views.exported.app.wheel_of_dqlab", lambda: ("1", "dqlab.whl", b""))

    def exported(dq, **options):
        dq.export_app(folder := tmp_path_factory.mktemp("app"), **options)
        exported.folder = folder
        return runpy.run_path(str(folder / "app.py"))["load"]()

    return exported


def payroll(seed, rows):
    """With a stretch of high pay, one of a rare team, and no value of `pay`, `phone` or `email` twice."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "pay": random.permutation(5000)[:rows] + 400_000.37,
            "phone": random.permutation(10**6)[:rows] * 1009 + 5 * 10**9,
            "email": [f"p{number}@example.org" for number in range(rows)],
            "team": random.choice([f"zq{number}" for number in range(12)], rows),
            "site": random.choice(["zqnorth", "zqsouth"], rows),
        }
    )
    frame.loc[rows // 2 : rows // 2 + rows // 30, "pay"] += 90_000
    frame.loc[rows // 4 : rows // 4 + rows // 30, "team"] = "zqtemps"
    return frame


def built(layout, seed):
    frame = payroll(seed, 90 if layout == "tiny" else 1507)
    if layout in ("time", "groups", "expired"):
        frame["at"] = pd.date_range("2024-01-01 07:00", periods=len(frame), freq="30min")
    if layout == "events":
        frame["at"] = pd.Timestamp("2024") + pd.to_timedelta(np.sort(frame["phone"] % 3_000_000), unit="s")
    first = {"batches": 0, "both": 100, "expired": 1000}.get(layout, len(frame))
    dq = DataQuality(frame[:first] if first else None, by="site" if layout == "groups" else None)
    dq.accept([rules.between("pay", high=404_000), rules.not_null("email")])
    for start in range(first, len(frame), 100):
        dq.append(frame[start : start + 100], batch_id=start)
    if first == len(frame):
        dq.validate()
    if layout in ("ranges", "tiny", "both"):
        dq.weights.set(0, 1, 1)  # Ranges of rows are now the windows.
    dq.weights.set(*dq.series("rows").index[[2, 4]], 0)
    return dq.expire("2024-01-02") if layout == "expired" else dq


def answers(dq):
    frames = [dq.series("rows").to_frame(), dq.anomalies(), dq.weights.to_frame(), dq.score().to_frame()]
    return [*frames, dq.last_report.to_frame(), dq.profile().to_frame()]


LAYOUTS = ["ranges", "tiny", "batches", "both", "time", "events", "groups", "expired"]


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(LAYOUTS)))
def test_a_loaded_state_a_copy_and_an_app_answer_as_the_live_object(seed, layout, app_of):
    dq = built(layout, seed)
    expected = answers(dq)
    assert len(expected[1]), "there is an anomaly to agree on"
    apps = [app_of(dq), app_of(dq, rows=True)]
    for other in [reloaded(dq), pickle.loads(pickle.dumps(dq)), copy.copy(dq), *apps, reloaded(apps[0])]:
        for found, wanted in zip(answers(other), expected, strict=True):
            pd.testing.assert_frame_equal(found, wanted, rtol=1e-6)
    for app in apps:
        pd.testing.assert_frame_equal(app.findings().to_frame(), dq.findings().to_frame())
        held = (side.applicability(every=dq.options.window).to_frame() for side in (app, dq))
        pd.testing.assert_frame_equal(*(frame.drop(columns="message") for frame in held))
    pd.testing.assert_series_equal(*(side.series("rows", every="batch") for side in (apps[1], dq)))


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(LAYOUTS)))
def test_a_state_with_no_values_has_the_live_anomalies_weights_and_score(seed, layout):
    dq, same = built(layout, seed), ["start", "end", "metric", "column", "score", "windows"]
    once = reloaded(dq, values=False)
    for loaded in (once, reloaded(once), reloaded(once, values=False)):
        pd.testing.assert_frame_equal(loaded.anomalies()[same], dq.anomalies()[same])
        pd.testing.assert_frame_equal(loaded.weights.to_frame(), dq.weights.to_frame())
        assert loaded.score() == pytest.approx(dq.score())
        assert not loaded.anomalies()["message"].str.contains("nan|zq").any()


@pytest.mark.parametrize("rows", [1, 2, 3, 6, 9])
@pytest.mark.parametrize("by", [None, "site"])
def test_a_tiny_table_with_no_values_keeps_only_its_means(rows, by):
    frame = payroll(0, 90)[:rows]
    saved = DataQuality(frame, by=by).to_bytes(values=False)
    assert given_back(saved, frame) == {"pay": 0, "phone": 0, "email": 0, "names": 0}
    for loaded in (dqlab.load(saved), reloaded(dqlab.load(saved), values=False)):
        for call in [("min", "pay"), ("std", "pay"), ("covariance", "pay", "phone")][: 3 if rows > 1 else 1]:
            with pytest.raises(dqlab.RowsUnavailable):
                loaded.metric(*call)
        assert rows == 1 or loaded.metric("mean", "pay") == pytest.approx(frame["pay"].mean())


def test_a_scan_takes_its_short_last_range_for_no_anomaly(tmp_path):
    pd.DataFrame({"x": np.random.default_rng(0).normal(size=18_635)}).to_parquet(tmp_path / "x.parquet")
    assert dqlab.scan(tmp_path / "x.parquet", window_rows=200).anomalies(metrics="rows").empty


def test_coverage_that_took_the_rows_to_work_out_is_saved(monkeypatch):
    times = pd.date_range("2024-01-01 05:00", periods=300, freq="h").delete(range(100, 160))
    two_series = pd.DataFrame({"at": times.repeat(2), "site": ["a", "b"] * 240}).drop(range(0, 200, 5))
    for most in (stamps.MOST_STAMPS, 100):
        monkeypatch.setattr(stamps, "MOST_STAMPS", most)
        dq = DataQuality(two_series)
        assert reloaded(dq).score().parts["coverage"] == dq.score().parts["coverage"] == pytest.approx(0.8)


def leaves(part):
    """Every number and text in a saved state."""
    if dataclasses.is_dataclass(part):
        part = [getattr(part, field.name) for field in dataclasses.fields(part)]
    if isinstance(part, dict):
        part = [*part, *part.values()]
    if isinstance(part, np.ndarray | pa.Array):
        part = part.tolist()
    if isinstance(part, list | tuple | set | frozenset):
        return {leaf for item in part for leaf in leaves(item)}
    return {part}


def given_back(saved, frame):
    """How many values of each column are in the bytes, or can be read from the state's series."""
    held, dq = leaves(container.loads(saved, "it")), dqlab.load(saved)
    text = " ".join(leaf for leaf in held if isinstance(leaf, str))
    for column in ("pay", "phone"):
        for metric in ("min", "max", "sum", "mean"):
            for scope in [{}, *({"group": group} for group in dq.groups[:5])]:
                try:
                    held.update(dq.series(metric, column, **scope).round(2))
                except dqlab.RowsUnavailable:
                    continue
    counts = {column: len(held & set(frame[column])) for column in ("pay", "phone")}
    return counts | {"email": len(set(re.findall(r"p\d+@example", text))), "names": text.count("zq")}


@pytest.mark.parametrize(
    ("seed", "rows", "by"), [(0, 90, None), (1, 1501, None), (2, 600, "site"), (3, 300, "email")]
)
def test_a_state_with_no_values_gives_back_only_each_columns_extremes(seed, rows, by):
    frame = payroll(seed, rows)
    dq = DataQuality(frame[:-1], by=by, key="phone").append(frame[-1:], batch_id="p7@example.org")
    dq.track("share", "email", value="p1@example.org").track("mean", "pay").refresh()
    assert given_back(dq.to_bytes(), frame)["email"] == rows
    with pytest.warns(UserWarning, match="not saved, as they may name values: share"):
        saved = dq.to_bytes(values=False)
    assert given_back(saved, frame) == {"pay": 2, "phone": 2, "email": 0, "names": 0}
    loaded = dqlab.load(saved).append(frame[-1:], batch_id="p7@example.org")
    assert (loaded.metric("rows"), len(loaded.tracked())) == (rows, 1)
    assert loaded.metric("std", "pay") == pytest.approx(frame["pay"].std())


def test_with_no_values_large_windows_keep_their_means_and_a_small_one_cannot_be_worked_out():
    frame = payroll(0, 1201).assign(at=pd.date_range("2024", periods=1201, freq="h"))
    loaded = reloaded(DataQuality(frame), values=False)
    sums, expected = loaded.series("sum", "pay"), frame.resample("1D", on="at")["pay"]
    assert (sums.isna().sum(), np.isnan(sums.iloc[-1])) == (2, True), "else the total would tell the last row"
    known = sums.notna().to_numpy()
    np.testing.assert_allclose(loaded.series("std", "pay")[known], expected.std()[known])
    later = frame[:24].assign(at=pd.date_range("2024-02-21", periods=24, freq="h"))
    assert loaded.append(later).series("max", "pay").dropna().tolist() == [later["pay"].max()]
    with pytest.raises(dqlab.RowsUnavailable, match="could give a row's value away"):
        loaded.metric("mean", "pay", start="2024-02-19")


def test_with_no_values_a_group_is_found_by_its_name_and_does_not_show_it():
    frame = payroll(0, 1500)
    loaded = reloaded(DataQuality(frame, by="site", time=None), values=False)
    north = frame.loc[frame["site"] == "zqnorth", "pay"]
    assert loaded.metric("mean", "pay", group="zqnorth") == pytest.approx(north.mean())
    assert [group.split()[0] for group in loaded.groups] == ["group", "group"]
    assert set(loaded.append(frame).groups) == {"zqnorth", "zqsouth"}


@pytest.mark.parametrize(("seed", "rows"), [(0, 90), (1, 600), (2, 2000)])
def test_an_app_with_no_rows_holds_few_values_beyond_the_ten_that_it_lists(seed, rows, app_of):
    frame = payroll(seed, rows)
    dq = DataQuality(frame, key="email").reject(rules.one_of("email", list(frame["email"])))
    app = app_of(dq)
    found = given_back((app_of.folder / "state.dq").read_bytes(), frame)
    medians = dq.series("median", "pay").isin(frame["pay"]).sum() if rows > 1000 else 0
    assert max(found["pay"] - medians, found["phone"], found["email"]) <= 20, "its timeline draws the medians"
    assert app.metric("share", "site", value="zqnorth") == (frame["site"] == "zqnorth").mean()
    for call in [
        lambda: app.metric("top_values", "email", k=1000),
        lambda: app.metric("quantile", "pay", q=0.3),
    ]:
        with pytest.raises(dqlab.RowsUnavailable, match="an app with no rows"):
            call()


def test_an_app_names_only_the_first_of_many_groups(app_of):
    frame = payroll(0, 400).assign(at=pd.date_range("2024", periods=400, freq="h"))
    dq = DataQuality(by="email").accept(rules.between("pay", 0, 1, by="email")).append(frame)
    assert app_of(dq).last_report.to_frame().equals(dq.last_report.to_frame())
    assert given_back((app_of.folder / "state.dq").read_bytes(), frame)["email"] <= 30


def test_an_app_follows_an_edit_of_its_rule_file(app_of):
    app_of(DataQuality(payroll(0, 50)).accept([rules.not_null("pay"), rules.not_null("team")]))
    edited = [rules.not_null("team"), rules.unique("email")]
    (app_of.folder / "rules.yaml").write_text(dqlab.Suite(edited).to_yaml())
    assert list(runpy.run_path(str(app_of.folder / "app.py"))["load"]().constraints) == edited


@pytest.mark.parametrize("values", [True, False])
def test_a_report_shows_the_last_check_and_holds_no_rule_of_one_batch_against_all(values, tmp_path):
    def page():
        dq.export(tmp_path / "report.html", values=values)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    frame = payroll(0, 500)
    dq = (
        DataQuality(frame[:300])
        .append(frame[300:400])
        .accept([rules.row_count(80, 120), rules.not_null("pay")])
    )
    assert "The check of all the rows passed: 1 passed." in page()
    dq.append(frame[400:]).accept(rules.between("pay", 0, 1))
    assert "The last check passed: 2 passed." in (shown := page())
    assert shown.count("Not checked yet.") == 1


def test_private_folders_and_files_stay_private(tmp_path):
    (folder := tmp_path / "app").mkdir(mode=0o700)
    (report := tmp_path / "report.html").touch(mode=0o600)
    dq = DataQuality(pd.DataFrame({"x": [1]}))
    dq.export_app(folder)
    dq.export(report)
    assert [path.stat().st_mode & 0o777 for path in (folder, report)] == [0o700, 0o600]


@pytest.mark.parametrize("mode", [0o750, 0o755])
def test_the_state_of_feeds_is_private_if_their_landing_folder_is(mode, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in").chmod(mode)
    (tmp_path / "usual").mkdir()
    (config := tmp_path / "feeds.yaml").write_text("version: 1\nlanding: in\nfeeds:\n  pay: pay_*.csv\n")
    dqlab.feeds.Feeds.load(config).poll()
    made, usual = ((tmp_path / name).stat().st_mode & 0o777 for name in ("feeds.state", "usual"))
    assert made == (0o700 if mode == 0o750 else usual)


def test_a_decay_function_goes_on_after_loading():
    days = pd.DataFrame({"at": pd.date_range("2024", periods=60), "x": 1.0})
    dq = DataQuality(days[:20])
    dq.weights.decay(function=lambda age: 1 / (1 + age.days))
    assert reloaded(dq).append(days[20:]).weights.to_frame()["decay"].tolist() == [
        1 / n for n in range(60, 0, -1)
    ]
