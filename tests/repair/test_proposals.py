"""What is proposed for wrong cells, what is only asked, and what is left alone."""

import numpy as np
import pandas as pd
import pytest
from repair_helpers import cleaned, clinics, listed, sensor, spoiled

import dqlab
from dqlab import DataQuality, rules

T = pd.Timestamp


def column(*values):
    return pd.DataFrame({"x": list(values)})


def cells(frame, kind, **options):
    found = DataQuality(frame, **options).findings().cells()
    return found.loc[found["kind"] == kind, ["row", "column", "value", "expected"]].to_numpy().tolist()


def test_a_dependency_points_at_the_wrong_cells_and_not_at_rare_true_ones():
    dirty = spoiled(clinics(), "city", {3: "Birminghxm", 50: "Fairbanks", 90: None})
    dirty = spoiled(dirty, "state", dict.fromkeys(range(5, 200, 21), "XL"))
    found = cells(dirty, "broken_dependency")
    assert [cell[:2] + cell[3:] for cell in found if cell[1] == "city"] == [
        [3, "city", "Birmingham"],
        [50, "city", "Montgomery"],
        [90, "city", "Huntsville"],
    ]
    pd.testing.assert_frame_equal(cleaned(dirty, 0.7).data, clinics())
    assert cleaned(dirty).changes.empty


def test_a_correction_serves_a_later_batch_with_other_faults_and_dtypes():
    fixes = spoiled(clinics(), "city", {3: "Birminghxm"}).dq.suggest_fixes().accept(confidence=0.9)
    later = pd.DataFrame(
        {"clinic": ["112", "104", "999"], "city": ["Fairbnks", "Montgomery", "Nome"], "state": "AL"}
    )
    assert fixes.apply(later).data["city"].tolist() == ["Fairbanks", "Montgomery", "Nome"]


def test_a_dependency_with_real_exceptions_is_left_alone():
    frame = clinics()
    frame.loc[14:19, "city"], frame.loc[70, "city"] = "Anchorage", "Fairbanks"
    assert cleaned(frame, 0.6).changes.empty


def test_near_spellings():
    usual = (
        ["pneumonia"] * 40 + ["heart failure"] * 40 + ["North Ward", "South Ward", "inactive", "Type 1"] * 20
    )
    rare = ["pnuemonia", "hearx failure", "Heart Failure ", "active", "Type 2", "asthma"]
    assert cells(column(*usual, *rare), "near_spellings") == [
        [160, "x", "pnuemonia", "pneumonia"],
        [161, "x", "hearx failure", "heart failure"],
    ]
    assert cleaned(column(*usual, *rare), 0.8).data["x"].tolist()[160:] == [
        "pneumonia",
        *["heart failure"] * 2,
        *rare[3:],
    ]


@pytest.mark.parametrize("name", ["weather", "planes", "airports", "airlines"])
def test_the_samples_lose_only_what_is_wrong(name):
    changes = cleaned(dqlab.datasets.load(name), 0.8).changes
    wrong = [["wind_speed", 1048.36058], ["temp", 13.1], ["dewp", 12.02]] * (name == "weather")
    assert changes[["column", "old"]].to_numpy().tolist() == wrong


def test_flights_need_no_fix(flights):
    assert len(flights.dq.suggest_fixes()) == 0


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["12.0 oz.", "16 ounces", "8.4 OZ can", "N/A", "12"], [12, 16, 8.4, None, 12]),
        (["$1,200.50", "($30)", "-$4", "unknown"], [1200.5, -30, -4, None]),
        (["1.200,50 €", "3,5 €", "1 000 €"], [1200.5, 3.5, 1000]),
        (["1,200", "950", "12,000,000"], [1200, 950, 12_000_000]),
        (["0.09%", "0.05", "0.07%"], [0.09, 0.05, 0.07]),
        ([7, "8", "1e3"], [7, 8, 1000]),
        (["33 patients", "4 patients", "1 patient", "empty"], [33, 4, 1, None]),
        (
            ["2024-03-01", "25/03/2024", "03/04/2024", "5 Mar 2024"],
            [T(2024, 3, 1), T(2024, 3, 25), T(2024, 4, 3), T(2024, 3, 5)],
        ),
        (["March 5, 2024 1:30 PM", "12/31/2024", "-"], [T(2024, 3, 5, 13, 30), T(2024, 12, 31), None]),
        (
            ["2024-10-27T02:30+02:00", "2024-10-27T02:30+01:00"],
            [T("2024-10-27T00:30Z"), T("2024-10-27T01:30Z")],
        ),
    ],
)
def test_parsing(texts, expected):
    assert listed(cleaned(column(*texts), 0.9).data["x"]) == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["00501", "10001", "02134"],
        ["12A", "14C", "3F"],
        ["1st", "2nd", "3rd"],
        ["12 Main St", "4 Elm Rd", "7 Oak Ave"],
        ["12345678901234567890", "12345678901234567891"],
        ["None"] * 20 + ["Christmas", "Labor Day"],
        ["NA", "US", "DE"],
        ["5 $", "6 €", "7 £"],
    ],
)
def test_codes_and_real_categories_stay(texts):
    assert len(column(*texts).dq.suggest_fixes()) == 0


