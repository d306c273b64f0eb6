"""Applying fixes: the log, replays, files, code and the command line."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from repair_helpers import cleaned, clinics, listed, spoiled

import dqlab
from dqlab import DataQuality, Fixes
from dqlab.cli import main
from dqlab.pipelines import steps
from dqlab.repair.step import KINDS

SAMPLE = Path(__file__).parents[1] / "samples/fixes-v1.yaml"
EVERY_KIND = Fixes(
    [
        {"fix": "trim", "column": "city", "reason": "Padded.", "confidence": 0.99},
        {"fix": "blank", "column": "size", "values": ["N/A", -999], "high": 1000},
        {"fix": "map", "column": "city", "mapping": {"Olso": "Oslo", "NO": "010", "time": "x"}},
        {"fix": "correct", "column": "city", "by": "shop", "table": {1: "Oslo"}, "fill_missing": True},
        {"fix": "parse_number", "column": "size", "decimal": ",", "units": {"kg": 1, "g": 0.001}},
        {"fix": "parse_date", "column": "at", "formats": ["%Y-%m-%d", "%d/%m/%Y"]},
        {"fix": "clip", "column": "size", "low": 0},
        {"fix": "blank_spikes", "column": 7, "time": "at", "groups": ["shop"], "size": 20},
        {"fix": "blank_flat", "column": 7, "time": "at", "groups": ["shop"], "max_rows": 2, "ignore": [0]},
        {"fix": "drop_duplicates"},
        {"fix": "collapse", "key": ["shop", "at"], "choices": {"size": "mean"}},
        {"fix": "impute", "column": 7, "method": "linear", "time": "at", "groups": ["shop"], "max_gap": 1},
        {"fix": "clip", "column": "size", "high": 1, "question": "Really?"},
    ]
)


def dirty():
    rows = [
        (1, "2024-01-01", " Oslo", "1,5 kg", 10),
        (1, "02/01/2024", "Olso", "500 g", 90),
        (1, "2024-01-03", None, "N/A", 12),
        (2, "2024-01-01", "NO", "-2", 5),
        (2, "2024-01-02", "Bodø", "3", 5),
        (2, "2024-01-03", "Bodø", "4", 5),
        (3, "2024-01-01", "Alta", "1", 1),
        (3, "01/01/2024", "Alta ", "1 kg", 1),
        (4, "2024-01-01", "Alta", "1", 2),
        (4, "2024-01-01", "Vik", "2", 2),
    ]
    return pd.DataFrame(rows, list("aabcdefghi"), ["shop", "at", "city", "size", 7])


def rows_of(frame):
    return [listed(row) for row in frame.drop(columns="at").itertuples()]


EXPECTED = [
    ["a", 1, "Oslo", 1.5, 10],
    ["a", 1, "Oslo", 0.5, 11],
    ["b", 1, "Oslo", None, 12],
    ["c", 2, "010", 0, 5],
    ["d", 2, "Bodø", 3, None],
    ["e", 2, "Bodø", 4, None],
    ["f", 3, "Alta", 1, 1],
    ["h", 4, "Alta", 1.5, 2],
]


@pytest.mark.parametrize("dtype", [None, object, "category", "string[pyarrow]"])
def test_every_kind_on_a_worked_example(dtype):
    frame = dirty().astype(dict.fromkeys(["at", "city", "size"], dtype) if dtype else {})
    frame.attrs["source"], before = "till", frame.copy()
    result = frame.dq.clean(EVERY_KIND)
    assert (rows_of(result.data), result.problems.empty) == (EXPECTED, True)
    assert result.data.dtypes.map(lambda own: own.kind)[["at", "size", 7]].tolist() == ["M", "f", "i"]
    assert result.data.attrs == {"source": "till"}
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.undo(), before)
    assert result.data.dq.clean(EVERY_KIND).changes.empty
    assert "1 question went unanswered" in repr(result)


def test_the_log_alone_rebuilds_the_original():
    result = dirty().dq.clean(EVERY_KIND)
    kept = [row for row in range(10) if row not in result.dropped]
    rows = dict(zip(kept, result.data.astype(object).to_numpy().tolist(), strict=True))
    for change in result.changes.itertuples():
        if change.column is None:
            rows[change.row] = list(change.old)
        else:
            assert listed([rows[change.row][change.position]]) == [change.new]
            rows[change.row][change.position] = change.old
    assert [listed(rows[row]) for row in range(10)] == [listed(row) for row in dirty().to_numpy()]
    [reason] = result.changes.query("row == 3 and column == 'size'")["reason"]
    assert reason.startswith("Parse size as numbers")
    assert reason.endswith("; Clip size where it is below 0")


def test_the_code_gives_the_same_frame():
    scope = {}
    exec(EVERY_KIND.to_code(), scope)
    assert rows_of(scope["clean"](dirty())) == EXPECTED
    assert "dqlab" not in (EVERY_KIND - EVERY_KIND[11]).to_code()


def test_users_text_stays_text_in_code_and_files(tmp_path):
    label, value = "a\"]; raise SystemExit #\n'", '"""\nimport os # {x}'
    fixes, scope = Fixes({"fix": "map", "column": label, "mapping": {value: "ok"}, "reason": value}), {}
    fixes.save(tmp_path / "fixes.yaml")
    exec(Fixes.load(tmp_path / "fixes.yaml").to_code(), scope)
    assert scope["clean"](pd.DataFrame({label: [value]}))[label].tolist() == ["ok"]


