"""Input that is far larger than it looks is refused early, with the way that works."""

import bz2
import gzip
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_helpers import put

import dqlab
from dqlab.common import errors, memory
from dqlab.io import holding, limits, open_input
from dqlab.io.formats import arrow


@pytest.fixture(autouse=True)
def small_sizes_count(monkeypatch):
    monkeypatch.setattr(holding, "_SUSPECT_BYTES", 1000)


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]
)
@pytest.mark.parametrize("row", [b"1,abc\n", b"\n"])
def test_every_packing_is_counted(pack, row, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50_000)
    path = put(tmp_path, pack(b"n,s\n" + row * 200_000), "rows")
    with pytest.raises(limits.TooLarge, match=r"unpack to more than.*dqlab\.scan"):
        dqlab.read(path)


@pytest.mark.parametrize("values", [pa.repeat(1, 2_000_000), pa.nulls(8_000_000)])
def test_parquet_that_unpacks_past_the_memory(values, tmp_path, monkeypatch):
    pq.write_table(pa.table({"n": values}), path := tmp_path / "a.parquet")
    raw, batches = arrow._Columns.raw, []
    monkeypatch.setattr(arrow._Columns, "raw", lambda *given: batches.append(1) or raw(*given))
    monkeypatch.setattr(memory, "total", lambda: 8 << 20)
    with pytest.raises(limits.TooLarge, match=r"the 8 MB that there are\. Use dqlab\.scan"):
        dqlab.read(path)
    assert len(batches) <= 4


def test_what_fits_is_read_however_well_it_packs(tmp_path, monkeypatch):
    pq.write_table(pa.table({"n": pa.repeat(1, 200_000)}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"n": range(200_000)}), tmp_path / "b.parquet")
    monkeypatch.setattr(memory, "total", lambda: 8 << 20)
    assert len(dqlab.read(tmp_path)) == 400_000


def test_a_long_value_that_repeats_makes_batches_short(tmp_path, monkeypatch):
    pq.write_table(pa.table({"text": pa.repeat("x" * 1000, 2000)}), path := tmp_path / "a.parquet")
    monkeypatch.setattr(arrow, "_BYTES", 100_000)
    sizes = [len(chunk.batch) for chunk in open_input(path).parts[0].chunks()]
    assert (sum(sizes), max(sizes)) == (2000, 99)


def test_one_long_value_leaves_batches_long(tmp_path, monkeypatch):
    pq.write_table(pa.table({"text": ["x" * 50_000, *["y"] * 999]}), path := tmp_path / "a.parquet")
    monkeypatch.setattr(arrow, "_BYTES", 100_000)
    assert max(len(chunk.batch) for chunk in open_input(path).parts[0].chunks()) == 1000


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_the_categories_of_a_column_count_once(kind, ordered, tmp_path, monkeypatch):
    names = [f"customer {number:030}" for number in range(5000)]
    frame = pd.DataFrame({"who": pd.Categorical(names * 4, names, ordered)})
    getattr(frame, f"to_{kind}")(path := tmp_path / f"a.{kind}")
    monkeypatch.setattr(arrow, "_ROWS", 500)
    monkeypatch.setattr(arrow, "_BYTES", 100_000)
    monkeypatch.setattr(memory, "total", lambda: 4 << 20)
    pd.testing.assert_frame_equal(dqlab.read(path), frame)
    batches = [chunk.batch for chunk in open_input(path).parts[0].chunks() if len(chunk.batch)]
    assert len(batches) == 40
    assert len({batch["who"].dictionary.buffers()[2].address for batch in batches}) == 1


def test_row_groups_with_categories_of_their_own(tmp_path):
    parts = [pa.table({"c": pa.array(own).dictionary_encode()}) for own in (["a", "b"], ["c", None, "a"])]
    with pq.ParquetWriter(path := tmp_path / "a.parquet", parts[0].schema) as writer:
        for part in parts:
            writer.write_table(part)
    assert dqlab.read(path)["c"].dropna().tolist() == ["a", "b", "c", "a"]
    assert dqlab.scan(path, keep_rows=0).metric("distinct", "c") == 3


def workbook(folder, parts):
    with zipfile.ZipFile(path := folder / "a.xlsx", "w") as archive:
        for name, text in {"xl/workbook.xml": "", **parts}.items():
            archive.writestr(name, text)
    return path


def test_a_long_text_in_many_cells_of_a_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 100_000)
    parts = {
        "xl/sharedStrings.xml": f"<sst><si><t>{'x' * 1000}</t></si></sst>",
        "xl/worksheets/sheet1.xml": '<c t="s"><v>0</v></c>' * 200,
    }
    with pytest.raises(errors.BadValue, match=r"limit for a workbook\. Save the sheet as CSV"):
        dqlab.read(workbook(tmp_path, parts))


def test_a_far_cell_in_a_sheet_that_states_no_extent(tmp_path):
    sheet = '<dimension ref="A1"/><c r="XFD1048576"><v>1</v></c>'
    with pytest.raises(errors.BadValue, match="reaches to cell XFD1048576"):
        dqlab.read(workbook(tmp_path, {"xl/worksheets/sheet1.xml": sheet}))


def test_a_saved_state_that_unpacks_past_the_memory(tmp_path, monkeypatch):
    pd.DataFrame({"n": range(100)}).pipe(dqlab.DataQuality).save(path := tmp_path / "a.dq")
    monkeypatch.setattr(memory, "total", lambda: 100)
    with pytest.raises(errors.BadValue, match=r"limit is half.*larger machine"):
        dqlab.load(path)