@pytest.mark.parametrize(
    ("texts", "answers"),
    [
        (["5%", "0.06", "7%"], [[0.05, 0.06, 0.07]]),
        (["2 kg", "500 g", "1 kg"], [[2, 0.5, 1]]),
        (["1.2k", "3M", "900"], [[1200, 3e6, 900]]),
        (["35233", "99508"], [[35233, 99508]]),
        (["03/04/2024", "2024-01-02"], [[T(2024, 4, 3), T(2024, 1, 2)], [T(2024, 3, 4), T(2024, 1, 2)]]),
    ],
)
def test_what_would_change_meaning_is_only_asked(texts, answers):
    frame = column(*texts)
    fixes = frame.dq.suggest_fixes()
    assert frame.dq.clean(fixes).changes.empty
    assert [frame.dq.clean(fixes.accept(at)).data["x"].tolist() for at in range(len(fixes))] == answers


def test_a_series_spikes_zeros_and_stuck_runs_by_group():
    clean = sensor()
    dirty = spoiled(
        clean, "kelvin", {80: 270.0, 300: 0.0, 411: 0.0} | dict.fromkeys(range(501, 541, 2), 272.5)
    )
    dirty = dirty.sample(frac=1, random_state=0)
    [[row, _, value, expected]] = cells(dirty, "spikes")
    assert (dirty.index[row], value, expected) == (80, 270, pytest.approx(clean["kelvin"][80], abs=1))
    assert sorted(dirty.index[[cell[0] for cell in cells(dirty, "flat_runs")]]) == list(range(503, 541, 2))
    said = dirty.dq.findings().to_frame().set_index("kind")["message"]["flat_runs"]
    assert said.endswith(").")
    assert "for about" not in said
    result = cleaned(dirty, 0.8)
    assert sorted(dirty.index[result.changes["row"]]) == [80, 300, 411]

    fixes = dirty.dq.suggest_fixes()
    filled = dirty.dq.clean(fixes.accept(-1)).data.sort_index()["kelvin"]
    assert filled[[80, 300, 411]].tolist() == pytest.approx(clean["kelvin"][[80, 300, 411]].tolist(), abs=1)
    placing = {"time": "at", "by": "station"}
    report = dqlab.Suite(
        [rules.no_spikes("kelvin", 15, **placing), rules.not_flat("kelvin", 12, **placing)]
    ).validate(dirty)
    assert sorted(report.failing_rows().index) == [80, 300, 411, *range(503, 541, 2)]


def test_rows_that_share_a_key():
    frame = pd.DataFrame(
        {"id": [1, 2, 1, 1, 3, 3, None, None], "x": [1.5, 2, 3.5, None, 7, 7, 8, 9], "tag": list("axbbccde")}
    )
    dq = DataQuality(frame, key="id")
    assert "The 5 rows that share one disagree on tag (3) and x (2)" in repr(dq.findings())
    result = dq.clean(fixes := dq.suggest_fixes().accept(confidence=0.8))
    assert result.data[["x", "tag"]].to_numpy().tolist() == [
        [2.5, "b"],
        [2, "x"],
        [7, "c"],
        [8, "d"],
        [9, "e"],
    ]
    assert result.dropped.tolist() == [2, 3, 5]
    assert dq.clean(fixes.replace(-1, choices={"x": "max", "tag": "first"})).data.iloc[0].tolist() == [
        1,
        3.5,
        "a",
    ]