def test_version_1_opens_whole():
    assert Fixes.load(SAMPLE) == EVERY_KIND
    assert (Fixes.load(SAMPLE)[0].reason, Fixes.load(SAMPLE)[0].confidence) == ("Padded.", 0.99)
    assert {fix.kind for fix in EVERY_KIND} == set(KINDS)
    assert EVERY_KIND.to_yaml() == SAMPLE.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("- fix: trimm\n  column: a", "line 3: .*Did you mean 'trim'"),
        ("- fix: clip\n  column: a", "Give low, high or both"),
        ("- fix: map\n  column: a\n  mapping: {x: y, y: z}", "Give the final value"),
        ("- fix: map\n  column: a\n  mapping: {x: }", "use a blank fix"),
        ("- fix: parse_date\n  column: a\n  formats: [dd/mm]", "no date format"),
        ("- fix: impute\n  column: a\n  method: lineer", "Did you mean 'linear'"),
        ("- fix: trim\n  column: !!python/name:os.system", "YAML tag"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(tmp_path, entry, words):
    (tmp_path / "f.yaml").write_text(f"version: 1\nfixes:\n{entry}\n")
    with pytest.raises(dqlab.Error, match=words):
        Fixes.load(tmp_path / "f.yaml")


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_what_cannot_be_done_is_reported_and_the_cell_stays(container):
    fixes = [
        {"fix": "trim", "column": "gone"},
        *({"fix": "parse_number", "column": c, "units": ["oz"]} for c in "ab"),
    ]
    data = container({"a": ["1 oz", "2 lb", None], "b": ["1 oz", "2", None]})
    result = Fixes(fixes).apply(data)
    assert type(result.data) is type(data)
    a, b = (listed(np.asarray(result.data[name], dtype=object)) for name in "ab")
    assert (a, b) == (["1", "2 lb", None], [1, 2, None])
    assert [listed(row) for row in result.problems[["column", "row", "value"]].to_numpy()] == [
        ["gone", None, None],
        ["a", 1, "2 lb"],
    ]
    assert result.undo().equals(data)


def test_options_scores_and_moves():
    frame = spoiled(clinics(), "visits", dict.fromkeys(range(0, 240, 10), -999))
    frame["at"] = pd.date_range("2024-01-01", periods=240, freq="h")
    dq = DataQuality(frame[:100], by="state", window="6h", tz="Europe/Oslo", keep_rows=500).append(
        frame[100:]
    )
    result = dq.clean(dq.suggest_fixes())
    assert result.data.dq.options == dq.options
    assert result.score_before.parts["validity"] == pytest.approx(1 - 24 / 1200)
    assert (result.score_after.parts["validity"], result.score_after.parts["completeness"]) == (
        1,
        1 - 24 / 1200,
    )
    assert result.moved["changed"].to_dict() == {"clinic": 0, "city": 0, "state": 0, "visits": 24, "at": 0}
    assert result.moved.loc["visits", "ks"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(),
        pd.DataFrame({"x": []}),
        pd.DataFrame({"x": [None, None], "y": [[1], [1]], "z": ["K7 ", 7]}),
        pd.DataFrame([["1 kg", " a"], ["2 kg", "b"]], columns=["q", "q"]),
        pd.DataFrame([["1 kg", 2**62 + 1]], columns=pd.MultiIndex.from_tuples([("a", "b"), ("a", "c")])),
    ],
)
def test_awkward_frames(frame):
    result = cleaned(frame, 0.95)
    assert not frame.dq.suggest_fixes().notes
    assert result.problems.empty
    assert not any(isinstance(value, str) and " " in value for value in result.data.to_numpy().ravel())
    pd.testing.assert_frame_equal(result.undo(), frame)
    assert "Changed" in result._repr_html_()


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "id,size,price\n007,12 oz,1.50\n008,16 OZ.,2.00\n008,16 oz,2.00\n009,8 oz,3.10\n"
    Path("in.csv").write_text(text)
    Path("later.csv").write_text("id,size,price\n010,1 lb,1.0\n011,2 oz,2\n")

    def run(line):
        return CliRunner().invoke(main, line.split())

    assert "only with --accept" in run("fixes in.csv --key id").output
    assert "Parse size" in run("fixes in.csv -o f.yaml --key id --accept 0.9").output
    assert run("clean in.csv --fixes f.yaml -o out.csv --log log.csv").exit_code == 0
    assert Path("out.csv").read_text() == "id,size,price\n007,12,1.50\n008,16,2.00\n009,8,3.10\n"
    assert pd.read_csv("log.csv")["row"].tolist() == [0, 1, 2, 3]
    later = run("clean later.csv --fixes f.yaml -o out.csv")
    assert (later.exit_code, '"1 lb"' in later.output) == (1, True)
    assert Path("out.csv").read_text() == "id,size,price\n010,1 lb,1.0\n011,2,2\n"
    Path("link.csv").symlink_to("in.csv")
    assert [run(f"clean in.csv --fixes f.yaml -o {out}").exit_code for out in ("in.csv", "link.csv")] == [
        2,
        2,
    ]
    assert Path("in.csv").read_text() == text


