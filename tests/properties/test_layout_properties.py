"""Whatever stands around a table, its rows come back whole, in blocks of any size."""

import csv
import io
import random
import warnings

import pytest

import dqlab
from dqlab.io import open_input, opening

MAKERS = {
    "count": lambda draw: draw.randrange(1000),
    "net": lambda draw: draw.randrange(1000) + 0.5,
    "depth": lambda draw: -draw.randrange(1, 90) - 0.25,
    "town": lambda draw: draw.choice(["Oslo", "Rome", "New York", "Total Bay", "Notes", "in"]),
    "remark": lambda draw: draw.choice(["late, again", 'the "big" one', "two\nlines", "why is that?"]),
}
UNITS = {"count": "kg", "net": "$", "depth": "m"}
ABOVE = [[], [["Our report"]], [["Period:", "2024"], []], [["Site", "North"], ["Rate", 10], []]]
BELOW = [[], [[]], [[], ["Source: our books"]], [[], ["Notes"], ["1. All of the figures are rounded"]]]


def table_of(draw):
    names = ["count", *draw.sample(list(MAKERS)[1:], draw.randint(2, 4))]
    draw.shuffle(names)
    return names, [[MAKERS[name](draw) for name in names] for _ in range(draw.choice([3, 20, 250]))]


def written(path, rows, draw, is_padded=False):
    width, out = max(map(len, rows)) * (is_padded or draw.randrange(2)), io.StringIO()
    writer = csv.writer(out, delimiter=draw.choice(",\t|"), lineterminator=draw.choice(["\n", "\r\n"]))
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    path.write_bytes(out.getvalue().encode())
    return path


def assert_reads_as(path, names, rows, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        frame = dqlab.read(path, **options)
    assert (list(frame), frame.to_numpy().tolist()) == (names, rows)
    chunks = open_input(path, **options).parts[0].chunks()
    assert [list(row.values()) for chunk in chunks for row in chunk.batch.to_pylist()] == rows


@pytest.mark.parametrize("seed", range(40))
def test_titles_units_repeated_headers_and_notes_cost_no_row(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(opening, "BLOCK", draw.choice([100, 1000, 1 << 20]))
    names, rows = table_of(draw)
    header = [names, [UNITS.get(name, "") for name in names]][: draw.randint(1, 2)]
    cut, again = draw.randint(2, len(rows) - 1), draw.choice([[], [[]], header])
    lines = [*draw.choice(ABOVE), *header, *rows[:cut], *again, *rows[cut:], *draw.choice(BELOW)]
    assert_reads_as(written(tmp_path / "a.csv", lines, draw), names, rows)


@pytest.mark.parametrize("seed", range(30))
def test_two_tables_are_never_read_as_one(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(opening, "BLOCK", draw.choice([100, 1000, 1 << 20]))
    (names, rows), (others, more) = table_of(draw), table_of(draw)
    others = [f"{name} later" for name in others]
    gap = draw.choice([[[]], [["Second part"]], [[], ["Second part"], []]])
    path = written(tmp_path / "a.csv", [names, *rows, *gap, others, *more], draw, is_padded=[] not in gap)
    with pytest.raises(dqlab.Error, match="several tables"):
        dqlab.read(path)
    assert_reads_as(path, names, rows, table_number=1)
    assert_reads_as(path, others, more, table_number=2)
