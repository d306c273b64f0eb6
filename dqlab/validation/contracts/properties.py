"""The rules in a column's own fields: its type, `required`, `unique`, `enum` and `logicalTypeOptions`."""

from dqlab.common import arguments
from dqlab.common.yaml_text import Section, value_of
from dqlab.table.expressions.tree import as_name
from dqlab.validation.contracts import document, patterns
from dqlab.validation.contracts.document import Translation, flag, text
from dqlab.validation.exports.result import NotCarried

_TYPES = {
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "date": "timestamp",
    "timestamp": "timestamp",
    **dict.fromkeys(("object", "array", "map", "vector"), "nested"),
}
_FIELDS = document.DESCRIPTIVE | frozenset({
    "logicalType", "logicalTypeOptions", "required", "unique", "enum", "primaryKey", "primaryKeyPosition",
    "relationships", "quality", "properties", "items", "map", "semanticType", "partitioned",
    "partitionKeyPosition", "classification", "encryptedName", "transformSourceObjects", "transformLogic",
    "transformDescription", "examples", "criticalDataElement",
})  # fmt: skip
_ENDS = (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
_INCLUSIVE = {(True, True): "both", (True, False): "left", (False, True): "right", (False, False): "neither"}
_INTEGER_RANGES = {
    **{f"i{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32)},
    **{f"u{bits}": (0, 2**bits - 1) for bits in (8, 16, 32)},
    **dict.fromkeys(("u64", "u128"), (0, None)),
}
# These hold every number that a column can.
_WIDE_FORMATS = ("i64", "i128", "f32", "f64")
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# Lenient, so that no value which the format's RFC allows is refused.
_TEXT_FORMATS = {
    "uuid": r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "email": r'([^@\s]+|".*")@[^@\s]+',
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S*",
    "ipv4": rf"{_OCTET}(\.{_OCTET}){{3}}",
}
_NO_DEMANDS = (("uniqueItems", False), ("minItems", 0), ("minProperties", 0))


def read_column(column: Section, found: Translation) -> None:
    label, logical = document.label_of(column), text(column, "logicalType").lower()
    found.skip_unknown(column, _FIELDS, label)
    if logical:
        with found.carrying(column.line_of("logicalType"), f"logicalType of {label}"):
            if logical not in _TYPES:
                raise NotCarried(f"dqlab has no type for {logical}.")
            # JSON and SQLite have no dates but those in text.
            parse = _TYPES[logical] == "timestamp"
            found.add("has_type", {"column": label, "type": _TYPES[logical], "parse": parse})
    if flag(column, "required"):
        with found.carrying(column.line_of("required"), f"required of {label}"):
            found.add("not_null", {"column": label})
    if flag(column, "unique"):
        with found.carrying(column.line_of("unique"), f"unique of {label}"):
            found.add("unique", {"columns": [label]})
    if listed := document.items(column, "enum"):
        with found.carrying(column.line_of("enum"), f"enum of {label}"):
            values = [value_of(one.get("value") if isinstance(one, Section) else one) for one in listed]
            found.add("one_of", {"column": label, "values": values})
    for key in ("properties", "items", "map"):
        if column.get(key) and (key != "map" or logical == "map"):
            found.skip(column.line_of(key), f"{key} of {label}", "The inside of a value is not checked.")
    _read_options(document.mapping(column, "logicalTypeOptions"), label, logical, found)


def _read_options(options: Section, label: str, logical: str, found: Translation) -> None:
    given = {key: value_of(value) for key, value in options.items() if value is not None}
    if ends := [key for pair in _ENDS for key in pair if key in given]:
        with found.carrying(options.line_of(ends[0]), f"the range of {label}"):
            bounds = {key: given.pop(key) for key in ends}
            if logical == "time":
                raise NotCarried("dqlab has no range for a time of day.")
            _add_range(bounds, label, found)
    if "minLength" in given or "maxLength" in given:
        with found.carrying(options.line, f"the length of {label}"):
            low, high = given.pop("minLength", None), given.pop("maxLength", None)
            found.add("length", {"column": label, "low": low, "high": high})
    for key, value in given.items():
        with found.carrying(options.line_of(key), f"{key} of {label}"):
            if key == "pattern":
                found.add("matches", {"column": label, "pattern": patterns.widened(text(options, key))})
            elif key == "format":
                _add_format(text(options, key), label, found)
            elif key == "multipleOf" and arguments.is_number(value) and value > 0:
                found.add("holds", {"statement": _is_multiple(as_name(label), value)})
            elif (key, value) not in _NO_DEMANDS:
                raise NotCarried("dqlab has no rule for it.")


def _is_multiple(name: str, step: float) -> str:
    """In floats 0.07 is no multiple of 0.01, and the error grows with the value."""
    if isinstance(step, int):
        return f"{name} % {step} == 0"
    return f"abs({name} - round({name} / {step}) * {step}) <= 1e-12 * abs({name})"


def _add_format(name: str, label: str, found: Translation) -> None:
    if name in _INTEGER_RANGES:
        low, high = _INTEGER_RANGES[name]
        found.add("between", {"column": label, "low": low, "high": high})
    elif name in _TEXT_FORMATS:
        words = f"{label} must have the format {name}"
        found.add("matches", {"column": label, "pattern": _TEXT_FORMATS[name], "name": words})
    elif name not in _WIDE_FORMATS:
        raise NotCarried("dqlab has no rule for it.")


def _add_range(given: dict[str, object], label: str, found: Translation) -> None:
    """In version 3.0 an exclusive bound is a flag on the plain one, and from 3.1 a value of its own."""
    sides: list[list[tuple[object, bool]]] = []
    for plain, exclusive in _ENDS:
        strict = given.get(exclusive, False)
        ends = [(given[plain], strict is not True)] if plain in given else []
        sides.append(ends if isinstance(strict, bool) else [*ends, (strict, False)])
    for place in range(max(map(len, sides))):
        (low, has_low), (high, has_high) = (own[place] if own[place:] else (None, True) for own in sides)
        inclusive = _INCLUSIVE[has_low, has_high]
        found.add("between", {"column": label, "low": low, "high": high, "inclusive": inclusive})