def test_proposed_corrections_load_from_their_file(tmp_path):
    dirty = spoiled(clinics(), "city", {3: "Birminghxm"})
    dirty.dq.suggest_fixes().accept(confidence=0.9).save(tmp_path / "fixes.yaml")
    pd.testing.assert_frame_equal(Fixes.load(tmp_path / "fixes.yaml").apply(dirty).data, clinics())


def test_a_text_column_that_is_blank_in_a_batch_is_filled_from_its_dependency():
    fix = {"fix": "correct", "column": "city", "by": "shop", "table": {1: "Oslo"}, "fill_missing": True}
    batch = pd.DataFrame({"shop": [1, 2], "city": np.nan})
    assert listed(Fixes([fix]).apply(batch).data["city"]) == ["Oslo", None]


def test_a_fix_of_a_series_reports_times_that_it_cannot_read():
    batch = pd.DataFrame({"at": ["01/02/2024", "01/03/2024"], "x": [1.0, 2.0]})
    result = Fixes([{"fix": "blank_spikes", "column": "x", "time": "at", "size": 5}]).apply(batch)
    assert "'01/02/2024' must be parsed" in result.problems["message"][0]


def test_a_stand_in_is_blanked_with_either_minus_sign():
    fixes = Fixes([{"fix": "blank", "column": "x", "values": [-999]}])
    assert listed(fixes.apply(pd.DataFrame({"x": ["\u2212999", "-999", "5"]})).data["x"]) == [None, None, "5"]


def test_parsing_alone_moves_no_distribution():
    result = cleaned(pd.DataFrame({"x": [f"{n % 9} oz" for n in range(90)], "id": range(90)}), 0.95)
    assert result.moved.loc["x", ["changed", "ks", "jensen_shannon"]].tolist() == [90, 0, 0]


@pytest.mark.parametrize("groups", [["site"], None])
def test_a_line_is_drawn_within_groups_whether_or_not_they_are_named(groups):
    days = pd.date_range("2024-01-01", periods=30).repeat(2)
    whole = pd.DataFrame({"other": 0, "x": np.arange(30.0).repeat(2) * ([1, 10] * 30), "at": days})
    whole["site"] = ["a", "b"] * 30
    fix = {"fix": "impute", "column": "x", "method": "linear", "time": "at", "groups": groups}
    pd.testing.assert_frame_equal(Fixes([fix]).apply(whole.assign(x=whole.x.drop([20, 21]))).data, whole)


INDEPENDENT = Fixes(
    [
        {
            "fix": "correct",
            "column": "city",
            "by": "shop",
            "table": {1: "Oslo", 2: "Bodø"},
            "only_strays": True,
            "always": [1],
            "independent": True,
            "assumes": [{"fix": "trim", "column": "city"}],
        },
        {
            "fix": "parse_number",
            "column": "size",
            "decimal": ",",
            "units": ["kg", "g"],
            "exact_decimals": 1,
            "missing": ["N/A"],
            "independent": True,
        },
        {
            "fix": "parse_date",
            "column": "at",
            "formats": ["%d/%m/%y"],
            "latest_year": 2030,
            "question": "So?",
        },
        {
            "fix": "impute",
            "column": 7,
            "method": "median",
            "only": "blanked",
            "independent": True,
            "assumes": [{"fix": "blank", "column": 7, "high": 50}],
        },
    ]
)


