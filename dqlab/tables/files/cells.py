"""From the text of cells to values of a known type. What does not fit is null, and is pointed out."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.tables.files import dates

MARKERS = r"(?i)#?n/?a|<na>|-?nan|nat|null|none|\\N"
# A leading zero, a phone number's plus, or more digits than a float holds: a number would lose them.
_PADDED = r"[+-]?0\d.*|\+\d{7,}"
CODE = rf"{_PADDED}|[+-]?\d{{16,}}"
_EXPONENT = r"([eE][+-]?\d{1,3})?"
POINT_NUMBER = rf"[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity))"
_GROUP_MARK = "[. \u00a0\u202f]"
COMMA_NUMBER = rf"[+-]?((\d+|[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+)(,\d+)?{_EXPONENT}|(?i:inf|infinity))"
GROUPED_NUMBER = r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
BOOLEAN = r"(?i)true|false"
TIMESTAMP = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_ZONED = r".*:.*(Z|[+-]\d\d(:?\d\d)?)"


@dataclass(frozen=True)
class Spelling:
    """A column's type, and how the file writes it. Under a type that the user `gave`, 007 is 7."""

    type: pa.DataType
    decimal: str = "."
    thousands_commas: bool = False
    day_first: bool | None = None
    gave: bool = False
    decimal_is_sure: bool = False


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def only(values: pa.Array, keep: pa.Array) -> pa.Array:
    return pc.if_else(keep, values, None) if keep.false_count else values


def without(text: pa.Array, markers: Sequence[str]) -> pa.Array:
    return only(text, pc.invert(pc.is_in(text, pa.array(["", *markers], text.type))))


def present(text: pa.Array) -> pa.Array:
    """Trimmed, with null for the empty cells and the markers of a missing value."""
    trimmed = pc.utf8_trim_whitespace(text)
    return only(trimmed, pc.invert(matches(trimmed, f"|{MARKERS}")))


def converted(cells: pa.Array, spelling: Spelling) -> tuple[pa.Array, pa.Array | None]:
    """The values, and a mask of the cells that did not fit, if there are any."""
    if not is_text(cells.type):
        values = _recast(cells, spelling.type)
        lost = pc.and_(cells.is_valid(), values.is_null())
        return values, lost if lost.true_count else None
    # Only the distinct values have to be matched and parsed.
    encoded = cells.dictionary_encode()
    text = present(encoded.dictionary.cast(pa.large_string()))
    values = _parsed(text, spelling)
    lost = pc.and_(text.is_valid(), values.is_null())
    misfits = lost.take(encoded.indices).fill_null(False) if lost.true_count else None
    return values.take(encoded.indices), misfits if misfits and misfits.true_count else None


def plain_numbers(text: pa.Array, spelling: Spelling) -> pa.Array:
    if spelling.decimal == ",":
        text = pc.replace_substring(pc.replace_substring_regex(text, _GROUP_MARK, ""), ",", ".")
    elif spelling.thousands_commas:
        text = pc.replace_substring(text, ",", "")
    return pc.ascii_ltrim(text, "+")


def _parsed(text: pa.Array, spelling: Spelling) -> pa.Array:
    kind = spelling.type
    if pa.types.is_boolean(kind):
        yes, no = ("true|t|yes|y|1", "false|f|no|n|0") if spelling.gave else ("true", "false")
        return matches(only(text, matches(text, f"(?i){yes}|{no}")), f"(?i){yes}")
    if is_number(kind):
        return _numbers(text, spelling)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _times(text, spelling)
    if pa.types.is_time(kind):
        clock = pc.binary_replace_slice(only(text, matches(text, r"\d\d:\d\d.*")), 0, 0, "1970-01-01T")
        return _each(clock, kind, lambda part: part.cast(pa.timestamp("ns")).cast(kind))
    if pa.types.is_nested(kind):
        return pa.array([_nested(value, kind) for value in text.to_pylist()], kind)
    return _each(text, kind)


def _numbers(text: pa.Array, spelling: Spelling) -> pa.Array:
    kind, pattern = spelling.type, COMMA_NUMBER if spelling.decimal == "," else POINT_NUMBER
    text = only(text, matches(text, f"{pattern}|{GROUPED_NUMBER}" if spelling.thousands_commas else pattern))
    if not spelling.gave:
        text = only(text, pc.invert(matches(text, _PADDED if pa.types.is_integer(kind) else CODE)))
    text = plain_numbers(text, spelling)
    if pa.types.is_integer(kind):
        if matches(text, r"-?\d+").false_count:
            text = pc.replace_substring_regex(text, r"\.0*$", "")
            text = only(text, matches(text, r"-?\d{1,20}"))
        return _each(text, kind)
    values = _each(text, kind)
    if not pa.types.is_floating(kind) or not (infinite := pc.is_inf(values)).true_count:
        return values
    # A part number such as 12E456 is not infinity.
    return only(values, pc.invert(pc.and_(infinite, matches(text, r".*\d"))))


