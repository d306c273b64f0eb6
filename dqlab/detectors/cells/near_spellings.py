"""Rare values that are a slip away from a frequent one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

from dqlab.detectors import chances, look_alikes
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.edit_distance import digits, is_slip, near_pairs
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch
from dqlab.table.labels import ColumnKey

_CLAIM = Claim("near_spellings", "has {cells} with a near spelling of a frequent value")
# A value is frequent from this count, and this many times as frequent as a slip for it.
_FREQUENT, _TIMES_AS_OFTEN = 4, 4
# Each rare value is compared with the commonest, and with as many that start or end like it.
_COMPARED, _AFFIX, _BLOCK = 200, 3, 4096
# A set is closed if this share of the rare values is near a frequent one. Short words are compared only
# in a set of a few values.
_CLOSED, _FEW_VALUES = 0.3, 6
# Among names that are often alike, a slip is told only for one that has this share of the rows, and is
# this many times as frequent.
_DOMINANT, _FAR_COMMONER = 0.02, 30
# Lengths. The shorter a word, the likelier it is that one edit gives another word.
_SHORT, _LONG = 5, 8
# This many different slips show sloppy typing. Then one this rare beside its word may recur by chance.
_SCATTERED, _NEGLIGIBLE = 3, 0.02
# Longer texts are documents, whose versions are no slips. To compare two takes their lengths' product.
_LONGEST = 1000
_USUAL_UNIT = 0.8
_COUNTED = re.compile(r"([\d.,]+ )([^\W\d_]{5,})")

# For each rare value: the frequent one that it is near, and by how many edits.
Neighbours: TypeAlias = dict[str, tuple[str, int]]


def _nearest(rare: pd.Series, frequent: pd.Series) -> Neighbours:
    """For each rare word: the one nearest frequent word within a quarter of its length, and how far."""
    rare, frequent = (own[[len(word) <= _LONGEST for word in own.index]] for own in (rare, frequent))
    blocks: dict[object, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    blocks[None] = list(rare.index), list(frequent.index[:_COMPARED])
    for side, words in enumerate(
        [rare.index, frequent.index[_COMPARED:]] if len(frequent) > _COMPARED else []
    ):
        for word in words:
            blocks["start", word[:_AFFIX]][side].append(word)
            blocks["end", word[-_AFFIX:]][side].append(word)
    near: dict[str, dict[str, int]] = defaultdict(dict)
    for words, others in blocks.values():
        allowed = np.array([max(len(other) // 4, len(other) > 2) for other in others[:_COMPARED]])
        for start in range(0, len(words) * bool(others), _BLOCK):
            for word, other, apart in near_pairs(words[start : start + _BLOCK], others[:_COMPARED], allowed):
                near[word][other] = apart
    counts, found = frequent.to_dict() | rare.to_dict(), {}
    for word, own in near.items():
        usual, *rest = sorted(own, key=own.__getitem__)
        # Another slip is no rival, though it may be frequent.
        rivals = [other for other in rest if own[other] == own[usual]]
        usual = max([usual, *rivals], key=counts.__getitem__)
        is_clear = all(
            counts[usual] >= 10 * counts[other]
            for other in own
            if other != usual and own[other] <= own[usual]
        )
        if is_clear and counts[usual] >= _TIMES_AS_OFTEN * counts[word]:
            found[word] = usual, own[usual]
    return found


def _may_be_real(found: dict[str, str], words: pd.Series) -> set[str]:
    """Slips scatter over many spellings. A lone one that recurs may be a word: Iceland, Ireland."""
    variants, counts = Counter(found.values()), words.to_dict()
    is_sloppy = sum(counts[word] == 1 for word in found) >= _SCATTERED
    return {
        word
        for word, usual in found.items()
        if variants[usual] < _SCATTERED
        and counts[word] > (_FREQUENT - 1 if is_sloppy else 1)
        and counts[word] > _NEGLIGIBLE * counts[usual] * is_sloppy
    }


def _stands_alone(word: str, found: dict[str, str], words: pd.Series) -> bool:
    """It is frequent itself, and the column's only suspect: "Excluded" beside "Included"."""
    negligible = _NEGLIGIBLE * words[found[word]] if len(word) >= _SHORT else 0
    return len(found) < _SCATTERED and words[word] >= max(_FREQUENT, negligible)


def _with_the_same_slip(slips: dict[str, str], rare: pd.Series) -> dict[str, str]:
    """A word that is mistyped in one value is so in the other rare ones."""
    mended = {
        wrong: right
        for word, usual in slips.items()
        if look_alikes.is_mistyped(word, usual)
        for wrong, right in zip(word.split(), usual.split(), strict=True)
        if wrong != right
    }
    return {
        word: new
        for word in (rare.index[rare < _FREQUENT] if mended else ())
        if (new := " ".join(mended.get(token, token) for token in word.split(" "))) != word
        and new not in slips
    }


def _things_of_their_own(search: CellSearch, key: ColumnKey, mapping: dict[str, str]) -> list[str]:
    """Rare values that differ from their likes in what the column determines, as Cortland, NY does."""
    effects = [
        search.votes(key, effect) for effect, causes in search.causes.items() if key in causes and mapping
    ]
    if not (effects := [votes for votes in effects if votes.is_telling]):
        return []
    own, usual = (effects[0].cause.values.get_indexer(list(side)) for side in (mapping, mapping.values()))
    unlike = [(v.winner[own] >= 0) & v.is_clear[usual] & (v.winner[own] != v.winner[usual]) for v in effects]
    return [
        word for word, count in zip(mapping, np.sum(unlike, axis=0), strict=True) if count >= len(effects) / 2
    ]


