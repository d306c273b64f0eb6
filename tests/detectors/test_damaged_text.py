"""Damaged text and codes: their cells, what they should be, and the look-alikes that are left alone."""

import html

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import DataQuality

KINDS = {"garbled_text", "escaped_text", "lost_zeros", "spreadsheet_damage", "odd_values", "appended_text"}
KINDS |= {"near_spellings", "spellings", "non_answers", "disguised_missing"}
RANDOM = np.random.default_rng(0)
NAMES = ["".join(RANDOM.choice(list("bcdfghklmnprstvaeiou"), 9)).title() for _ in range(200)]
IDS = [f"tt{n:07}" for n in range(5000, 3_000_000, 15_000)]
PHONES = [f"{n}-555-{n + 1000}" for n in range(200, 400)]
GENES = [f"ABC{n}" for n in range(1, 120)]
BARCODES = [str(4006381333931 + 7919 * n) for n in range(100)]
ACCENTED = ["Amélie Poulain", "Déjà Vu", "Die Fälscher", "La Môme", "Mañana", "Joyeux Noël"]


def table(values, label="x"):
    return pd.DataFrame({label: values})


def flagged(frame):
    findings = DataQuality(frame).findings()
    assert not findings.skipped
    cells = findings.cells().query("kind in @KINDS")
    return {value: (kind, due) for kind, value, due in cells[["kind", "value", "expected"]].to_numpy()}


def cleaned(frame, confidence=0.8):
    fixes = frame.dq.suggest_fixes().accept(confidence=confidence)
    return frame.dq.clean([fix for fix in fixes if fix.column]).data


@pytest.mark.parametrize(
    ("written", "read"),
    [
        *(("utf-8", read) for read in ("cp1252", "latin-1", "mac_roman")),
        *(("cp1252", "mac_roman"), ("mac_roman", "cp1252"), ("mac_roman", "latin-1"), ("cp1252", "cp850")),
    ],
)
def test_a_wrong_encoding_is_undone(written, read):
    frame = table([*NAMES, *(name.encode(written).decode(read) for name in ACCENTED)])
    assert list(flagged(frame).values()) == [("garbled_text", name) for name in ACCENTED]
    assert frame.dq.clean(frame.dq.suggest_fixes()).changes.empty
    assert cleaned(frame)["x"].tolist() == [*NAMES, *ACCENTED]


@pytest.mark.parametrize(
    ("usual", "wrong", "kind", "due"),
    [
        (NAMES, "Andrí© Gide", "garbled_text", "André Gide"),
        (NAMES, "Bj\ufffdrk", "garbled_text", None),
        (NAMES, "Bjï¿½rk", "garbled_text", None),
        ([*NAMES, "Björk"], "Bj?rk", "garbled_text", "Björk"),
        (NAMES, "CafÃ© &amp; Bar", "garbled_text", "Café & Bar"),
        (NAMES, html.escape(html.escape("Tom & Jo's")), "escaped_text", "Tom & Jo's"),
        (NAMES, r"Caf\u00e9 <U+00C9>", "escaped_text", "Café É"),
        ([f"{n:05}" for n in range(501, 99_000, 700)], "2134", "lost_zeros", "02134"),
        (GENES, "2-Sep", "spreadsheet_damage", "SEPT2"),
        (["0-2", "15-19", "20-24"] * 9, "Oct-14", "spreadsheet_damage", "10-14"),
        (["15/16", "1 1/2", "13/32"] * 9, "4-Mar", "spreadsheet_damage", "3/4"),
        ([f"{h}:{m}" for h in range(9) for m in (10, 40)], "0.21875", "spreadsheet_damage", "5:15"),
        (GENES, "2006-03-01 00:00:00", "spreadsheet_damage", "MARCH1"),
        (["red", "blue"] * 9, "\ufeffred\u200b", "garbled_text", "red"),
        (NAMES, "Jo\x19s", "garbled_text", "Jo’s"),
        (["Yes", "No"] * 9, "TRUE", "odd_values", "Yes"),
        (["CA", "NY", "TX", "FL", "WA"] * 20, "Texas", "odd_values", None),
        (BARCODES, "4.00638E+12", "spreadsheet_damage", None),
        (IDS, "tt420238", "odd_values", "tt0420238"),
        (IDS, "nm04-x", "odd_values", None),
        (PHONES, "(212) 555 0199", "odd_values", "212-555-0199"),
        ([f"{name}@example.org" for name in NAMES], "jo@example", "odd_values", None),
        (NAMES[:40] * 5, "0", "odd_values", None),
        (NAMES[:40] * 5, "jo@example.org", "odd_values", None),
        (["Minor", "Medium", "None"] * 50, "C", "odd_values", None),
        (["Male", "Female"] * 50, "F", "odd_values", "Female"),
        (NAMES, "UNKNOWN", "non_answers", None),
        (NAMES, "(none)", "non_answers", None),
        (NAMES[:60] + ["television host"] * 90, "telvision host", "near_spellings", "television host"),
        (NAMES, NAMES[0].upper(), "spellings", NAMES[0]),
    ],
)
def test_a_wrong_value_is_found_with_what_it_should_be(usual, wrong, kind, due):
    frame = table([*usual, wrong])
    assert flagged(frame) == {wrong: (kind, due)}
    if due:
        assert cleaned(frame)["x"].tolist() == [*usual, due]


