"""The one reading of numbers, dates, booleans and missing markers in text.

`infer` says what a column of text holds, and `parse` gives its values. The tests of single cells are more or
less strict: `is_number` takes what a program writes, `numbers.is_formatted` also what a spreadsheet shows,
and `is_amount` also a currency or a per cent sign.
"""

from dqlab.tables.parsing.arrays import mask
from dqlab.tables.parsing.columns import Reading, infer
from dqlab.tables.parsing.dates import is_date
from dqlab.tables.parsing.markers import is_marker
from dqlab.tables.parsing.numbers import is_amount, is_code, is_number
from dqlab.tables.parsing.shaping import LONGEST_SHAPE, shapes
from dqlab.tables.parsing.spelling import Parsed, Spelling, is_boolean, parse

__all__ = [
    "LONGEST_SHAPE",
    "Parsed",
    "Reading",
    "Spelling",
    "infer",
    "is_amount",
    "is_boolean",
    "is_code",
    "is_date",
    "is_marker",
    "is_number",
    "mask",
    "parse",
    "shapes",
]
