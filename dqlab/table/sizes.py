"""The room that Arrow's rows take."""

import pyarrow as pa


def bytes_of(rows: pa.Table | pa.RecordBatch) -> int:
    """As `nbytes`, but with only as many of a dictionary's values as the rows can use.

    Each batch of a categorical column has all the categories, so `nbytes` counts them again and again.

    >>> coded = pa.DictionaryArray.from_arrays(pa.array([7], pa.int8()), pa.array(range(1000)))
    >>> bytes_of(pa.table({"coded": coded}))
    9
    """
    size = rows.nbytes
    for at, kind in enumerate(rows.schema.types):
        if pa.types.is_dictionary(kind) or kind.num_fields:
            column = rows.column(at)
            size -= sum(map(_unused, column.chunks if isinstance(column, pa.ChunkedArray) else [column]))
    return int(size)


def _unused(values: pa.Array) -> int:
    if isinstance(values, pa.DictionaryArray):
        entries = len(values.dictionary)
        return int(values.dictionary.nbytes * max(entries - len(values), 0) // max(entries, 1))
    if isinstance(values, pa.StructArray):
        return sum(map(_unused, values.flatten()))
    is_list = isinstance(values, pa.ListArray | pa.LargeListArray) and not isinstance(values, pa.MapArray)
    return _unused(values.flatten()) if is_list else 0