def iso_times(text: pa.Array, day_first: bool | None) -> pa.Array:
    if not (is_iso := matches(text, TIMESTAMP)).false_count:
        return text
    return pc.if_else(is_iso, text, dates.as_iso(only(text, pc.invert(is_iso)), day_first).cast(text.type))


def _times(text: pa.Array, spelling: Spelling) -> pa.Array:
    kind, text = spelling.type, iso_times(text, spelling.day_first)
    is_zoned = matches(text, _ZONED)
    naive = only(text, pc.invert(is_zoned))
    if pa.types.is_date(kind):
        midnight = only(naive, matches(naive, r".{10}([T ][0:.]+)?"))
        return _each(pc.utf8_slice_codeunits(midnight, 0, 10), kind)
    # Arrow refuses more decimals than the unit has, even zeros.
    text, naive = (pc.replace_substring_regex(t, r"\.0+($|[Z+-])", r"\1") for t in (text, naive))
    if kind.tz is None:
        return _each(naive, kind)
    zoned = _each(only(text, is_zoned), kind)
    if not spelling.gave:
        return zoned
    local = _each(naive, kind, lambda part: pc.assume_timezone(part.cast(pa.timestamp(kind.unit)), kind.tz))
    return pc.coalesce(zoned, local)


def _nested(text: str | None, kind: pa.DataType) -> Any:
    with contextlib.suppress(ValueError, TypeError, OverflowError, RecursionError, pa.ArrowException):
        value = json.loads(text or "null")
        if holds(kind, pa.infer_type([value])):
            return pa.array([value]).cast(kind)[0].as_py()
    return None


def holds(wide: pa.DataType, kind: pa.DataType) -> bool:
    """Whether a cast keeps every member. Arrow drops those that the new struct lacks, without a word."""
    if pa.types.is_struct(wide) and pa.types.is_struct(kind):
        return all(wide.get_field_index(f.name) >= 0 and holds(wide[f.name].type, f.type) for f in kind)
    if wide.num_fields == kind.num_fields == 1:
        return holds(wide.field(0).type, kind.field(0).type)
    return pa.types.is_null(kind) or pa.types.is_nested(wide) == pa.types.is_nested(kind)


def _recast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if is_text(kind) and not pa.types.is_null(values.type):
        return as_text(values).cast(kind)
    if pa.types.is_nested(values.type) and not holds(kind, values.type):
        spelled = (None if v is None else json.dumps(_pruned(v), default=str) for v in values.to_pylist())
        return pa.array([_nested(text, kind) for text in spelled], kind)
    # Arrow would make 7 true, true 1, and a number a time.
    families = (pa.types.is_boolean, is_number, pa.types.is_temporal)
    if any(test(values.type) != test(kind) for test in families) and not pa.types.is_null(values.type):
        return _parsed(as_text(values), Spelling(kind, gave=pa.types.is_boolean(kind)))
    if pa.types.is_timestamp(values.type) and pa.types.is_date(kind):
        values = only(values, pc.equal(values, pc.floor_temporal(values, unit="day")))
    return _each(values, kind)


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _pruned(inner) for key, inner in value.items() if inner is not None}
    return list(map(_pruned, value)) if isinstance(value, list) else value


def as_text(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.large_string())
    except pa.ArrowException:
        return pa.array((spelled(_pruned(value)) for value in values.to_pylist()), pa.large_string())


def spelled(value: Any) -> str | None:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


def _each(values: pa.Array, kind: pa.DataType, cast: Callable[..., pa.Array] | None = None) -> pa.Array:
    """A cast that gives null where it fails. Arrow's is all or nothing, so failures are found by halves."""
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    try:
        return cast(values) if cast else values.cast(kind)
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
        return pa.nulls(len(values), kind)
    except pa.ArrowInvalid:
        if not (half := len(values) // 2):
            return pa.nulls(1, kind)
        return pa.concat_arrays([_each(values[:half], kind, cast), _each(values[half:], kind, cast)])
