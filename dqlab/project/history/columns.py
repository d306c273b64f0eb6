"""Whether a load has the columns of earlier loads: of the same kind, as full and on the same scale."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from dqlab.common import display
from dqlab.project.checks import USUAL_COLUMNS, USUAL_MISSING, USUAL_SCALE, ProjectCheck
from dqlab.project.history.measures import LoadHistory, LoadProfile
from dqlab.project.history.tuning import TUNING
from dqlab.project.store import CheckResult
from dqlab.table import kinds

_NAMED = 5


def results(load: LoadProfile, history: LoadHistory, keys: Collection[str]) -> Iterator[CheckResult]:
    """The numbers of `keys` have no scale."""
    if not (earlier := history.profiles):
        return
    yield _result(USUAL_COLUMNS, dict(_changed(load, history)), "They are.")
    if len(earlier) >= TUNING.fewest_loads:
        yield _result(USUAL_MISSING, dict(_emptier(load, earlier)), "They are.")
    if len(earlier) >= TUNING.fewest_for_scale:
        yield _result(USUAL_SCALE, dict(_rescaled(load, earlier, keys)), "They are.")


def _result(check: ProjectCheck, faults: dict[str, str], otherwise: str) -> CheckResult:
    more = f" And {len(faults) - _NAMED:,} more." if len(faults) > _NAMED else ""
    message = " ".join(list(faults.values())[:_NAMED]) + more
    return check.result(message or otherwise, fails=bool(faults))._replace(columns=list(faults))


def _changed(load: LoadProfile, history: LoadHistory) -> Iterator[tuple[str, str]]:
    """A column that has come and gone before, as a member of JSON records may, is not missed."""
    for name, usual in history.columns.items():
        if (own := load.columns.get(name)) is None:
            seen = [name in one.columns for one in history.profiles]
            if all(seen[seen.index(True) :]) and sum(seen) >= min(len(seen), TUNING.fewest_loads):
                yield name, f"The column {name} is missing."
        elif kinds.EMPTY not in (own.kind, usual.kind) and not any(
            one.columns[name].kind == own.kind for one in history.profiles if name in one.columns
        ):
            yield name, f"{name} is of kind {own.kind}, and was of kind {usual.kind}."


def _emptier(load: LoadProfile, earlier: Sequence[LoadProfile]) -> Iterator[tuple[str, str]]:
    for name, own in load.columns.items():
        if (share := own.missing / load.rows) < TUNING.least_missing:
            continue
        shares = [one.columns[name].missing / one.rows for one in earlier if name in one.columns]
        if len(shares) < TUNING.fewest_loads:
            continue
        most = max(shares)
        error = np.sqrt(max(most * (1 - most), 1 / load.rows) / load.rows)
        if share - most > max(TUNING.least_missing, TUNING.clear * error + np.ptp(shares)):
            was = f"at most {display.percent(most)}" if most else "none"
            yield name, f"{name} is missing in {display.percent(share)} of the rows, and was in {was}."


def _rescaled(
    load: LoadProfile, earlier: Sequence[LoadProfile], keys: Collection[str]
) -> Iterator[tuple[str, str]]:
    for name, own in load.columns.items():
        if own.size is None or name in keys:
            continue
        known = [(one.columns[name].size, one.is_approved) for one in earlier if name in one.columns]
        sizes = [(size, is_approved) for size, is_approved in known if size is not None]
        if len(sizes) < TUNING.fewest_for_scale:
            continue
        levels = _levels(*map(np.array, zip(*sizes, strict=True)))
        factor = TUNING.least_factor if len(sizes) >= TUNING.fewest_loads else TUNING.early_factor
        # A level may move as far again as it has.
        margins = [max(np.log(factor), TUNING.clear * own.error, np.ptp(one)) for one in levels]
        if all(np.abs(own.size - one).min() > margin for one, margin in zip(levels, margins, strict=True)):
            step = own.size - np.median(levels[0])
            factor, side = float(f"{np.exp(min(abs(step), 700)):.2g}"), "large" if step > 0 else "small"
            yield name, f"The values of {name} are about {factor:,g} times as {side} as usual."


def _levels(sizes: np.ndarray, is_approved: np.ndarray) -> list[np.ndarray]:
    """After an approved jump, the sizes near the latest one; and until the next load, those from before."""
    jump = np.log(TUNING.least_factor)
    if not np.any(is_approved[1:] & (np.abs(np.diff(sizes)) > jump)):
        return [sizes]
    return [sizes[np.abs(sizes - size) <= jump] for size in (sizes[-2:] if is_approved[-1] else sizes[-1:])]
