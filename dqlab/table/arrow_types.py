"""Tests of Arrow's types, and plain types for the views that Arrow can neither filter nor match."""

import pyarrow as pa


def is_text(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_string(dtype) or pa.types.is_large_string(dtype))


def is_number(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype))


def decoded(dtype: pa.DataType) -> pa.DataType:
    return dtype.value_type if pa.types.is_dictionary(dtype) else dtype


_PLAIN = ((pa.string_view(), pa.large_string()), (pa.binary_view(), pa.large_binary()))


def without_views(field: pa.Field) -> pa.Field:
    return field.with_type(_plain(field.type))


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(without_views, kind))
    if pa.types.is_map(kind):
        return pa.map_(without_views(kind.key_field), without_views(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(without_views(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(without_views(kind.value_field), getattr(kind, "list_size", -1))
    return next((plain for view, plain in _PLAIN if kind == view), kind)
