"""Failing rows come back from any Arrow table, though Arrow cannot take from its views."""

import pyarrow as pa
import pytest

import dqlab
from dqlab.table import frames

WORDS = ["a", None, "more than twelve bytes"]
VIEW = pa.array(WORDS, pa.string_view())


@pytest.mark.parametrize(
    "column",
    [
        VIEW,
        pa.array([b"a", None, b"b"], pa.binary_view()),
        pa.array([[word] for word in WORDS], pa.list_(pa.string_view())),
        pa.StructArray.from_arrays([VIEW], ["word"]),
        pa.DictionaryArray.from_arrays(pa.array([0, 0, 1]), pa.array(["a", "b"], pa.string_view())),
        pa.array([[("k", word)] for word in WORDS], pa.map_(pa.string_view(), pa.string_view())),
    ],
    ids=lambda column: str(column.type),
)
def test_failing_rows_of_a_table_with_views(column):
    table = pa.table({"n": [1, 50, 60], "other": column})
    report = dqlab.Suite(dqlab.rules.between("n", 0, 9)).validate(table)
    assert report.failing_rows()["n"].tolist() == [50, 60]
    assert frames.row_picker(table, table)([1, 2]).to_pylist() == table.slice(1).to_pylist()
