"""The type that holds the values of several types, with no digit lost.

Arrow's own promotion looks at the types alone, so it would make floats of long ids, or nanoseconds of the
year 9999. The `traits` of the values say which promotions they survive.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from dqlab.io.types import cells
from dqlab.table.exact import INT64_LIMIT, LARGEST_SAFE
from dqlab.table.kinds import NANOSECONDS
from dqlab.table.parsing.spelling import is_numeric

# The names of the struct members that lead to a value. A list adds "".
Path = tuple[str, ...]
# long: too many digits for a float. far: out of the range of nanoseconds. fine: in need of nanoseconds.
Trait = tuple[Path, Literal["long", "negative", "past int64", "far", "fine"]]
_FLOAT_DIGITS, _DECIMAL_DIGITS = 15, 76


def holding(arrays: Sequence[pa.Array]) -> pa.DataType:
    """The type for one column that is made of these arrays."""
    kinds = dict.fromkeys(array.type for array in arrays)
    if len(kinds) > 1:
        # A part with no value in the column says nothing about it.
        kinds = dict.fromkeys(a.type for a in arrays if not 0 < len(a) == a.null_count) or kinds
    return common(kinds, {trait for array in arrays for trait in traits(array)} if len(kinds) > 1 else ())


def common(kinds: Iterable[pa.DataType], known: Collection[Trait] = ()) -> pa.DataType:
    """Text, if no other type holds them all."""
    found = _merged(list(kinds), (), known)
    return pa.string() if found is None or has_empty_struct(found) else found


def traits(values: pa.Array) -> frozenset[Trait]:
    return frozenset(trait for path, leaf in leaves(values) for trait in _leaf_traits(path, leaf))


def leaves(values: pa.Array, path: Path = ()) -> Iterator[tuple[Path, pa.Array]]:
    """The values that are not nested, wherever they are."""
    kind = values.type
    if types.is_struct(kind):
        for field, member in zip(kind, values.flatten(), strict=True):
            yield from leaves(member, (*path, field.name))
    elif types.is_map(kind):
        yield from leaves(values.items, (*path, ""))
    elif _is_list(kind):
        yield from leaves(values.flatten(), (*path, ""))
    else:
        yield path, values.dictionary if types.is_dictionary(kind) else values


def castable(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """The values in a form that Arrow casts to `kind` exactly."""
    own = values.type
    if isinstance(own, pa.BaseExtensionType) and cells.is_text(kind):
        return pa.array(map(cells.spelled, values.to_pylist()), pa.large_string())
    if types.is_decimal(own) and types.is_floating(kind):  # Arrow would make 19.990000000000002 of 19.99.
        return values.cast(pa.string()).cast(pa.float64())
    if types.is_integer(own) and types.is_decimal(kind):  # Arrow asks for room for any integer of the type.
        return values.cast(pa.decimal128(20, 0))
    return values


def _leaf_traits(path: Path, values: pa.Array) -> Iterator[Trait]:
    kind = values.type
    if values.null_count == len(values):
        return
    if types.is_integer(kind) or types.is_decimal(kind):
        low, high = pc.min_max(values).as_py().values()
        most = Decimal(10) ** (_FLOAT_DIGITS - kind.scale) if types.is_decimal(kind) else LARGEST_SAFE
        if max(-low, high) > most and not (types.is_decimal(kind) and _survive_floats(values)):
            yield path, "long"
        if low < 0:
            yield path, "negative"
        if high >= INT64_LIMIT:
            yield path, "past int64"
    elif types.is_timestamp(kind) or types.is_duration(kind) or types.is_date(kind):
        values = values.cast(pa.timestamp("ms")) if types.is_date(kind) else values
        ticks, unit = values.cast(pa.int64()), values.type.unit
        if max(map(abs, pc.min_max(ticks).as_py().values())) * NANOSECONDS[unit] >= INT64_LIMIT:
            yield path, "far"
        if unit == "ns" and (ticks.drop_null().to_numpy() % 1000).any():
            yield path, "fine"


def _survive_floats(decimals: pa.Array) -> bool:
    """A decimal of a large scale often ends in zeros."""
    digits = pc.replace_substring_regex(decimals.cast(pa.string()), r"E.*|\D", "")
    return pc.max(pc.utf8_length(pc.utf8_trim(digits, "0"))).as_py() <= _FLOAT_DIGITS


def _merged(kinds: list[pa.DataType], path: Path, known: Collection[Trait]) -> pa.DataType | None:
    kinds = list(dict.fromkeys(kind for kind in kinds if not types.is_null(kind))) or [pa.null()]
    if len(kinds) == 1:
        return kinds[0]
    kinds = [kind.value_type if types.is_dictionary(kind) else kind for kind in kinds]
    if all(map(types.is_struct, kinds)):
        members: dict[str, list[pa.DataType]] = {}
        for field in (field for kind in kinds for field in kind):
            members.setdefault(field.name, []).append(field.type)
        merged = {name: _merged(own, (*path, name), known) for name, own in members.items()}
        return None if any(kind is None for kind in merged.values()) else pa.struct(merged)
    if all(map(types.is_map, kinds)):
        keys = _merged([kind.key_type for kind in kinds], path, known)
        items = _merged([kind.item_type for kind in kinds], (*path, ""), known)
        return None if keys is None or items is None else pa.map_(keys, items)
    if all(map(_is_list, kinds)):
        items = _merged([kind.value_type for kind in kinds], (*path, ""), known)
        return (
            None
            if items is None
            else (pa.large_list if any(map(types.is_large_list, kinds)) else pa.list_)(items)
        )
    shown = {trait for place, trait in known if place == path}
    if all(map(is_numeric, kinds)):
        return _number(kinds, shown)
    if all(types.is_timestamp(k) or types.is_date(k) for k in kinds) or all(map(types.is_duration, kinds)):
        return _time(kinds, shown)
    if all(map(cells.is_text, kinds)):
        return pa.string() if set(kinds) == {pa.string()} else pa.large_string()
    return _promoted(kinds)


def _number(kinds: list[pa.DataType], shown: Collection[str]) -> pa.DataType | None:
    if all(map(types.is_floating, kinds)):
        return _promoted(kinds)
    if any(map(types.is_floating, kinds)):
        return None if "long" in shown else pa.float64()
    if all(map(types.is_integer, kinds)):
        if "past int64" not in shown:
            return _promoted(kinds)
        if "negative" not in shown:
            return pa.uint64()
    scale = max(getattr(kind, "scale", 0) for kind in kinds)
    digits = scale + max(kind.precision - kind.scale if types.is_decimal(kind) else 20 for kind in kinds)
    return decimal(digits, scale)


def decimal(digits: int, scale: int) -> pa.DataType | None:
    if digits > _DECIMAL_DIGITS:
        return None
    return pa.decimal128(digits, scale) if digits <= 38 else pa.decimal256(digits, scale)


def _time(kinds: list[pa.DataType], shown: Collection[str]) -> pa.DataType | None:
    if all(map(types.is_date, kinds)):
        return _promoted(kinds)
    unit = min((getattr(kind, "unit", "ms") for kind in kinds), key=NANOSECONDS.__getitem__)
    if unit == "ns" and "far" in shown:
        if "fine" in shown:
            return None
        unit = "us"
    if types.is_duration(kinds[0]):
        return pa.duration(unit)
    zones = {getattr(kind, "tz", None) for kind in kinds}
    if len(zones) == 1:
        return pa.timestamp(unit, *zones)
    # A time with no zone is no instant.
    return None if None in zones else pa.timestamp(unit, "UTC")


def _promoted(kinds: list[pa.DataType]) -> pa.DataType | None:
    try:
        return pa.unify_schemas([pa.schema({"": k}) for k in kinds], promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


def _is_list(kind: pa.DataType) -> bool:
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def has_empty_struct(kind: pa.DataType) -> bool:
    """Parquet cannot hold one."""
    inner = [kind.field(at).type for at in range(kind.num_fields)]
    return any(map(has_empty_struct, inner)) if inner else types.is_struct(kind)
