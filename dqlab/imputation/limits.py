"""How long a gap may be to be filled at all."""

import datetime as dt
import math

import numpy as np

from dqlab.common import arguments, errors
from dqlab.imputation.masking import longest_hole
from dqlab.imputation.task import Task
from dqlab.summaries.windows import Width
from dqlab.table import times

GapLimit = float | Width  # a number of values, or a duration
_BEYOND_VERIFIED, _ALWAYS_FILLED, _USUAL_STEPS = 3, 10, 0.99
_HALF_A_YEAR = 183 * times.DAY


def checked_limit(max_gap: object) -> GapLimit | None:
    if isinstance(max_gap, str | dt.timedelta | np.timedelta64) or hasattr(max_gap, "freqstr"):
        return Width.parse(max_gap, "max_gap")
    if max_gap is None or (arguments.is_number(max_gap) and max_gap >= 1):
        return arguments.optional_number(max_gap, "max_gap")
    raise arguments.refusal(max_gap, "max_gap", "a number of values, 1 or more, or a duration such as '6h'")


def default_limits(task: Task) -> tuple[GapLimit, ...]:
    """A number of values. Where stamps are irregular, rows say nothing of an outage, so also a duration."""
    verified = max(longest_hole(task), _ALWAYS_FILLED)
    values = _BEYOND_VERIFIED * longest_hole(task)
    # Beyond what is verified, shorter holes do not vouch for the weather and events of whole seasons.
    values = max(min(values, _HALF_A_YEAR // task.step) if task.step else values, verified)
    span = task.longest_series
    steps = np.diff(task.times[span][task.known[span]]) * task.step
    if task.is_regular or not steps.any():
        return (values,)
    # The outage itself must not count towards the usual step.
    steps = np.minimum(steps, np.quantile(steps[steps > 0], _USUAL_STEPS, method="lower"))
    micros = min(values * steps.mean(), max(_HALF_A_YEAR, verified * steps.mean()))
    unit = next((unit for unit in (times.DAY, times.HOUR, 60 * 10**6, 10**6) if unit <= micros), 1000)
    return values, Width(math.ceil(micros / unit) * unit)


def gap_lengths(task: Task, *, so_far: bool = False) -> np.ndarray:
    """For each unknown row, the rows in its gap. An online fill knows only those `so_far`."""
    rows = np.arange(len(task))
    first = np.where(task.previous < 0, task.bounds[task.group], task.previous + 1)
    return (
        rows + 1 if so_far else np.where(task.following < 0, task.bounds[task.group + 1], task.following)
    ) - first


def too_long(task: Task, limit: GapLimit, *, online: bool) -> np.ndarray:
    """The wanted rows whose gap is beyond a number of rows, or a duration."""
    if not isinstance(limit, Width):
        return task.wanted & (gap_lengths(task, so_far=online) > limit)
    if not task.step:
        raise errors.BadValue(
            "max_gap as a duration needs a time column. Give a number of values, or set time=."
        )
    start = np.where(task.previous < 0, task.times[task.bounds[task.group]] - 1, task.times[task.previous])
    end = np.where(
        task.following < 0, task.times[task.bounds[task.group + 1] - 1] + 1, task.times[task.following]
    )
    longest = (limit.micros or limit.months * 31 * 86_400 * 10**6) / task.step
    return task.wanted & ((task.times if online else end - 1) - start > longest + 0.05)
