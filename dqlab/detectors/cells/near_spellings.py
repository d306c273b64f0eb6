"""Rare values that are a slip away from a frequent one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.edit_distance import digits, distances, is_slip
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch
from dqlab.table.labels import ColumnKey

_CLAIM = Claim("near_spellings", "has {cells} with a near spelling of a frequent value")
# A value is frequent from this count, and this many times as frequent as a slip for it.
_FREQUENT, _TIMES_AS_OFTEN = 4, 4
# Each rare value is compared with the commonest, and with as many that start or end like it.
_COMPARED, _AFFIX, _BLOCK = 200, 3, 4096
# Codes are crowded if this share has a peer one edit away. A set is closed if this share of the rare
# values is near a frequent one. Short words are compared only in a set of a few values.
_CROWDED, _CLOSED, _FEW_VALUES = 0.1, 0.3, 6
# Lengths. The shorter a word, the likelier it is that one edit gives another word.
_SHORT, _LONG = 5, 8
# This many different slips show sloppy typing. Then one this rare beside its word may recur by chance.
_SCATTERED, _NEGLIGIBLE = 3, 0.02
_USUAL_UNIT = 0.8
_COUNTED = re.compile(r"([\d.,]+ )([^\W\d_]{5,})")
_TOKEN = re.compile(r"[^\W\d_]+")


def _nearest(rare: pd.Series, frequent: pd.Series) -> dict[str, tuple[str, int]]:
    """For each rare word: the one nearest frequent word within a quarter of its length, and how far."""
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
            apart = distances(words[start : start + _BLOCK], others[:_COMPARED])
            for row, at in zip(*np.nonzero((apart <= allowed) & (apart > 0)), strict=True):
                near[words[start + row]][others[at]] = int(apart[row, at])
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


def _is_crowded(frequent: pd.Series) -> bool:
    """Among codes such as LAX and LAS, a value that is one letter from another is just another code."""
    words, counts = list(frequent.index[:_COMPARED]), frequent.to_numpy()[:_COMPARED]
    numbered = pd.factorize(np.array([digits(word) for word in words]))[0]
    is_peer = (
        (numbered[:, None] == numbered)
        & (counts[:, None] < _TIMES_AS_OFTEN * counts)
        & (counts < _TIMES_AS_OFTEN * counts[:, None])
    )
    return bool(np.average(((distances(words, words) == 1) & is_peer).any(axis=1), weights=counts) > _CROWDED)


def _is_another_word(word: str, usual: str, vocabulary: Counter[str]) -> bool:
    """As "North" is for "South", "B" for "A", and "active" for "inactive"."""
    own, theirs = _TOKEN.findall(word.lower()), _TOKEN.findall(usual.lower())
    new = [token for token in own if token not in theirs]
    if len(own) == len(theirs) and new and all(vocabulary[token] or len(token) == 1 for token in new):
        return True
    shorter, longer = sorted([word, usual], key=len)
    return len(longer) - len(shorter) >= 2 and (longer.endswith(shorter) or longer.startswith(shorter))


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


@cell_detector("Spellings", Stage.CONSISTENCY)
def near_spellings(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    words, coded = search.words(key), search.coded(key)
    frequent = words[words >= _FREQUENT]
    if coded is None or not len(frequent) or frequent.sum() < words.sum() / 2:
        return
    rare = words[words <= words.iloc[0] / _TIMES_AS_OFTEN]
    is_short = np.average(frequent.index.str.len(), weights=frequent) < _LONG
    sample = "".join(frequent.index[:_COMPARED])
    is_numeric = 2 * len(digits(sample)) > len(sample)
    if not len(rare) or is_numeric or (is_short and _is_crowded(frequent)):
        return
    found = _nearest(rare, frequent)
    established = frequent[~frequent.index.isin(list(found))]
    vocabulary = Counter(token for word in established.index for token in _TOKEN.findall(word.lower()))
    found = {
        word: (usual, apart)
        for word, (usual, apart) in found.items()
        if usual not in found
        and is_slip(word, usual, 1 / 3)
        and not _is_another_word(word, usual, vocabulary)
        and (len(usual) >= _SHORT or (len(word) == len(usual) and len(established) <= _FEW_VALUES))
    }
    is_suspect = np.append(coded.values.isin(list(found)), False)[coded.codes]
    explained = coded.codes[is_suspect & ~search.unexplained(is_suspect, [key])]
    for word in coded.values[np.unique(explained)]:
        del found[word]
    for word in _things_of_their_own(search, key, {word: usual for word, (usual, _) in found.items()}):
        del found[word]
    # Where most rare values are like no frequent one, the set is open, and a near one may be real too.
    unmatched = int(np.sum((words < _FREQUENT) & ~words.index.isin(list(found))))
    is_closed = len(found) >= _CLOSED * (len(found) + unmatched)
    sure = {
        w: usual
        for w, (usual, apart) in found.items()
        if is_closed or (len(usual) >= _LONG and apart == 1 and words[usual] >= 10 * words[w])
    }
    unsure = {w: usual for w, (usual, _) in found.items() if w not in sure and not digits(usual)}
    recurring = {w: sure.pop(w) for w in sorted(_may_be_real(sure, words))}
    reason = "Each is rare, and a few letters from one value that is far more frequent."
    if sure:
        # One near spelling may be a word, as Slovenia is beside Slovakia. Several in a closed set are slips.
        confidence = 0.9 if is_closed and len(sure) >= _SCATTERED else 0.8
        yield search.defect(key, _CLAIM, "map", reason, confidence, mapping=sure)
    if recurring:
        question = f"These spellings of {key} recur. Are they slips, and not values of their own?"
        yield search.defect(key, _CLAIM, "map", reason, 0.6, question, mapping=recurring)
    if unsure:
        question = f"{key} has many rare values. Are these ones misspelled, and not real?"
        yield search.defect(key, _CLAIM, "map", reason, 0.5, question, is_guess=True, mapping=unsure)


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
        confidence = 0.9 if len(slips) >= _SCATTERED else 0.7
        yield search.defect(key, _CLAIM, "map", reason, confidence, mapping=mapping)