def test_an_accepted_range_clips_what_is_near_and_blanks_what_is_far():
    dq = DataQuality(column(*np.linspace(0, 100, 50), 101.5, 130)).accept(rules.between("x", 0, 100))
    assert listed(dq.clean(dq.suggest_fixes().accept(confidence=0.85)).data["x"][-3:]) == [100, 100, None]


def test_cells_are_checked_only_with_rows_and_within_a_size(monkeypatch):
    dq = spoiled(clinics(), "city", {3: "Birminghxm"}).dq
    assert "rows were let go" in dqlab.load(dq.to_bytes()).findings().skipped[-1]
    with pytest.raises(dqlab.RowsUnavailable):
        dqlab.load(dq.to_bytes()).suggest_fixes()
    monkeypatch.setattr("dqlab.detectors.cell_findings.MOST_CELLS", 100)
    assert [len(dq.findings(cells=wish).cells()) for wish in (None, False, True)] == [0, 0, 1]
    assert "findings(cells=True)" in dq.findings().skipped[-1]


@pytest.mark.parametrize(
    ("usual", "rare", "count"),
    [("Ireland", "Iceland", 3), ("Included", "Excluded", 15), ("A positive", "AB positive", 8)],
)
def test_a_lone_near_spelling_that_recurs_is_only_asked(usual, rare, count):
    frame = column(*[usual] * 90, *[rare] * count)
    fixes = frame.dq.suggest_fixes()
    assert frame.dq.clean(fixes).changes.empty
    assert set(frame.dq.clean(fixes.accept(0)).data["x"]) == {usual}


def test_slips_that_scatter_are_mended_although_they_recur():
    frame = column(*["Boston"] * 90, *["Bostn", "Botson", "Bosron"] * 5)
    assert set(cleaned(frame, 0.9).data["x"]) == {"Boston"}


@pytest.mark.parametrize(
    "texts",
    [
        ["Rh pos+"] * 90 + ["Rh pos-"],
        ["1 Broadway", "22 Broadway", "7 Broadway"],
        ["10 mg daily", "10 mg weekly", "20 mg daily"],
        ["12.5° N", "16.1° S", "12.1° N"],
        ["$10", "$12", "$14", "$900 per week"],
        ["10M", "2.5M", "30M"],
        ["$10m", "$2.5m", "$30m"],
        ["+4915112345678", "+14155550100"],
        ["1.1", "1.10", "1.9"],
        ["1.234", "12.500", "980"],
        ["01/02/65", "13/02/68", "25/12/99"],
    ],
)
def test_parsing_loses_no_meaning_unasked(texts):
    assert cleaned(column(*texts)).changes.empty


def test_a_rare_unit_is_dropped_if_the_label_names_it():
    frame = pd.DataFrame({"seats": [*range(100, 130), "55 seats"]})
    assert cleaned(frame).data["seats"].tolist() == [*range(100, 130), 55]


@pytest.mark.parametrize(
    ("told_apart_by", "dropped"),
    [(np.arange(40) * 7.25, []), (np.arange(40) ** 3, []), (np.arange(40), [40, 41, 42, 43, 44])],
)
def test_an_amount_does_not_show_that_equal_rows_are_copies(told_apart_by, dropped):
    frame = pd.DataFrame({"x": told_apart_by, "shop": [f"s{n * 7 % 23}" for n in range(40)]})
    assert cleaned(pd.concat([frame, frame[:5]]), 0.8).dropped.tolist() == dropped


