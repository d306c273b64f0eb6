"""Codes that were made up to fill a required field, such as 00000 or one address for hundreds of people."""

from collections.abc import Iterator

import numpy as np

from dqlab.detectors.defect import Claim
from dqlab.detectors.text.values import Damage, DistinctValues
from dqlab.table.meanings import CODE, FORMAT, KEY

_CLAIM = Claim("default_value", "has what seems to be a made-up value in {cells}")
# Five or more of one digit, or the digits in order, with any punctuation.
_MADE_UP = "|".join(
    [*(rf"\W*(?:{digit}\W*){{5,}}" for digit in range(10)), r"\W*0?1\W*2\W*3\W*4\W*5[-6-90 ]*"]
)
_FEWEST_VALUES, _SHORTEST = 30, 5
# A real code may look made up, as 22222 does. So it takes these rows, and more than nearly any other has.
_FEWEST_ROWS, _NEARLY_ANY = 3, 0.99
# Any value is suspect with so many times the rows of the next, where this share of the others occur once.
_TIMES_THE_NEXT, _ONCE = 10, 0.95


def fillers(values: DistinctValues) -> Iterator[Damage]:
    if len(values) < _FEWEST_VALUES or values.counts.max() < _FEWEST_ROWS:
        return
    is_code = values.meaning.name in (KEY, CODE, FORMAT) or values.is_named_as_code
    if not is_code or np.median(values.lengths) < _SHORTEST:
        return
    ranked = np.sort(values.counts)
    is_filler = values.counts >= max(_FEWEST_ROWS, 2 * ranked[int(_NEARLY_ANY * (len(ranked) - 2))])
    if is_filler.any():
        is_default = ranked[-1] >= _TIMES_THE_NEXT * ranked[-2] and np.mean(ranked[:-1] == 1) >= _ONCE
        is_filler &= values.matching(_MADE_UP) | (is_default & (values.counts == ranked[-1]))
    if is_filler.any():
        yield Damage(_CLAIM, dict.fromkeys(values.stored.filter(is_filler).to_pylist()), say_nothing=True)