def test_version_2_opens_whole():
    sample = SAMPLE.with_name("fixes-v2.yaml")
    assert (Fixes.load(sample), INDEPENDENT.to_yaml()) == (INDEPENDENT, sample.read_text(encoding="utf-8"))
    data = Fixes.load(sample).apply(dirty()).data
    assert listed(data["city"][:4]) == [" Oslo", "Oslo", None, "NO"]
    assert (listed(data["size"][:3]), data[7].tolist()[:3]) == ([1.5, 500, None], [10, 5, 12])


def test_a_confidence_answers_the_questions_at_or_above_it():
    fixes = Fixes(
        {"fix": "blank", "column": "x", "values": [at], "question": "Wrong?", "confidence": confidence}
        for at, confidence in enumerate([0.95, 0.9, 0.89, None])
    )
    assert [not fix.question for fix in fixes.accept(confidence=0.9)] == [True, True, False, False]
    assert [not fix.question for fix in fixes.accept(-1, confidence=0.95)] == [True, False, False, True]
    with pytest.raises(dqlab.Error, match="from 0 to 1"):
        fixes.accept(confidence=90)


@pytest.mark.parametrize(
    ("cities", "expected"),
    [
        (["Anchorage"] * 20, None),
        (["Anchorage"], None),
        (["Birmingham"] * 12 + ["Anchorage"] * 8, None),
        (["Bellingham"] * 3 + [None], None),
        (["Birmingham"] * 9 + ["Anchorage", None], ["Birmingham"] * 11),
        (["Birmnigham"], ["Birmingham"]),
    ],
)
def test_a_replayed_correction_defers_to_its_batch(cities, expected):
    fixes = spoiled(clinics(), "city", {3: "Anchorage", 50: None}).dq.suggest_fixes().accept(confidence=0.7)
    result = fixes.apply(pd.DataFrame({"clinic": 101, "city": cities}))
    assert listed(result.data["city"]) == (expected or cities)
    assert ("do not outvote" in "".join(result.notes), result.problems.empty) == (not expected, True)


def test_an_edited_entry_reaches_its_whole_group():
    frame = spoiled(clinics(), "city", {3: "Birminghxm"})
    fix = frame.dq.suggest_fixes()[0]
    edited = fix.accept().replace(table=fix.parameters["table"] | {102: "Hoover"})
    assert frame.dq.clean(edited).data["city"].tolist()[:40] == ["Birmingham"] * 20 + ["Hoover"] * 20


@pytest.mark.parametrize(
    ("independent", "second", "kept", "words"),
    [(True, {"a": "c"}, "b", "The first decides"), (False, {"b": "a"}, "a", "The second undoes the first")],
)
def test_a_conflict_is_named(independent, second, kept, words):
    fixes = Fixes(
        {"fix": "map", "column": "x", "mapping": mapping, "independent": independent}
        for mapping in ({"a": "b", "y": "z"}, second)
    )
    result = fixes.apply(pd.DataFrame({"x": ["a", "y"]}))
    assert (result.data["x"].tolist(), result.problems["row"].tolist()) == ([kept, "z"], [0])
    assert result.notes == (f"“{fixes[0]}” and “{fixes[1]}” conflict in 1 cell of x. {words}.",)


@pytest.mark.parametrize(
    ("values", "fix", "expected"),
    [
        (["9,007,199,254,740,993", None], {"fix": "parse_number"}, [9007199254740993, None]),
        (["9,007,199,254,740,993", "0.5"], {"fix": "parse_number"}, [9007199254740993, 0.5]),
        (["99,999,999,999,999,999,999", "1"], {"fix": "parse_number"}, [10**20 - 1, 1]),
        ([2**60 + 1, -5], {"fix": "clip", "low": 0.5}, [2**60 + 1, 0.5]),
        ([Decimal("1.25"), Decimal(-5)], {"fix": "clip", "low": 0.5}, [1.25, 0.5]),
        ([1, 2], {"fix": "map", "mapping": {1: "one"}}, ["one", "2"]),
        ([1.5, 2.5], {"fix": "map", "mapping": {1.5: "007"}}, ["007", "2.5"]),
        (pd.Categorical([1, 2]), {"fix": "map", "mapping": {1: "one"}}, ["one", "2"]),
        ([True, False], {"fix": "map", "mapping": {True: "yes"}}, ["yes", "False"]),
        (
            ["1 Jan 2024", "soon"],
            {"fix": "parse_date", "formats": "%d %b %Y"},
            ["2024-01-01 00:00:00", "soon"],
        ),
    ],
)
def test_the_result_can_be_stored_and_keeps_every_digit(values, fix, expected):
    fixes, frame, scope = Fixes(fix | {"column": "x"}), pd.DataFrame({"x": values}), {}
    exec(fixes.to_code(), scope)
    result = fixes.apply(frame)
    for data in (result.data, scope["clean"](frame), fixes.apply(pa.table(frame)).data):
        assert pa.table(data)["x"].to_pylist() == expected
    pd.testing.assert_frame_equal(result.undo(), frame)


