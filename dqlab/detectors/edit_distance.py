"""Whether one text may be a slip for another."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

_LAST_WORD, _FIRST_WORD = re.compile(r"[^\W_]*\Z"), re.compile(r"[^\W_]*")
_SIGNS = re.compile(r"[+<>=≤≥#]|-(?!\w)")


def distances(words: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """Edits of one character, or swaps of two."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    return np.asarray(process.cdist(words, others, scorer=OSA.distance, score_cutoff=60), dtype=np.int64)


def near_pairs(
    words: Sequence[str], others: Sequence[str], allowed: np.ndarray
) -> Iterator[tuple[str, str, int]]:
    """Each word with each other one that is within its `allowed` edits, and their distance."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA, Indel

    # An edit is at most a deletion and an insertion, which are quicker to count.
    for row, at in np.argwhere(process.cdist(words, others, scorer=Indel.distance) <= 2 * allowed).tolist():
        if 0 < (apart := OSA.distance(words[row], others[at])) <= allowed[at]:
            yield words[row], others[at], apart


def digits(word: str) -> str:
    return "".join(filter(str.isdigit, word))


def is_slip(word: str, usual: str, share: float) -> bool:
    """At most a `share` of the characters differ, in the words that do: "Brewing Company" proves nothing.

    Another digit or sign makes another thing, as in "Type 2" or "Rh-". A letter in a digit's place is a slip.
    """
    from rapidfuzz.distance import OSA, Postfix, Prefix

    if _SIGNS.findall(word) != _SIGNS.findall(usual) and not any(map(str.isalpha, set(word) - set(usual))):
        return False
    if digits(word) != digits(usual) and (
        len(word) != len(usual) or any(a != b and a.isdigit() for a, b in zip(word, usual, strict=True))
    ):
        return False
    start = word[: Prefix.similarity(word, usual)]
    end = word[len(word) - Postfix.similarity(word[len(start) :], usual[len(start) :]) :]
    shared = len(_LAST_WORD.sub("", start, 1)) + len(_FIRST_WORD.sub("", end, 1))
    return bool(
        OSA.distance(word, usual)
        <= max(share * (max(len(word), len(usual)) - shared), min(len(usual) - 1, 1))
    )
