"""Fixed-width records, with or without line ends."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.layout.names import are_excuses, is_units
from dqlab.io.layout.rows import Columns, Row
from dqlab.io.options import Field
from dqlab.io.parts import SkipKind, Skipped
from dqlab.io.sources.decoding import DecodedText
from dqlab.io.sources.stored import Stored
from dqlab.io.types.plan import Raw, ReadRequest
from dqlab.table.labels import keys_of
from dqlab.table.parsing import mask
from dqlab.table.parsing.numbers import PLAIN

_SAMPLED_LINES = 40
_TITLE = "a title above the table"
# U+0085 is what EBCDIC's line end decodes to.
_LINE_END = re.compile("\r\n|[\r\n\x85]")
# A zoned decimal keeps its sign in its last digit.
_PLUS, _MINUS = "{ABCDEFGHI", "}JKLMNOPQR"


def read(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    options, fields = request.options, request.options.layout
    length, names = max(field.end for field in fields), [field.name for field in fields]
    wanted = [
        f
        for f, key in zip(fields, keys_of(names), strict=True)
        if request.keys is None or key in request.keys
    ]
    with file.stream() as stream:
        text = DecodedText(stream, options.encoding, max(request.block, 8 * length))
        has_lines = bool(_LINE_END.search(text.data.decode().rstrip("\r\n\x85\x1a")))
        unit, done = "line" if has_lines else "record", 0
        titles = (options.skip_rows or 0) + bool(options.header)
        seeks_header, header = has_lines and options.header is None, pa.array([], pa.string())
        for _ in text.pieces():
            records = _lines(text, done) if has_lines else _records(text, length, done)
            numbers = done + 1 + np.arange(len(records))
            done += len(records)
            is_title = numbers <= titles
            is_blank = mask(pc.equal(pc.utf8_trim_whitespace(records), "")) & ~is_title
            skipped = tuple(
                Skipped.lines(numbers[gone].tolist(), reason, unit)
                for gone, reason in ((is_title, SkipKind.ASKED), (is_blank, SkipKind.BLANK))
                if gone.any()
            )
            records, numbers = records.filter(keep := ~(is_title | is_blank)), numbers[keep]
            if seeks_header and len(records):
                above = _above_the_data(records[:_SAMPLED_LINES], fields)
                skipped += tuple(
                    Skipped(f"line {number}", f"{what}, {display.quoted(' '.join(line.split()))}")
                    for what, number, line in zip(
                        above, numbers, records[: len(above)].to_pylist(), strict=False
                    )
                )
                header = pc.utf8_trim_whitespace(records[above.count(_TITLE) : len(above)])
                records, numbers, seeks_header = records[len(above) :], numbers[len(above) :], False
            if len(header) and (is_again := mask(pc.is_in(pc.utf8_trim_whitespace(records), header))).any():
                skipped += (Skipped.lines(numbers[is_again].tolist(), "the header again"),)
                records, numbers = records.filter(~is_again), numbers[~is_again]
            _check_lengths(records, numbers, length)
            is_ascii = not pc.string_is_ascii(records).false_count
            columns = [_cells(records, field, is_ascii) for field in wanted]
            batch = pa.record_batch([*columns, records], [*(field.name for field in wanted), ""])
            yield Raw(batch.select(range(len(wanted))), skipped, text.tell(), text.is_all, names=names)


def _above_the_data(lines: pa.Array, fields: Sequence[Field]) -> list[str]:
    """What each line is, down to a header that the first lines show. With no header, all are data."""
    columns = [_cells(lines, field, False).to_pylist() for field in fields]
    rows = [Row(list(own)) for own in zip(*columns, strict=True)]
    for at, row in enumerate(rows[: _SAMPLED_LINES // 2]):
        is_ruled = at + 1 < len(rows) and bool(re.fullmatch("[-= ]{3,}", str(rows[at + 1])))
        body = Columns(rows[at + 1 + is_ruled :])
        spelled = sum(row[n].casefold() == field.name.casefold() for n, field in enumerate(fields))
        if 2 * spelled > len(fields) or (not row.has_values and _is_above_values(row, body, is_ruled)):
            found = [_TITLE] * at + ["the header", "a rule under the names"][: 1 + is_ruled]
            has_units = len(body.rows) > 1 and is_units(body.rows[0], Columns(body.rows[1:]))
            return [*found, "a row of units"] if has_units else found
        if row.has_values and len(lines[at].as_py()) > fields[-1].start:
            break
    return []


def _is_above_values(row: Row, body: Columns, is_ruled: bool) -> bool:
    named = body.named_by(row)
    is_all = len(row.filled) == len(row.cells) and len(named) == len(body.typed)
    return is_all and len(named) + is_ruled > 1 and not are_excuses(row, named)


def _lines(text: DecodedText, done: int) -> pa.Array:
    data = text.data.decode()
    # A CR at the very end may be half of a CRLF. Old programs end a file with Ctrl-Z.
    *lines, rest = _LINE_END.split(data.rstrip("\r\n\x85\x1a") if text.is_all else data.removesuffix("\r"))
    if len(rest) > limits.ROW_BYTES:
        raise limits.too_long(f"line {done + len(lines) + 1}")
    text.take(len(text.data) - len(rest.encode()) - data.endswith("\r"), len(lines))
    return pa.array([*lines, rest] if text.is_all and rest else lines, pa.string())


def _records(text: DecodedText, length: int, done: int) -> pa.Array:
    data = text.data.decode()
    data = data.rstrip("\r\n\x85\x1a") if text.is_all else data
    count, rest = divmod(len(data), length)
    if rest and text.is_all:
        raise errors.BadValue(
            f"record {done + count + 1} has {display.count(rest, 'character')} where the layout has "
            f"{length}. The file is cut short, or the layout or the encoding is not its own."
        )
    text.take(len(data[: count * length].encode()))
    return pa.array([data[at : at + length] for at in range(0, count * length, length)], pa.string())


def _check_lengths(records: pa.Array, numbers: np.ndarray, length: int) -> None:
    """Short lines are fine where the spaces at the end of all lines were trimmed."""
    lengths = pc.utf8_length(records).to_numpy()
    if (lengths == length).all():
        return
    trimmed = pc.utf8_length(pc.utf8_rtrim_whitespace(records)).to_numpy()
    is_short = lengths < length
    if (trimmed == lengths).all():
        # A lone short line among lines that end in digits was cut, not trimmed.
        ends_in_digit = mask(pc.match_substring_regex(records, r"\d$"))
        is_short &= ends_in_digit[~is_short].all() and is_short.mean() <= 0.5
    for at in np.flatnonzero(is_short | (trimmed > length))[:1]:
        raise errors.BadValue(
            f"line {numbers[at]} has {display.count(int(lengths[at]), 'character')} where the layout has "
            f"{length}: {display.quoted(records[at].as_py())}. Correct the line or the layout. "
            "The skip_rows option passes over titles."
        )


def _cells(records: pa.Array, field: Field, is_ascii: bool) -> pa.Array:
    if is_ascii:
        text = pc.binary_slice(records.view(pa.binary()), field.start, field.end).view(pa.string())
    else:
        text = pc.utf8_slice_codeunits(records, field.start, field.end)
    text = pc.utf8_trim_whitespace(text)
    if field.decimals is None:
        return text
    encoded = text.dictionary_encode()
    numbers = [_number(digits, field.decimals) for digits in encoded.dictionary.to_pylist()]
    return pa.array(numbers, pa.string()).take(encoded.indices)


def _number(text: str, decimals: int) -> str:
    """
    >>> _number("001234J", 2), _number("-0050", 0), _number("00.5", 2), _number("none", 2)
    ('-123.41', '-50', '0.5', 'none')
    """
    if not (zoned := re.fullmatch(r"([+-]?)([0-9]*)([0-9{}A-R])([+-]?)", text)):
        return re.sub(r"^([+-]?)0+(?=\d)", r"\1", text) if re.fullmatch(PLAIN, text) else text
    before, digits, last, after = zoned.groups()
    sign = "-" if "-" in (before, after) or last in _MINUS else ""
    last = last if last.isdigit() else str((_PLUS + _MINUS).index(last) % 10)
    digits = (digits + last).lstrip("0").rjust(decimals + 1, "0")
    return f"{sign}{digits[:-decimals]}.{digits[-decimals:]}" if decimals else sign + digits
