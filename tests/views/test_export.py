"""The HTML report and the exported app, read as files. tests/browser opens them."""

import json
import re
import runpy
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main

# Text, groups, a rule's arguments, a constant, extremes, a usual level, and the year of the time column.
MARKERS = [
    "zqtext",
    "zqgroup",
    "zqrule",
    "zqname",
    "zqodd",
    "7,?654,?321",
    "9,?876,?543",
    r"\b4217\d?\.",
    "1987",
]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"at": pd.date_range("1987-03-01", periods=960, freq="h")})
    frame["site"] = ["zqgroup-a", "zqgroup-b"] * 480
    frame["level"] = random.normal(4217.5, 0.1, 960)
    frame["label"] = random.choice(["zqtext", "ZQTEXT ", "zqtext2"], 960, p=[0.6, 0.01, 0.39])
    frame["fixed"] = 7654321
    frame.loc[5, "level"] = 9876543
    frame.loc[480:502, "level"] = np.nan
    frame.loc[720:743, "label"] = "zqtext2"
    return frame


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def test_without_values_no_marker_is_anywhere_in_the_report(frame, tmp_path):
    def failing(values):
        raise ValueError(f"cannot read {values.iloc[0]}")

    frame["odd"] = pd.Series([1, "zqodd", 2] * 320, dtype=object)
    dq = dqlab.DataQuality(frame, window="1D", by="site")
    dq.accept(rules.one_of("label", ["zqrule"], where="site == 'zqgroup-a'"))
    dq.accept([rules.between("level", 0, 7654321, name="zqname"), rules.satisfies(failing, "label")])
    dq.weights.set("1987-03-02", "1987-03-04", 0.5)
    found = {}
    for values in (True, False):
        dq.export(path := tmp_path / "report.html", values=values)
        # The scripts after the data are the same for any table.
        own = path.read_text(encoding="utf-8").partition("</script>")[0]
        own = re.sub(r"base64,[^\"]+|sha256-\S+|\b0\.\d+|\.\d{5,}", ".", own)
        found[values] = [marker for marker in MARKERS if re.search(marker, own, re.IGNORECASE)]
        assert "could not be shown" not in own
    assert found == {True: MARKERS, False: []}
    assert "label: one_of" in own
    assert "fixed: constant" in own
    assert len(data_of(path)["time"]["lines"]) == 2


def test_each_stop_of_the_slider_has_the_figures_of_its_weight(frame, tmp_path):
    frame = frame[["at", "level"]]
    dq = dqlab.DataQuality(frame, window="1D")
    dq.weights.anomalous = 0.33
    is_flagged = frame["at"].dt.floor("D").map(dq.weights.to_frame()["anomalous"])
    assert is_flagged.any()
    dq.export(path := tmp_path / "report.html", values=False)
    weights = sorted([0.33, *np.arange(21) / 20])
    for weight, stop in zip(weights, data_of(path)["time"]["stops"], strict=True):
        rate = np.average(frame["level"].isna(), weights=np.where(is_flagged, weight, 1))
        assert re.findall("<td>(.*?)</td>", stop["metrics"][1])[1] == (f"{rate:.2%}" if rate else "0%")
        assert min(point["weight"] for point in stop["strip"]) == weight
    assert dq.weights.anomalous == 0.33


