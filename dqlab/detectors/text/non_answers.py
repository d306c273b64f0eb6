"""Words that stand where a value should be, such as "Unknown" and "Prefer not to answer".

They are often recorded on purpose, so they are pointed out and not called wrong.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.columns.text import placeholders_in
from dqlab.detectors.defect import Defect
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import INFO, Finding, share_of
from dqlab.detectors.registry import Stage, cell_detector, column_detector
from dqlab.detectors.search import CellSearch
from dqlab.meanings.names import words_of
from dqlab.meanings.sample import distinct_in
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.table.parsing.arrays import matching

_NO_VALUE = (
    r"unknown|unspecified|undisclosed|unreported|missing|refused|(?:do not|don.?t) know"
    r"|not (?:known|available|specified|stated|reported|recorded|provided|given|disclosed|answered|set)"
    r"|no (?:answer|response|data|information)|(?:i(?:.d| would)? )?(?:prefer|rather) not (?:to )?\w+"
    r"|(?:declined?|refused) to \w+|desconocid[oa]|desconhecid[oa]|inconnue?|unbekannt|keine angabe"
    r"|n[aã]o informado|sin datos?|non renseigné"
)
# Among codes these may be real, as UNK is an airport.
_ABBREVIATIONS, _LONGEST_CODE = "unk|tbd|tba", 4
# Among this many distinct values, such a word is no category beside the others, but a gap in them.
_FEWEST_NAMES = 25
# Arrow compiles a pattern anew in every call, which costs more than matching this many values in Python.
_MOST_IN_PYTHON = 500
# Only so many characters of a value are read.
_LONGEST = 100
_SUBJECT = "Words for no answer"


def _non_answers(column: ColumnEvidence) -> dict[str, int]:
    """As stored, each with its count, the commonest first. Plain placeholders have their own finding."""
    lane = column.summary.lanes.get(kinds.TEXT)
    if not lane or not (counts := lane.counts) or not column.text or len(counts.counts) < 2:
        return {}
    labels: pa.Array = counts.labels
    bare = pc.utf8_trim(labels, " \t()[]<>.")
    patterns = [_NO_VALUE]
    if column.meaning.name != meanings.KEY and pc.mean(pc.utf8_length(bare)).as_py() > _LONGEST_CODE:
        patterns.append(_ABBREVIATIONS)
    # Among names, "none" is no name, and nor is "no guest" among guests. Among categories it is one of them.
    if column.meaning.name == meanings.FREE_TEXT and len(bare) >= 2 * _FEWEST_NAMES:
        patterns += ["none", *(f"no {noun.removesuffix('s')}s?" for noun in words_of(column.key))]
    pattern, bare = "|".join(patterns), pc.utf8_lower(pc.utf8_slice_codeunits(bare, 0, _LONGEST))
    if len(bare) > _MOST_IN_PYTHON:
        is_one = matching(bare, pattern)
    else:
        is_one = np.array([re.fullmatch(pattern, word) is not None for word in bare.to_pylist()])
    if not is_one.any():
        return {}
    said = placeholders_in(column, column.text)
    found = zip(labels.filter(is_one).to_pylist(), counts.counts[is_one].tolist(), strict=True)
    return {word: n for word, n in sorted(found, key=lambda e: (-e[1], e[0])) if word.strip() not in said}


@column_detector(_SUBJECT)
def non_answers(column: ColumnEvidence) -> Iterator[Finding]:
    if found := column.remembered(_non_answers):
        rows = sum(found.values())
        named = [display.quoted(word) + (f" ({n:,})" if len(found) > 1 else "") for word, n in found.items()]
        where, words = share_of(rows, column.rows), display.listing(named, 3, "or")
        finding = column.finding(INFO, "non_answers", rows, f"says {words} in place of a value, in {where}.")
        is_a_gap = distinct_in(column.summary)[0] >= _FEWEST_NAMES
        yield replace(finding, wrong_values=tuple(found)) if is_a_gap else finding


@cell_detector(_SUBJECT, Stage.MARKERS)
def blanked_non_answers(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if len(search.words(key)) and (
        found := ColumnEvidence.of(search.first_state, key).remembered(_non_answers)
    ):
        words = list(found)
        named = display.listing(list(map(display.quoted, words)), 3, "or")
        question = f"Should {named} count as missing in {key}, and not as a value of its own?"
        yield search.defect(
            key, None, "blank", "It says that there is no value.", chances.NON_ANSWER, question, values=words
        )