def _suspects(search: CellSearch, key: ColumnKey, rare: pd.Series, frequent: pd.Series) -> Neighbours:
    """The rare values near a frequent one that neither their words nor their rows show to be real."""
    words, coded = search.words(key), search.coded(key)
    if coded is None or not (found := _nearest(rare, frequent)):
        return {}
    established = frequent[~frequent.index.isin(list(found))]
    vocabulary = look_alikes.vocabulary(words[~words.index.isin(list(found))])
    # Rare values have the same chance of a near neighbour as the frequent ones have.
    by_chance = look_alikes.chance_of_a_neighbour(established) * len(rare)
    are_alike = 2 * by_chance > sum(apart == 1 for _, apart in found.values())
    counts, dominant = words.to_dict(), _DOMINANT * words.sum()
    found = {
        word: (usual, apart)
        for word, (usual, apart) in found.items()
        if usual not in found
        and (not are_alike or counts[usual] >= max(dominant, _FAR_COMMONER * counts[word]))
        and is_slip(word, usual, 1 / 3)
        and not look_alikes.is_another_word(word, usual, vocabulary)
        and (len(usual) >= _SHORT or (len(word) == len(usual) and len(established) <= _FEW_VALUES))
    }
    is_suspect = np.append(coded.values.isin(list(found)), False)[coded.codes]
    explained = coded.codes[is_suspect & ~search.unexplained(is_suspect, [key])]
    for word in coded.values[np.unique(explained)]:
        del found[word]
    for word in _things_of_their_own(search, key, {word: usual for word, (usual, _) in found.items()}):
        del found[word]
    return found


@cell_detector("Spellings", Stage.CONSISTENCY)
def near_spellings(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if not len(words := search.words(key)):
        return
    frequent = words[words >= _FREQUENT]
    if not len(frequent) or frequent.sum() < words.sum() / 2:
        return
    rare = words[words <= words.iloc[0] / _TIMES_AS_OFTEN]
    is_short = np.average(frequent.index.str.len(), weights=frequent) < _LONG
    sample = "".join(frequent.index[:_COMPARED])
    is_numeric = 2 * len(digits(sample)) > len(sample)
    if not len(rare) or is_numeric or (is_short and look_alikes.are_crowded_codes(frequent[:_COMPARED])):
        return
    found = _suspects(search, key, rare, frequent)
    # Where most rare values are like no frequent one, the set is open, and a near one may be real too.
    unmatched = int(np.sum((words < _FREQUENT) & ~words.index.isin(list(found))))
    is_closed = len(found) >= _CLOSED * (len(found) + unmatched)
    near = {
        w: usual
        for w, (usual, apart) in found.items()
        if is_closed or (len(usual) >= _LONG and apart == 1 and words[usual] >= 10 * words[w])
    }
    # In an open set, it takes several to show that the typing was careless, or else a slip in a long word.
    is_sloppy = is_closed or len(near) >= _SCATTERED
    sure = {
        w: usual
        for w, usual in near.items()
        if not look_alikes.is_a_place(w)
        and (look_alikes.is_mistyped(w, usual) or (is_sloppy and not _stands_alone(w, near, words)))
    }
    sure = _with_the_same_slip(sure, rare) | sure
    # Of the rest, most are real. Those that are further off, or short, are not even worth a question.
    unsure = {
        w: usual
        for w, (usual, apart) in found.items()
        if w not in sure
        and not digits(usual)
        and (apart <= 2 if is_closed else apart == 1 and max(map(len, usual.split())) >= _LONG)
    }
    recurring = {w: sure.pop(w) for w in sorted(_may_be_real(sure, words))}
    reason = "Each is rare, and a few letters from one value that is far more frequent."
    if sure:
        # One near spelling may be a word, as "Laurel" is beside "Lauren". Several in a closed set are slips.
        confidence = (
            chances.SCATTERED_SLIPS if is_closed and len(sure) >= _SCATTERED else chances.NEAR_SPELLING
        )
        yield search.defect(key, _CLAIM, "map", reason, confidence, mapping=sure)
    if recurring:
        question = f"These spellings of {key} recur. Are they slips, and not values of their own?"
        yield search.defect(
            key, _CLAIM, "map", reason, chances.RECURRING_SPELLING, question, mapping=recurring
        )
    if unsure:
        question = f"These rare values of {key} may well be real. Are they misspelled?"
        yield search.defect(
            key, _CLAIM, "map", reason, chances.RARE_SPELLING, question, is_guess=True, mapping=unsure
        )


@cell_detector("Spellings", Stage.UNITS)
def misspelled_units(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """In "33 patiexts" the slip is in the unit, although "33 patients" may occur nowhere."""
    words = search.words(key)
    if not any(map(_COUNTED.fullmatch, words.index[:_FEW_VALUES])):
        return
    counted = {word: found for word in words.index if (found := _COUNTED.fullmatch(word))}
    units = words[list(counted)].groupby([found[2] for found in counted.values()]).sum()
    usual = str(units.idxmax())
    if len(usual) <= _SHORT or units[usual] < _USUAL_UNIT * words.sum():
        return
    slips = {
        unit
        for unit in units.index[units <= max(1, _NEGLIGIBLE * units[usual])]
        if unit.lower().removesuffix("s") != usual.lower().removesuffix("s") and is_slip(unit, usual, 1 / 4)
    }
    if mapping := {word: found[1] + usual for word, found in counted.items() if found[2] in slips}:
        reason = f"Their unit is a few letters from {usual}, which nearly all the others have."
        confidence = chances.SCATTERED_SLIPS if len(slips) >= _SCATTERED else chances.FEW_SLIPS
        yield search.defect(key, _CLAIM, "map", reason, confidence, mapping=mapping)
