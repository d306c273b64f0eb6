"""Words and numbers that stand for a missing value."""

from collections.abc import Iterator

from dqlab.common import display
from dqlab.detectors import plain_markers
from dqlab.detectors.defect import DISGUISED_MISSING, Defect
from dqlab.detectors.detect import wrong_values
from dqlab.detectors.finding import ERROR
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_PROBED = 200


@cell_detector("Placeholders", Stage.MARKERS)
def placeholders(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """The findings know which words are out of place, and which may be a category."""
    if len(search.words(key)):
        found = [f for f in wrong_values(search.first_state, key) if f.kind == "disguised_missing"]
        yield from blank_words(
            search, key, [word for f in found for word in f.placeholders if isinstance(word, str)]
        )


def blank_words(search: CellSearch, key: ColumnKey, words: list[str]) -> Iterator[Defect]:
    """Plain markers get a fix of their own, which needs no question."""
    plain = plain_markers.plain_in(search.frame.given(key), words) if words else []
    rest = [word for word in words if word not in plain]
    others = search.words(key).drop(words, errors="ignore")[:_PROBED]
    # Among words, another word may be a name or an answer.
    is_among_words = others[[word[:1].isalpha() for word in others.index]].sum() > others.sum() / 2
    for own, confidence in ((plain, 0.95), (rest, 0.7 if is_among_words else 0.9)):
        if own:
            named = display.listing([display.quoted(word) if word else "blank text" for word in own])
            reason = f"In {key}, {named} {'stands' if len(own) == 1 else 'stand'} for a missing value."
            yield search.defect(key, DISGUISED_MISSING, "blank", reason, confidence, values=own)


@cell_detector("Placeholders", Stage.MARKERS)
def plain_placeholders(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """These go first, so that blanking them never waits on a question that would also mend them."""
    for found in wrong_values(search.first_state, key) if search.kinds[key] == kinds.NUMBER else ():
        is_sure = found.placeholders and found.severity == ERROR
        if is_sure and (plain := plain_markers.plain_in(search.frame.columns[key], found.placeholders)):
            yield search.defect(key, DISGUISED_MISSING, "blank", found.message, 0.95, values=plain)
