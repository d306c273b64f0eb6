"""Where the data really starts and ends, whatever a few wrong stamps say."""

import numpy as np
import pandas as pd

_STRAY_STEPS, _STRAY_SHARE = 20, 0.02
_FEWEST_TO_TRUST = 3


def core_of(moments: np.ndarray, rows: np.ndarray, step: float) -> slice:
    """Rising times without the strays: what lies at either end, further from the rest than it spans.

    Strays are a few rows, or a minority on one or two stand-in dates.
    """
    gaps, before, total = np.diff(moments), np.cumsum(rows), rows.sum()
    wide = np.flatnonzero(gaps > _STRAY_STEPS * step)
    few = max(_STRAY_SHARE * total, 1 if total > 2 else 0)

    def are_strays(outer_rows: np.ndarray, outer_moments: np.ndarray) -> np.ndarray:
        return np.asarray(
            (outer_rows <= few) | ((outer_moments <= 2) & (outer_rows < total / 2) & (len(moments) > 6))
        )

    early = wide[are_strays(before[wide], wide + 1)]
    late = wide[are_strays(total - before[wide], len(moments) - wide - 1)]
    if len(early) or len(late):
        span = moments[late[0] if len(late) else -1] - moments[early[-1] + 1 if len(early) else 0]
        early, late = early[gaps[early] > span], late[gaps[late] > span]
    return slice(int(early[-1]) + 1 if len(early) else 0, int(late[0]) + 1 if len(late) else len(moments))


def newest_of(windows: np.ndarray, rows: np.ndarray, step: float) -> int:
    """The window that ages and retention count back from. A mistyped stamp must not make all the rest old.

    So future windows do not count, nor those after a gap, until they are several or have many rows.
    """
    is_past = windows <= (pd.Timestamp.now("UTC") + pd.Timedelta(days=1)).value // 1000
    if is_past.any():
        windows, rows = windows[is_past], rows[is_past]
    core = core_of(windows, rows, step)
    windows, rows, stop = windows[core], rows[core], core.stop - core.start
    gaps, fair = np.diff(windows), max(float(np.median(rows)) / 2, _FEWEST_TO_TRUST)
    for start in reversed(
        np.flatnonzero(gaps > 3.5 * (np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else step)) + 1
    ):
        if len(windows) - start >= _FEWEST_TO_TRUST or rows[start:stop].sum() >= fair:
            break
        stop = start
    return int(windows[stop - 1])