@pytest.mark.parametrize(
    "data", [None, pd.DataFrame({"a": []}), pd.DataFrame([[None, "\ud800"]], columns=[1, 1], dtype=object)]
)
def test_a_table_with_next_to_nothing_has_a_report(data, tmp_path):
    dqlab.DataQuality(data).export(tmp_path / "report.html")
    assert "could not be shown" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command_writes_a_report_and_overwrites_nothing_when_it_refuses(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(main, ["report", *arguments], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    for name in ("table.csv", "table.html"):
        Path(name).write_text("a\nzqtext\nzqtext\n")
    dqlab.read("table.csv").dq.save("state.dq")
    Path("cut.dq").write_bytes(Path("state.dq").read_bytes()[:-9])
    assert run("table.csv", "-o", "one.html").output == "Wrote one.html.\n"
    assert run("state.dq", "-o", "two.html", "--no-values").exit_code == 0
    assert [b"zqtext" in Path(name).read_bytes() for name in ("one.html", "two.html")] == [True, False]
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for source, output, words in [
        ("cut.dq", "one.html", "cut.dq is damaged"),
        ("state.dq", "table.csv", "must end with .html"),
        ("table.html", "table.html", "would overwrite"),
        ("table.csv", "absent/one.html", "folder does not exist"),
    ]:
        refused = run(source, "-o", output)
        [line] = refused.output.splitlines()
        assert (refused.exit_code, words in line) == (1, True)
    assert run("table.csv", "--no-values").exit_code == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("rows", [False, True])
def test_the_app_loads_the_same_state_rules_and_weights(frame, tmp_path, rows):
    dq = dqlab.DataQuality(frame, window="1D", by="site").accept(rules.not_null("at"))
    dq.weights.set("1987-03-02", "1987-03-04", 0.5)
    dq.weights.decay(half_life="10D")
    dq.export_app(folder := tmp_path / "new" / "app", rows=rows)
    loaded = runpy.run_path(str(folder / "app.py"))["load"]()
    assert list(loaded.constraints) == list(dq.constraints) == [rules.not_null("at")]
    pd.testing.assert_frame_equal(loaded.weights.to_frame(), dq.weights.to_frame())
    assert loaded.metric("mean", "level") == pytest.approx(frame["level"].mean())
    assert (folder / "rows.parquet").exists() == rows
    if rows:
        assert loaded.validate().passed
    else:
        with pytest.raises(dqlab.RowsUnavailable):
            loaded.validate()


def test_the_requirements_name_the_wheel_beside_them(tmp_path):
    dqlab.DataQuality(pd.DataFrame({"a": [1]})).export_app(tmp_path)
    [path] = tmp_path.glob("*.whl")
    [packed] = metadata.distributions(path=[str(path)])
    assert (tmp_path / "requirements.txt").read_text().splitlines()[1:] == [
        "--find-links .",
        f"dqlab=={packed.version}",
    ]
    assert packed.requires == metadata.requires("dqlab")
    with zipfile.ZipFile(path) as wheel:
        assert {"dqlab/quality/__init__.py", "dqlab/views/host.js"} <= set(wheel.namelist())
        assert sorted(map(str, packed.files)) == sorted(wheel.namelist())
    assert len((tmp_path / "app.py").read_text().splitlines()) < 35


def test_a_refused_app_leaves_everything_as_it_was(tmp_path):
    (tmp_path / "app.py").write_text("mine")
    mixed = dqlab.DataQuality(pd.DataFrame({"odd": [1, "a"]}))
    for dq, folder, words in [
        (mixed, tmp_path, "is not empty"),
        (mixed, tmp_path / "app.py", "Cannot export to"),
        (mixed, tmp_path / "new", "column odd"),
        (dqlab.DataQuality(pd.DataFrame({1: [1], "b": [2]})), tmp_path / "new", "column 1"),
        (dqlab.load(mixed.to_bytes()), tmp_path / "new", "needs the rows"),
    ]:
        with pytest.raises(dqlab.Error, match=words):
            dq.export_app(folder, rows=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"app.py": "mine"}


@pytest.mark.parametrize("base", [0, 700])
def test_the_app_keeps_each_batch_a_window(tmp_path, base):
    random = np.random.default_rng(0)
    dq = dqlab.DataQuality(pd.DataFrame({"x": random.normal(size=base)}) if base else None)
    for extra in range(12):
        dq.append(pd.DataFrame({"x": random.normal(size=90 + extra)}), batch_id=extra)
    dq.weights.set(500, 800, 0.0)
    dq.export_app(tmp_path, rows=True)
    loaded = runpy.run_path(str(tmp_path / "app.py"))["load"]()
    pd.testing.assert_frame_equal(loaded.weights.to_frame(), dq.weights.to_frame())
    assert loaded.metric("rows", weighted="rows") == dq.metric("rows", weighted="rows") < dq.metric("rows")
    assert loaded.metric("mean", "x", weighted="rows") == pytest.approx(
        dq.metric("mean", "x", weighted="rows")
    )


def test_what_the_apps_rules_lack_is_named(tmp_path):
    @dqlab.define_rule
    def is_small(a):
        return a < 5

    frame = pd.DataFrame({"a": [1, 2]})
    needy = [rules.foreign_key("a", "all\nids"), rules.satisfies(is_small, "a"), rules.not_null("a")]
    dq = dqlab.DataQuality(frame).accept(needy, tables={"all\nids": frame})
    with pytest.warns(UserWarning, match="the table 'all.*ids'.* and the function 'is_small'"):
        dq.export_app(tmp_path, rows=True)
    assert (tmp_path / "app.py").read_text().count("# The rules need") == 2
    assert len(runpy.run_path(str(tmp_path / "app.py"))["load"]().constraints) == 3


def test_a_report_gives_no_advice_that_needs_python(frame, tmp_path):
    rowless = dqlab.load(dqlab.DataQuality(frame).to_bytes())
    assert "dq.sync" in " ".join(rowless.findings().skipped)
    for dq, words in [(rowless, "were let go."), (dqlab.DataQuality(), "There are no rows yet.")]:
        dq.export(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text()
        assert words in page
        assert not re.search(r"dq\.(sync|append)\(", page)


def test_a_monitor_is_not_taken_for_data(tmp_path):
    dqlab.Monitor().save(tmp_path / "orders.bin")
    result = CliRunner().invoke(main, ["report", str(tmp_path / "orders.bin")])
    assert (result.exit_code, "is a saved monitor" in result.output) == (1, True)


@pytest.mark.parametrize("has_time", [False, True])
def test_the_app_keeps_batches_whose_columns_differ(tmp_path, has_time):
    dq = dqlab.DataQuality()
    for day in range(6):
        batch = pd.DataFrame({"tag": pd.Categorical(list("ab" if day else "aa") * 10), "blank": None})
        if has_time:
            batch["at"] = pd.date_range(f"2024-01-0{day + 1}", periods=20, freq="h")
        dq.append(batch.assign(id=2**60 + 20 * day + np.arange(20)) if day > 1 else batch)
    dq.export_app(tmp_path, rows=True)
    loaded = runpy.run_path(str(tmp_path / "app.py"))["load"]()
    assert loaded.metric("distinct", "id") == 80
    pd.testing.assert_frame_equal(loaded.profile().to_frame(), dq.profile().to_frame())
    pd.testing.assert_frame_equal(loaded.findings().to_frame(), dq.findings().to_frame())


def test_like_batches_with_a_time_column_share_one_file(frame, tmp_path):
    dqlab.DataQuality().append(frame[:100]).append(frame[100:]).export_app(tmp_path, rows=True)
    assert len(pd.read_parquet(tmp_path / "rows.parquet")) == len(frame)
    assert not (tmp_path / "batches").exists()
