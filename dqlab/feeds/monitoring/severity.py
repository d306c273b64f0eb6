"""How bad an outlier is."""

import numpy as np

from dqlab.common import errors

SEVERITIES = ("critical", "major", "warning", "status")
CRITICAL, MAJOR, WARNING, STATUS = range(4)
# An outlier's score is beyond 1, which is the edge of the band.
_LEAST_SCORES = (4.0, 2.0, 1.25)
_NEXT_TO_NOTHING, _UNDER_HALF = 0.1, 0.5


def rank_of(severity: object) -> int:
    if not isinstance(severity, str) or severity not in SEVERITIES:
        raise errors.unknown("severity", severity, SEVERITIES)
    return SEVERITIES.index(severity)


def ranks(scores: np.ndarray, received: np.ndarray) -> np.ndarray:
    """`received` is the share of the expected events, or NaN. Lost data is grave whatever its score."""
    found = sum((np.abs(scores) < least).astype(np.int8) for least in _LEAST_SCORES)
    by_loss = np.select([received <= _NEXT_TO_NOTHING, received <= _UNDER_HALF], [CRITICAL, MAJOR], STATUS)
    return np.asarray(np.minimum(found, by_loss), np.int8)