def test_a_discount_is_only_asked_about():
    frame = pd.DataFrame({"sku": np.arange(240) // 20}).assign(price=lambda own: own["sku"] + 9.5)
    frame.loc[3, "price"] = 9.0
    fixes = frame.dq.suggest_fixes()
    assert frame.dq.clean(fixes).changes.empty
    assert frame.dq.clean(fixes.accept(0)).data["price"][3] == 9.5


def test_a_burst_in_a_rough_series_is_only_asked_about():
    counts = np.random.default_rng(0).poisson(30 + 14 * np.sin(np.arange(600) / 20))
    counts[300] += 80
    frame = pd.DataFrame({"at": pd.date_range("2024", periods=600, freq="h"), "visits": counts})
    assert [cell[0] for cell in cells(frame, "spikes")] == [300]
    assert cleaned(frame, 0.7).changes.empty


def test_spikes_are_found_where_many_times_have_several_rows():
    frame = spoiled(sensor()[::2].drop(columns="station"), "kelvin", {80: 270.0})
    frame = pd.concat([frame, frame[1::5].assign(rain=0.5)])
    assert cleaned(frame, 0.8).changes["old"].tolist() == [270]


def test_lone_cells_in_a_dependency_with_real_exceptions_are_asked_about():
    clean = clinics()
    clean.loc[14:19, "city"] = "Anchorage"
    dirty = spoiled(clean, "city", dict.fromkeys(range(25, 150, 20), "Fairbanks"))
    fixes = dirty.dq.suggest_fixes()
    assert dirty.dq.clean(fixes).changes.empty
    assert cells(dirty, "broken_dependency") == []
    pd.testing.assert_frame_equal(dirty.dq.clean(fixes.accept(0)).data, clean)


@pytest.mark.parametrize(
    ("others", "marker", "is_blanked"),
    [
        (["Oslo", "Bergen"], "N/A", True),
        (["Oslo", "Bergen"], "NULL", True),
        (["Oslo", "Bergen"], " ", True),
        (["Oslo", "Bergen"], "Null", False),
        (["SMITH", "JONES"], "NULL", False),
        (["roti", "paratha"], "nan", False),
        (["++", "+"], "--", False),
        (["12", "30"], "None", True),
        (["1", "2", "3"], "None", False),
        (["5 mg", "10 mg"], "None", False),
        (["1+", "2+"], "-", False),
        (["LATAM", "EUROPE"], "NA", False),
        (["12", "30"], "unknown", False),
        (range(100, 150), -999, True),
        (range(100, 150), -99999, False),
        (range(5000, 5050), 9999, False),
    ],
)
def test_only_a_plain_marker_that_cannot_be_real_is_blanked_unasked(others, marker, is_blanked):
    assert cleaned(column(*list(others) * 20, *[marker] * 3)).data["x"].isna().sum() == 3 * is_blanked


def test_a_mostly_constant_column_is_no_dependency():
    repair = np.r_[np.zeros(900, int), np.arange(100) // 4 * 100 + 100]
    other = np.where(np.arange(1000) % 60 == 7, np.arange(1000) * 13, 0) * (repair == 0)
    frame = pd.DataFrame({"repair": repair, "other": other, "total": repair + other})
    assert "correct" not in set(frame.dq.suggest_fixes().to_frame()["kind"])


def test_a_value_on_the_border_of_two_ranges_is_no_slip_but_one_far_from_it_is():
    age = np.arange(18, 78).repeat(12)
    frame = pd.DataFrame({"age": age, "band": [f"{n // 20 * 20} and over" for n in age]})
    frame.loc[[np.flatnonzero(age == 39)[0], np.flatnonzero(age == 70)[0]], "band"] = "40 and over"
    assert [age[cell[0]] for cell in cells(frame, "broken_dependency")] == [70]


def test_a_valid_value_that_is_outvoted_is_less_sure_than_a_misspelled_one():
    moved, slipped = (spoiled(clinics(), "city", {3: city}) for city in ("Fairbanks", "Birminghxm"))
    assert [len(cleaned(frame, 0.9).changes) for frame in (moved, slipped)] == [0, 1]


def test_gaps_are_filled_without_replacing_a_spike_that_was_not_accepted():
    frame = spoiled(sensor(), "kelvin", {80: 270.0, 82: np.nan})
    fixes = frame.dq.suggest_fixes()
    [gaps] = [at for at, fix in enumerate(fixes) if fix.parameters.get("only") == "gaps"]
    result = frame.dq.clean(fixes.accept(gaps))
    assert result.changes["row"].tolist() == [82]
    assert result.data["kelvin"][82] == pytest.approx(sensor()["kelvin"][82], abs=1)


def test_a_misspelled_unit_is_mended_by_a_map_and_never_by_the_parse():
    frame = column(*(f"{n} patients" for n in range(90)), "91 patiexts", "92 pxtients", "93 paxienxs")
    fixes = frame.dq.suggest_fixes().accept(confidence=0)
    assert [(fix.kind, fix.count) for fix in fixes] == [("map", 3), ("parse_number", 90)]
    assert frame.dq.clean(fixes).data["x"].tolist()[89:] == [89, 91, 92, 93]
    assert frame.dq.clean(fixes[1]).data["x"].tolist()[89:] == ["89", *frame["x"][90:]]
