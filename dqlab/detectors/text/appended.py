"""A few values with another field appended, as in "Reno / NV" among cities."""

import re
from collections.abc import Iterator

import numpy as np

from dqlab.detectors import chances
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch
from dqlab.table.labels import ColumnKey

_SPLIT = re.compile(r"(?:[/\\,;|]| - )\s*[^\W\d_]")
_LAST_WORD = re.compile(r"(.{0,80}?\w\.?)[-/\\,;|(\s]+(\w+)\)?")
# At most this share of the rows has a separator, and at least this share of those ends in another's cell.
_MOST_ROWS, _FEWEST_ECHOES = 0.05, 0.2


@cell_detector("Appended text", Stage.VARIANTS)
def appended_text(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    words = search.words(key)
    if not 2 < len(words) < words.sum() / 2:
        return
    split = words[[_SPLIT.search(word) is not None for word in words.index]]
    if len(split) < 2 or split.sum() > _MOST_ROWS * words.sum():
        return
    heads = {word: _SPLIT.split(word)[0].strip() for word in split.index}
    # What is left must mostly be a value that the column has without the addition.
    if 2 * sum(head in words.index for head in heads.values()) < len(heads):
        return
    for other in search.keys:
        if other == key or len(search.words(other)) < 2:
            continue
        if len(_echoes(search, key, other, list(heads))) >= max(2, _FEWEST_ECHOES * len(heads)):
            # With a mere hyphen or space, a value must repeat its own row's cell, and be rare.
            ends = {word: found for word in words.index[words <= 2] if (found := _LAST_WORD.fullmatch(word))}
            for word in sorted(_echoes(search, key, other, [word for word in ends if word not in heads])):
                if "-" in word or ends[word][1] in words.index:
                    heads[word] = ends[word][1]
            claim = Claim("appended_text", f"has {other} or the like appended in {{cells}}")
            question = f"Should what follows the name in {key} be dropped?"
            reason = f"Few values of {key} have such an ending, and it often repeats {other}."
            mapping = {word: head for word, head in heads.items() if head and head not in heads}
            yield search.defect(key, claim, "map", reason, chances.APPENDED_TEXT, question, mapping=mapping)
            return


def _echoes(search: CellSearch, key: ColumnKey, other: ColumnKey, words: list[str]) -> set[str]:
    """Those of the words that end in the `other` cell of one of their rows."""
    own, theirs = search.coded(key), search.coded(other)
    assert own is not None
    assert theirs is not None
    rows = np.flatnonzero(np.append(own.values.isin(words), False)[own.codes] & (theirs.codes >= 0))
    pairs = np.unique(np.column_stack([own.codes[rows], theirs.codes[rows]]), axis=0)
    return {
        word
        for word, cell in zip(own.values[pairs[:, 0]], theirs.values[pairs[:, 1]], strict=True)
        if re.search(rf"\w\.?\W+{re.escape(str(cell))}\)?$", word, re.IGNORECASE)
    }
