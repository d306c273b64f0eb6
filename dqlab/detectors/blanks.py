"""The missing cells that are no fault: unticked boxes, skipped questions and optional parts."""

import contextlib
import re

from dqlab.common import errors
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.meanings.names import words_of
from dqlab.metrics.frequencies import most_frequent
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import FLAG, TICK_BOX

# Parts of a name or an address that many do not have, and room for remarks.
_OPTIONAL = re.compile(
    r"\b(?:middle ?(?:name|initial)|(?:nick|maiden) ?name|suffix|apartment|apt|suite|fax|please specify)\b"
    r"|\b(?:comments?|remarks?|notes?|footnotes?|optional)$|^other$"
)
_SECOND_LINE = re.compile(r"(?i)addr(?:ess)?[\W_]*(?:line)?[\W_]*[2-4]$")
_YES = frozenset({"yes", "true", "1.0", "on", "checked", "selected"})
_NO = frozenset({"no", "n", "false", "f", "0", "0.0"})
# A table with so many labels that are questions, or so many tick boxes, is a questionnaire.
_FEWEST_QUESTIONS = 3
# Smaller counts are equal by chance too often.
FEWEST_SKIPPED = 20


def is_no(value: object) -> bool:
    return str(value).strip().lower() in _NO


def expected_blanks(state: State) -> dict[ColumnKey, int]:
    """The count of missing cells, for each column in which they are no fault."""
    schema = state.schema
    columns = [ColumnEvidence.of(state, key) for key in schema.keys if key not in schema.problems]
    if all(column.present == column.rows_with for column in columns):
        return {}
    boxes = [column.meaning.name == TICK_BOX for column in columns]
    is_questionnaire = max(sum(boxes), sum(_is_question(one.key) for one in columns)) >= _FEWEST_QUESTIONS
    expected: dict[ColumnKey, int] = {}
    noes: list[int] = []
    for at, column in enumerate(columns):
        blank = column.rows_with - column.present
        if not column.present:
            is_expected = is_questionnaire and any(boxes[max(at - 1, 0) : at + 2])
        else:
            # Summaries do not show that they are the same rows, so only the nearest "no" counts.
            # A questionnaire has sections, and some who give up.
            is_asked = is_questionnaire and _is_question(column.key)
            is_skipped = any(no <= blank for no in noes) if is_asked else blank in noes[-1:]
            is_box = boxes[at] and (sum(boxes) > 1 or _holds_a_tick(column))
            is_expected = is_box or is_skipped or _is_optional(column)
        if blank and is_expected:
            expected[column.key] = blank
        if column.meaning.name == FLAG and not is_expected:
            noes += _noes(column)
    return expected


def _is_question(key: ColumnKey) -> bool:
    """A label such as "Paid?" is only that of a flag."""
    return "?" in str(key) and len(words_of(key)) > 2


def _holds_a_tick(column: ColumnEvidence) -> bool:
    """A lone column of one word and blanks, such as a currency, may well lack it by mistake."""
    with contextlib.suppress(errors.RowsUnavailable):
        value = str(most_frequent(column.summary, 1, None)[0].value).strip().lower()
        return column.meaning.is_given or len(value) == 1 or value in _YES or value in str(column.key).lower()
    return True


def _is_optional(column: ColumnEvidence) -> bool:
    is_named_so = _OPTIONAL.search(" ".join(words_of(column.key))) or _SECOND_LINE.search(str(column.key))
    return kinds.TEXT in column.type.families and bool(is_named_so)


def _noes(column: ColumnEvidence) -> list[int]:
    with contextlib.suppress(errors.RowsUnavailable):
        answers = most_frequent(column.summary, 2, None)
        return [one.rows for one in answers if is_no(one.value) and one.rows >= FEWEST_SKIPPED]
    return []
