"""Padding, placeholders, and spellings that differ only by case."""

import re
from collections import defaultdict

from dqlab import display
from dqlab.findings.survey import wrong_values
from dqlab.repair.proposing.bench import Bench
from dqlab.tables.labels import ColumnKey

_SHORTEST_WORD = 3
_AMOUNT = re.compile(r"[\d.,]+ ?[^\W\d]+\.?( |$)")


def padding(bench: Bench, key: ColumnKey) -> None:
    if any(word != word.strip() for word in bench.words(key).index):
        bench.propose(
            "trim", "Spaces before or after a text make it another value.", 0.99, "spellings", column=key
        )


def placeholders(bench: Bench, key: ColumnKey) -> None:
    """The findings know which words are out of place, and which may be a category."""
    if len(bench.words(key)):
        found = [f for f in wrong_values(bench.first_state, key) if f.kind == "disguised_missing"]
        blank_words(bench, key, [word for f in found for word in f.stand_ins if isinstance(word, str)])


def blank_words(bench: Bench, key: ColumnKey, words: list[str]) -> None:
    if words:
        named = display.listing([display.quoted(word) if word else "blank text" for word in words])
        reason = f"In {key}, {named} {'stands' if len(words) == 1 else 'stand'} for a missing value."
        bench.propose("blank", reason, 0.95, "disguised_missing", column=key, values=words)


def case(bench: Bench, key: ColumnKey) -> None:
    words, groups = bench.words(key), defaultdict(list)
    # The case of a unit is left to the parser.
    if sum(bool(_AMOUNT.match(word)) for word in words.index[:200]) > 0.9 * len(words[:200]):
        return
    for word in words.index:
        groups[" ".join(word.lower().split())].append(word)
    mapping = {word: group[0] for group in groups.values() for word in group[1:]}
    # In short codes and in ids, case often has a meaning.
    is_id = len(words) > 0.9 * words.sum() and not any(" " in word for word in mapping)
    unsure = {
        word: usual
        for word, usual in mapping.items()
        if is_id or (len(word) < _SHORTEST_WORD and words[word] > words[usual] / 5)
    }
    reason = "These differ from a more common spelling only by case or spaces."
    if sure := {word: usual for word, usual in mapping.items() if word not in unsure}:
        bench.propose("map", reason, 0.95, "spellings", column=key, mapping=sure)
    if unsure:
        bench.propose(
            "map", reason, 0.5, "spellings", f"Is case without meaning in {key}?", column=key, mapping=unsure
        )