@pytest.mark.parametrize(
    "values",
    [
        [
            *NAMES,
            *ACCENTED,
            "SÃO PAULO",
            "IRMÃ",
            "Poblacht na hÉireann",
            "10 kΩ",
            "Привет",
            "Nguyễn",
            "col·legi",
        ],
        [*NAMES, "AT&T; and R&D;", "a <b and b> c", "20%20", "Why? Because", "Nan"],
        [*(f"<p>{name}</p>" for name in NAMES), "<p>Salt &amp; Co</p>"],
        [*map(str, range(22000, 22400)), "22222"] * 3,
        [*NAMES, "Rocky 2", "1917"],
        [f"P{n}" for n in range(995, 1400)],
        [*IDS, *IDS, *IDS, *(f"X-{n}" for n in range(10, 22))],
        [str(n) for n in range(1, 3000, 7)],
        ["CA", "NY", "TX", "FL", "WA"] * 20 + ["Other"],
        [*NAMES, "สวัสดี\u200bครับ"],
        [f"{day}-Mar" for day in range(1, 29)],
        ["Minor", "Major", "None"] * 30,
        ["A", "B", "AB", "O"] * 30,
        ["AA"] * 50 + ["Aa"] * 40 + ["aa"] * 5,
        [*NAMES, "In The City", "In the City", "DeAndre", "Deandre"],
        [" Male", "Female"] * 30,
        ["sao paulo"] * 90 + ["santos"] * 20 + ["são paulo"],
        ["Slovakia"] * 90 + ["Poland"] * 20 + ["Slovenia"],
        ["other"] * 70 + ["blood"] * 90 + ["mother"] * 7,
        NAMES[:60] + ["The Kinks"] * 20 + ["Queen"] * 90 + ["The Kings"],
    ],
    ids=lambda values: values[-1],
)
def test_real_values_are_left_alone(values):
    assert flagged(table(values)) == {}


@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64", "str", "category"])
def test_postal_codes_get_their_zeros_back_however_they_are_stored(dtype):
    codes = [f"{n:05}" for n in range(601, 99_000, 700)]
    frame = table(list(map(int, codes)), "zip_code").astype(dtype)
    assert [due for _, due in flagged(frame).values()] == [code for code in codes if code[0] == "0"]
    assert cleaned(frame)["zip_code"].tolist() == codes
    assert flagged(frame.rename(columns={"zip_code": "customer_id"})) == {}


def test_one_code_with_a_zero_does_not_make_the_short_ones_wrong():
    assert flagged(table([*map(str, range(1, 3000, 7)), "0123"])) == {}


def test_a_postal_code_that_is_too_long():
    assert flagged(table([*range(10_001, 99_000, 700), 941_100], "zip")) == {941_100: ("odd_values", None)}


def test_long_text_is_shown_where_it_is_damaged():
    [found] = table([*NAMES, "a long remark " * 9 + "on salt &amp; oil"]).dq.findings()
    assert found.message.endswith('"…rk on salt &amp; oil" for "…rk on salt & oil".')


@pytest.mark.parametrize(("spelling", "severity"), [("%Y-%m-%d", "info"), ("%m/%d/%Y", "warning")])
def test_dates_as_text_only_warn_if_they_sort_wrongly(spelling, severity):
    frame = table(pd.date_range("2020-01-01", periods=40).strftime(spelling))
    assert [(one.kind, one.severity) for one in DataQuality(frame, time=None).findings()] == [
        ("dates_as_text", severity)
    ]


def test_long_codes_that_were_read_as_rounded_numbers():
    frame = table([*map(float, BARCODES), 4.00638e12, 5.01234e12], "barcode")
    assert flagged(frame) == dict.fromkeys([4.00638e12, 5.01234e12], ("spreadsheet_damage", None))


def test_a_state_that_is_appended_to_a_city():
    places = [("Reno", "NV"), ("Austin", "TX"), ("Winston-Salem", "NC")] * 50
    odd = [("Reno / NV", "NV"), ("Austin, TX", "TX"), ("Reno, Nevada", "NV"), ("Austin TX", "TX")]
    frame = pd.DataFrame([*places, *odd], columns=["city", "state"])
    assert flagged(frame) == {city: ("appended_text", city.split()[0].strip(",")) for city, _ in odd}
    assert flagged(frame[["city"]]) == {}