def job_of(fixes, frame, folder):
    frame.to_parquet(folder / "in.parquet", row_group_size=2)
    pipeline = dqlab.Pipeline([steps.clean(fixes)])
    return pipeline.run(folder / "in.parquet", output=folder / "out", catalogue=False)


def test_a_job_drops_the_same_copies_in_any_split(tmp_path):
    parse = {"fix": "parse_number", "column": "x"}
    fixes = [{"fix": "drop_duplicates", "independent": True, "assumes": [parse]}]
    frame = pd.DataFrame({"x": ["1,000", "2", "1000", None]})
    job_of(fixes, frame, tmp_path)
    assert listed(pd.read_parquet(tmp_path / "out")["x"]) == ["1,000", "2", None]
    assert Fixes(fixes).apply(frame).dropped.tolist() == [2]


def test_a_job_names_conflicts_and_spared_cells_and_loses_no_digit(tmp_path):
    fixes = [
        *({"fix": "map", "column": "x", "mapping": {"a": new}, "independent": True} for new in "bc"),
        {"fix": "correct", "column": "x", "by": "k", "table": {2: "z"}, "only_strays": True},
        {"fix": "parse_number", "column": "n"},
    ]
    frame = pd.DataFrame({"k": [1, 2, 2], "x": list("ayy"), "n": ["1", "2", "9,007,199,254,740,993"]})
    job = job_of(fixes, frame, tmp_path)
    assert job.quarantine()["n"].tolist() == ["9,007,199,254,740,993"]
    assert "conflict in 1 cell" in str(job.manifest)
    assert "deferred to the data in 2 cells" in str(job.manifest)


def test_a_job_keeps_nanoseconds(tmp_path):
    stamps = pd.date_range("2024-01-01 10:00:00.123456789", periods=4, freq="s")
    frame = pd.DataFrame({"text": stamps.astype(str), "at": stamps})
    job_of(
        frame.dq.suggest_fixes() + {"fix": "blank", "column": "at", "values": [stamps[0]]}, frame, tmp_path
    )
    written = pd.read_parquet(tmp_path / "out")
    assert (written["text"].tolist(), listed(written["at"])) == (list(stamps), [None, *stamps[1:]])


def test_proposing_again_keeps_the_users_edits_of_the_file(tmp_path):
    source, path = tmp_path / "in.csv", tmp_path / "fixes.yaml"

    def proposed(**slips):
        columns = {name: ["Boston"] * 40 + [slip] for name, slip in slips.items()}
        pd.DataFrame({"id": range(41), **columns}).to_csv(source, index=False)
        done = CliRunner().invoke(main, ["fixes", str(source), "-o", str(path)])
        return {fix.column: fix.parameters["mapping"] for fix in Fixes.load(path)}, done.output

    proposed(a="Bostn", b="Bostn", c="Bostn", gone="Bostn")
    fixes = Fixes.load(path)
    (fixes.replace(0, mapping={"Bostn": "Salem"}) - fixes[1]).save(path)
    for _ in range(2):
        mappings, said = proposed(a="Botson", b="Botson", c="Botson", d="Botson")
        assert mappings == {"a": {"Bostn": "Salem"}, "c": {"Botson": "Boston"}, "d": {"Botson": "Boston"}}
        assert "in favour of your edits there: 2 proposals" in said


def test_a_row_that_another_fix_moves_under_an_edited_entry_is_a_conflict():
    entry = {"table": {"ami": "New"}, "only_strays": True, "always": ["ami"], "independent": True}
    fixes = Fixes(
        [
            {"fix": "correct", "column": "name", "by": "code", **entry},
            {"fix": "map", "column": "code", "mapping": {"amx": "ami"}, "independent": True},
        ]
    )
    result = fixes.apply(pd.DataFrame({"code": ["ami", "amx", "hf"], "name": "Old"}))
    assert result.data["name"].tolist() == ["New", "Old", "Old"]
    assert result.problems[["column", "row"]].to_numpy().tolist() == [["name", 1]]
