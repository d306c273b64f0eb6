"""The one reading of numbers, dates, booleans and missing markers in text.

`infer` says what a column of text holds, and `parse` gives its values. The tests of single cells are more or
less strict: `is_number` takes what a program writes, `numbers.is_formatted` also what a spreadsheet shows,
and `is_amount` also a currency or a per cent sign.
"""

from dqlab.table.parsing.arrays import LONGEST_SHAPE, mask, shapes
from dqlab.table.parsing.dates import is_date
from dqlab.table.parsing.markers import is_marker
from dqlab.table.parsing.numbers import is_amount, is_code, is_number
from dqlab.table.parsing.spelling import (
    InferredSpelling,
    Parsed,
    Spelling,
    infer,
    is_boolean,
    lenient_numbers,
    parse,
)

__all__ = [
    "LONGEST_SHAPE",
    "InferredSpelling",
    "Parsed",
    "Spelling",
    "infer",
    "is_amount",
    "is_boolean",
    "is_code",
    "is_date",
    "is_marker",
    "is_number",
    "lenient_numbers",
    "mask",
    "parse",
    "shapes",
]