def test_towns_that_are_often_alike_are_no_slips():
    towns = [f"{start}{end}" for start in NAMES[:30] for end in ("ton", "don")]
    assert flagged(table(towns * 12 + [f"{start}son" for start in NAMES[:5]] + NAMES[100:])) == {}
    assert flagged(table([*towns * 12, *["Chicago"] * 99, "Chicgo"])) == {
        "Chicgo": ("near_spellings", "Chicago")
    }


def test_a_mistyped_word_is_found_in_every_value_that_has_it():
    frame = table([*NAMES[:60], *["television host"] * 90, "telvision host", "telvision actor"])
    assert flagged(frame)["telvision actor"] == ("near_spellings", "television actor")


def test_a_refusal_among_categories_is_only_pointed_out():
    frame = table(["low", "high", "Prefer not to answer"] * 20)
    [found] = [one for one in frame.dq.findings() if one.kind == "non_answers"]
    assert (found.severity, found.rows, found.cells) == ("info", 20, ())
    assert cleaned(frame, 0.5)["x"].isna().sum() == 20


def test_the_findings_need_neither_the_rows_nor_their_order():
    frame = pd.DataFrame({"title": [*NAMES[2:], "CafÃ©", "A &amp; B"], "id": [*IDS[1:], "tt42"]})
    said = [found.message for found in DataQuality(frame).findings()]
    assert len(said) == 3
    assert [found.message for found in dqlab.load(DataQuality(frame[::-1]).to_bytes()).findings()] == said


def test_damage_is_found_among_more_values_than_a_summary_keeps():
    frame = table([*(f"name {n}" for n in range(100_100)), "CafÃ©"])
    assert frame.dq.findings().cells()[["value", "expected"]].to_numpy().tolist() == [["CafÃ©", "Café"]]


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ("<b>Salt &amp; Co</b>", "Salt & Co"),
        ("Salt<br/>Pepper", "Salt Pepper"),
        ("New%20York", "New York"),
        ("b'Reno'", "Reno"),
    ],
)
def test_leftovers_of_code_among_plain_text_are_taken_out(value, plain):
    frame = table([*NAMES, value])
    assert flagged(frame) == {value: ("escaped_text", plain)}
    assert cleaned(frame)["x"].tolist() == [*NAMES, plain]


def test_phone_numbers_in_a_second_common_style_get_the_first():
    others = [f"{n}555{n + 1000}" for n in range(500, 560)]
    assert flagged(table(PHONES + others)) == {
        one: ("odd_values", f"{one[:3]}-555-{one[6:]}") for one in others
    }


def test_a_time_of_day_has_at_most_59_minutes():
    times = [f"{hour}:{minute:02}" for hour in range(5, 27) for minute in (0, 15, 59)]
    assert list(flagged(table([*times, "9:75", "10:30:61"]))) == ["9:75", "10:30:61"]


@pytest.mark.parametrize(
    ("label", "values", "filler"),
    [
        ("zip", [str(n) for n in range(10_007, 99_000, 400)] * 2, "99999"),
        ("x", PHONES, "000-000-0000"),
        ("x", PHONES, "123-456-7890"),
        ("x", [f"{name}@example.org" for name in NAMES], "none@example.org"),
    ],
)
def test_a_made_up_code_is_found_from_the_summaries(label, values, filler):
    frame = table([*values, *[filler] * 12], label).assign(row=lambda own: range(len(own)))
    [found] = [one for one in DataQuality(frame).findings(cells=False) if one.kind == "default_value"]
    assert (found.wrong_values, found.rows) == ((filler,), 12)
    assert frame.dq.clean(frame.dq.suggest_fixes()).changes.empty


def test_a_postal_code_that_was_cut_short_gets_no_leading_zero():
    codes = [str(98100 + n % 90) for n in range(900)]
    assert flagged(table([*codes, "9810", "98126-2920"], "zip")) == {
        "9810": ("odd_values", None),
        "98126-2920": ("odd_values", None),
    }


def test_a_few_decimal_commas_among_points_are_found_and_mended():
    frame = table([*(f"{n}.25" for n in range(1, 200)), "3,75"])
    assert flagged(frame) == {"3,75": ("odd_values", "3.75")}
    assert float(cleaned(frame)["x"].iloc[-1]) == 3.75


def test_a_short_code_that_recurs_is_no_slip():
    assert flagged(table(["GasA"] * 2800 + ["GasW"] * 27 + ["Wall"] * 6)) == {}
