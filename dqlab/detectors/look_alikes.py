"""Evidence that a value which is near a frequent one is a real word or name, and no slip for it."""

import functools
import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from dqlab.detectors.edit_distance import digits, distances

_TOKEN = re.compile(r"[^\W\d_]+")
# Peers are within this factor of each other's count, so that neither is a slip for the other.
_PEERS = 4
# Codes are crowded if this share of the rows has a peer one edit away.
_CROWDED = 0.1
# Among few frequent values, one pair that is alike says little of the rest. Of many, the commonest tell.
_FEWEST_NAMES, _MOST_NAMES = 30, 1000
# A word of other values is a real one, unless it is this much rarer than the word that it is like.
_RARER = 5
# One edit of a word of this length seldom gives another word.
_LONG = 7


def _has_a_peer(frequent: pd.Series) -> np.ndarray:
    words, counts = list(frequent.index), frequent.to_numpy()
    numbered = pd.factorize(np.array([digits(word) for word in words]))[0]
    is_peer = (counts[:, None] < _PEERS * counts) & (counts < _PEERS * counts[:, None])
    return np.asarray(
        ((distances(words, words) == 1) & is_peer & (numbered[:, None] == numbered)).any(axis=1)
    )


def are_crowded_codes(frequent: pd.Series) -> bool:
    """Among codes such as LAX and LAS, a value that is one letter from another is just another code."""
    return bool(np.average(_has_a_peer(frequent), weights=frequent) > _CROWDED)


def chance_of_a_neighbour(frequent: pd.Series) -> float:
    """That a real value is one edit from a frequent one, as Clifton is from Clinton."""
    if len(frequent) < _FEWEST_NAMES:
        return 0
    commonest = frequent.iloc[:_MOST_NAMES]
    return min(float(_has_a_peer(commonest).mean()) * len(frequent) / len(commonest), 1)


def vocabulary(words: pd.Series) -> Counter[str]:
    """In how many rows each word of these values stands."""
    found: Counter[str] = Counter()
    for word, count in zip(words.index, words.tolist(), strict=True):
        for token in _TOKEN.findall(word.lower()):
            found[token] += count
    return found


def is_another_word(word: str, usual: str, known: Counter[str]) -> bool:
    """As "North" is for "South", "B" for "A", and "active" for "inactive". An accent is no slip either."""
    if not word.isascii() and unicodedata.normalize("NFD", word).encode("ascii", "ignore").decode() == usual:
        return True
    own, theirs = _TOKEN.findall(word.lower()), _TOKEN.findall(usual.lower())
    new = [(token, other) for token, other in zip(own, theirs, strict=False) if token not in theirs]
    are_known = all(_RARER * known[token] > known[other] or len(token) == 1 for token, other in new)
    if len(own) == len(theirs) and new and are_known:
        return True
    shorter, longer = sorted([word, usual], key=len)
    return len(longer) - len(shorter) >= 2 and (longer.endswith(shorter) or longer.startswith(shorter))


def is_mistyped(word: str, usual: str) -> bool:
    """A letter was lost, doubled or swapped inside a long word. Other edits often give another word."""
    own, theirs = word.split(), usual.split()
    pairs = [(a, b) for a, b in zip(own, theirs, strict=True) if a != b] if len(own) == len(theirs) else []
    if len(pairs) != 1:
        return False
    [(new, old)] = pairs
    if len(old) < _LONG or new[0] != old[0] or distances([new], [old])[0, 0] > 1:
        return False
    return sorted(new) == sorted(old) or (
        len(new) != len(old) and new[-1] == old[-1] and set(new) <= set(old)
    )


def is_a_place(word: str) -> bool:
    """Slovenia is no slip for Slovakia."""
    return word.lower() in _countries()


@functools.cache
def _countries() -> frozenset[str]:
    import pycountry

    return frozenset(getattr(one, "common_name", one.name).lower() for one in pycountry.countries)
