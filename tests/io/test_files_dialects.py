"""Files as pandas' pivot tables, NumPy and programs with single quotes write them."""

import csv
import io
import os
import sys

import numpy as np
import pandas as pd
import pytest
from file_helpers import both, put

import dqlab
from dqlab.common import errors
from dqlab.io import opening

DRAW = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "region": DRAW.choice(["East", "North", "West"], 200),
        "shop": DRAW.choice(["a1", "b2"], 200),
        "year": DRAW.choice([2020, 2021], 200),
        "quarter": DRAW.choice([1, 2], 200),
        "kind": DRAW.choice(["jam", "tea"], 200),
        "net": DRAW.integers(1, 99, 200),
        "units": DRAW.integers(1, 9, 200),
    }
)
MEASURED = DRAW.normal(size=(150, 3))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 300)


@pytest.mark.parametrize("values", [["net", "units"], ["net"]])
@pytest.mark.parametrize("index", ["region", ["region", "shop"]])
@pytest.mark.parametrize("columns", ["year", "quarter", "kind", ["kind", "quarter"]])
@pytest.mark.parametrize("margins", [False, True])
def test_a_pivot_table(tmp_path, values, index, columns, margins):
    pivot = SALES.pivot_table(values, index, columns, "sum", margins=margins)
    found, _ = both(put(tmp_path, pivot.to_csv()))
    flat = pivot.set_axis([" ".join(map(str, levels)).strip() for levels in pivot], axis=1).reset_index()
    assert found == flat.replace({"": None}).to_dict("list")


def test_a_row_with_only_its_label_is_no_index_name(tmp_path):
    found, _ = both(put(tmp_path, ",a,b\nAnn,1,2\nBob,,\nCy,3,4\n"))
    assert found == {"Unnamed: 0": ["Ann", "Bob", "Cy"], "a": [1, None, 3], "b": [2, None, 4]}


@pytest.mark.parametrize("separator", [" ", ",", "\t", ", "])
@pytest.mark.parametrize(("title", "footer"), [("", ""), ("Run 5\nof the rig\n", "the end")])
def test_the_header_of_savetxt(tmp_path, separator, title, footer):
    header = title + separator.join("xyz")
    np.savetxt(path := tmp_path / "a.txt", MEASURED, delimiter=separator, header=header, footer=footer)
    found, said = both(path)
    assert found == dict(zip("xyz", MEASURED.T.tolist(), strict=True))
    assert ("line 154: a comment" in said and "comments above" in said) if footer else not said


def test_a_header_of_savetxt_that_names_no_columns(tmp_path):
    np.savetxt(path := tmp_path / "a.txt", MEASURED, header="what the rig measured")
    found, said = both(path)
    assert (list(found.values()), "# what the rig" in said) == (MEASURED.T.tolist(), True)


def test_a_number_sign_may_name_a_count(tmp_path):
    assert both(put(tmp_path, "# Orders,Net\n3,1.5\n4,2.5\n")) == (
        {"# Orders": [3, 4], "Net": [1.5, 2.5]},
        "",
    )


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("separator", ",;\t")
def test_single_quotes(tmp_path, quoting, separator):
    names = [f"Lee{separator} Ann", "O'Neil", 'a "b"', "two\nlines", "'Tis", "x"] * 40
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quotechar="'", quoting=quoting)
    writer.writerows([("name", "n"), *zip(names, range(240), strict=True)])
    assert both(put(tmp_path, text.getvalue())) == ({"name": names, "n": list(range(240))}, "")


@pytest.mark.parametrize("cells", [["'007", "'008"], ["'x'", "'y'"], ["'Tis", "dogs'"], ["'a' or 'b'", "c"]])
def test_apostrophes_that_may_be_text_stay(tmp_path, cells):
    found, said = both(put(tmp_path, f"word,n\n{cells[0]},1\n{cells[1]},2\n"))
    assert (found, said) == ({"word": cells, "n": [1, 2]}, "")


def test_a_short_row_is_named_by_its_own_line(tmp_path):
    path = put(tmp_path, 'a,b\n1,"x\ny\nz"\n2,w\ny\n3,v\n')
    with pytest.raises(errors.BadValue, match="line 6 has 1 cell"):
        dqlab.read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs names of any bytes")
def test_names_that_pyarrow_would_not_take(tmp_path, monkeypatch):
    monkeypatch.chdir(put(tmp_path, "n\n1\n", "[x]/s3:a.csv").parent)
    put(tmp_path, "n\n2\n", os.fsdecode(b"[x]/\xe9.csv"))
    assert [both(source)[0]["n"] for source in ("s3:a.csv", "*.csv", ".")] == [[1], [1, 2], [1, 2]]
