"""Spellings that differ only by padding, case or spaces."""

import re
from collections.abc import Iterator

import pyarrow as pa

from dqlab.detectors.columns.text import case_variants
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch, escaped
from dqlab.table.labels import ColumnKey

_CLAIM = Claim("spellings", "has {cells} that differ from a common spelling only by case or spaces")
_SHORTEST_WORD, _PROBED = 3, 200
_AMOUNT = re.compile(r"[\d.,]+ ?[^\W\d]+\.?( |$)")


@cell_detector("Spaces", Stage.VARIANTS)
def padding(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if any(word != word.strip() for word in search.words(key).index):
        yield search.defect(key, _CLAIM, "trim", "Spaces before or after a text make it another value.", 0.99)


@cell_detector("Spellings", Stage.VARIANTS)
def case(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if not len(words := search.words(key)):
        return
    # The case of a unit is left to the parser.
    if sum(bool(_AMOUNT.match(word)) for word in words.index[:_PROBED]) > 0.9 * len(words[:_PROBED]):
        return
    spellings = words.index.tolist()
    labels = pa.array(escaped(words).index, pa.large_string())
    groups = case_variants(labels, words.to_numpy())
    mapping = {spellings[at]: spellings[group[0]] for group in groups for at in group[1:]}
    # In short codes and in ids, case often has a meaning.
    is_id = len(words) > 0.9 * words.sum() and not any(" " in word for word in mapping)
    unsure = {
        word: usual
        for word, usual in mapping.items()
        if is_id or (len(word) < _SHORTEST_WORD and words[word] > words[usual] / 5)
    }
    reason = "These differ from a more common spelling only by case or spaces."
    if sure := {word: usual for word, usual in mapping.items() if word not in unsure}:
        # A word in capitals or in lower case is the same word. "LaMar" and "MW" may be others.
        likely = {word: usual for word, usual in sure.items() if _is_recased(word, usual)}
        for own, confidence in ((likely, 0.9), ({w: u for w, u in sure.items() if w not in likely}, 0.7)):
            if own:
                yield search.defect(key, _CLAIM, "map", reason, confidence, mapping=own)
    if unsure:
        question = f"Is case without meaning in {key}?"
        yield search.defect(key, _CLAIM, "map", reason, 0.5, question, is_guess=True, mapping=unsure)


def _is_recased(word: str, usual: str) -> bool:
    word, usual = (" ".join(text.split()) for text in (word, usual))
    is_word = sum(map(str.isalpha, word)) > _SHORTEST_WORD
    whole = (usual.upper(), usual.lower(), usual.title(), usual.capitalize(), usual.swapcase())
    return word == usual or (is_word and word in whole)
