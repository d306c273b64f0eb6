"""Parsing by the types of the first rows gives what reading every value as text gives."""

import json
import random
import warnings

import pandas as pd
import pytest

import dqlab
from dqlab.io import opening, whole
from dqlab.io.formats import json as json_reader
from dqlab.io.formats.csv import reader
from dqlab.io.formats.csv.parser import Parser
from dqlab.io.types import planning

COLUMNS = [
    lambda draw: str(draw.randint(-50, 5000)),
    lambda draw: repr(draw.gauss(0, 100)),
    lambda draw: f"{draw.randint(1, 3)}.{draw.randint(0, 9)}",
    lambda draw: f"{draw.uniform(1, 900):.3f}",
    lambda draw: f"2024-03-{draw.randint(10, 28)}",
    lambda draw: f"2024-03-01T10:{draw.randint(10, 59)}:00Z",
    lambda draw: draw.choice(["true", "False"]),
    lambda draw: draw.choice(["DE", "FR", "NA"]),
    lambda draw: draw.choice(["red", "NULL", '"two\nlines"', f"word{draw.randint(0, 9999)}"]),
    lambda draw: draw.choice(["7", "8", "9", "NA"]),
    lambda draw: f'"{draw.randint(1, 99)},{draw.randint(1, 99)}"',
]
LATE = [
    *[
        "",
        "NA",
        '"NA"',
        '""',
        "NULL",
        "nan",
        "NaN",
        "-",
        "#DIV/0!",
        "word",
        " 7 ",
        '"7"',
        "007",
        "+5",
        "0x1F",
    ],
    *[
        "1.5",
        "1.10",
        "1.200",
        '"1,5"',
        '"1,200"',
        "1e5",
        "12E456",
        "inf",
        "(1)",
        "1",
        "tRUE",
        "-0",
        "5.",
        ".5",
    ],
    *["1234567890123456", "99999999999999999999", "2024-02-30", "01/02/2024", "2024-03-01 10:00"],
    *["2024-03-01T10:00:00.123456789Z", "2024-03-01T10:00:00+02:00", "0001-01-01"],
]


def outcome(path):
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        try:
            frame = dqlab.read(path)
        except dqlab.Error as refusal:
            return pd.DataFrame(), [str(refusal)]
    return frame, [str(one.message) for one in told]


def assert_as_with_no_guess(path, monkeypatch):
    found, notes = outcome(path)
    request = whole.plan.ReadRequest
    monkeypatch.setattr(whole.plan, "ReadRequest", lambda *a, **k: request(*a, **k)._replace(guess=None))
    monkeypatch.setattr(planning, "_FIRST_ROWS", 10**9)
    expected, expected_notes = outcome(path)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert notes == expected_notes


@pytest.mark.parametrize("seed", range(80))
def test_csv(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(opening, "BLOCK", draw.choice([1500, 1 << 20]))
    monkeypatch.setattr(reader, "_GUESSED_CELLS", 0)
    monkeypatch.setattr(planning, "_FIRST_ROWS", 60)
    columns = draw.choices(COLUMNS, k=draw.randint(1, 5))
    rows = [[column(draw) for column in columns] for _ in range(300)]
    for _ in range(draw.randint(0, 5)):
        draw.choice(rows[20:])[draw.randrange(len(columns))] = draw.choice(LATE)
    separator, files = draw.choice(",,;\t"), draw.choice([1, 1, 3])
    for number in range(files):
        own = [list("abcde"[: len(columns)]), *rows[number::files]]
        (tmp_path / f"{number}.csv").write_text("".join(separator.join(row) + "\n" for row in own))
    assert_as_with_no_guess(tmp_path, monkeypatch)


@pytest.mark.parametrize("seed", range(30))
def test_json_lines(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(opening, "BLOCK", 600)
    monkeypatch.setattr(json_reader, "_GUESSED_ROWS", 2)
    values = [1, 2.5, True, None, "x", "7", "", "2024-03-01", [1], [], {}, {"k": 1}, {"j": "x"}, 2**60, 2**70]
    rows = [dict(zip("abc", usual, strict=True)) for usual in [draw.choices(values, k=3)] * 100]
    for _ in range(draw.randint(0, 3)):
        draw.choice(rows)[draw.choice("abcd")] = draw.choice(values)
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert_as_with_no_guess(path, monkeypatch)


def test_a_clean_file_has_only_its_first_rows_read_as_text(tmp_path, monkeypatch):
    frame = pd.DataFrame({"id": range(5000), "price": [n / 7 for n in range(5000)]})
    frame.to_csv(path := tmp_path / "clean.csv", index=False)
    as_text, rows = Parser.as_text, []
    monkeypatch.setattr(Parser, "as_text", lambda *a: rows.append(len(a[1].lines)) or as_text(*a))
    pd.testing.assert_frame_equal(dqlab.read(path), frame)
    assert rows == [1000]
