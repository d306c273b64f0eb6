"""Padding, placeholders, and spellings that differ only by case."""

import re
from collections import defaultdict

from dqlab.common import display
from dqlab.detectors.detect import wrong_values
from dqlab.repair.proposing import markers
from dqlab.repair.proposing.context import ProposalContext
from dqlab.table.labels import ColumnKey

_SHORTEST_WORD, _PROBED = 3, 200
_AMOUNT = re.compile(r"[\d.,]+ ?[^\W\d]+\.?( |$)")


def padding(bench: ProposalContext, key: ColumnKey) -> None:
    if any(word != word.strip() for word in bench.words(key).index):
        bench.propose(
            "trim", "Spaces before or after a text make it another value.", 0.99, "spellings", column=key
        )


def placeholders(bench: ProposalContext, key: ColumnKey) -> None:
    """The findings know which words are out of place, and which may be a category."""
    if len(bench.words(key)):
        found = [f for f in wrong_values(bench.first_state, key) if f.kind == "disguised_missing"]
        blank_words(bench, key, [word for f in found for word in f.stand_ins if isinstance(word, str)])


def blank_words(bench: ProposalContext, key: ColumnKey, words: list[str]) -> None:
    """Plain markers get a fix of their own, which needs no question."""
    plain = markers.plain_in(bench.slate.given(key), words) if words else []
    rest = [word for word in words if word not in plain]
    others = bench.words(key).drop(words, errors="ignore")[:_PROBED]
    # Among words, another word may be a name or an answer.
    is_among_words = others[[word[:1].isalpha() for word in others.index]].sum() > others.sum() / 2
    for own, confidence in ((plain, 0.95), (rest, 0.7 if is_among_words else 0.9)):
        if own:
            named = display.listing([display.quoted(word) if word else "blank text" for word in own])
            reason = f"In {key}, {named} {'stands' if len(own) == 1 else 'stand'} for a missing value."
            bench.propose("blank", reason, confidence, "disguised_missing", column=key, values=own)


def case(bench: ProposalContext, key: ColumnKey) -> None:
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
        # A word in capitals or in lower case is the same word. "LaMar" and "MW" may be others.
        likely = {word: usual for word, usual in sure.items() if _is_recased(word, usual)}
        for own, confidence in ((likely, 0.9), ({w: u for w, u in sure.items() if w not in likely}, 0.7)):
            if own:
                bench.propose("map", reason, confidence, "spellings", column=key, mapping=own)
    if unsure:
        bench.propose(
            "map", reason, 0.5, "spellings", f"Is case without meaning in {key}?", column=key, mapping=unsure
        )


def _is_recased(word: str, usual: str) -> bool:
    word, usual = (" ".join(text.split()) for text in (word, usual))
    is_word = sum(map(str.isalpha, word)) > _SHORTEST_WORD
    whole = (usual.upper(), usual.lower(), usual.title(), usual.capitalize(), usual.swapcase())
    return word == usual or (is_word and word in whole)
