"""The top of the tab: the leading sentence, the budget, the policy and the streams."""

import math
from collections import Counter
from html import escape

from dqlab.common import display, errors
from dqlab.metrics.measurement import ERROR, NOT_EVALUATED
from dqlab.refresh.stream import Stream
from dqlab.views import controls, markup, wording
from dqlab.views.refresh.reading import CURRENT, PENDING, RECENT, STALE, RefreshViewModel

OWN_POLICY = "own"
_STEPS = [round(step * 10.0**power, 4) for power in range(-3, 1) for step in (1, 1.5, 2, 3, 5, 7)]
_POLICIES = {
    "value": ("Value", "the most error removed per second goes first"),
    "rank": ("Rank", "by rating; the lowest may never run"),
    "proportional": ("Proportional", "each runs as often as its rating says"),
    "round_robin": ("Round robin", "the longest wait goes first"),
}
_MOST_STREAMS, _MOST_SET_ASIDE = 8, 5


def _budget(seconds: float) -> str:
    return "no limit" if seconds == math.inf else wording.duration(seconds)


BUDGETS = {_budget(seconds): seconds for seconds in (*_STEPS, 10.0, math.inf)}


def lead(reading: RefreshViewModel) -> str:
    tally, total = Counter(map(reading.standing, reading.metrics)), len(reading.metrics)
    of = f"of {display.count(total, 'metric')}"
    if tally[CURRENT] == total:
        first = "The one metric is current." if total == 1 else f"All {total:,} metrics are current."
    elif tally[PENDING] == total:
        first = f"{display.count(total, 'metric')} {_is(total)} tracked, and none has run yet."
    elif fresh := tally[RECENT] and tally[RECENT] + tally[CURRENT]:
        first = f"{fresh:,} {of} {'was' if fresh == 1 else 'were'} current at the last refresh."
    else:
        first = f"{tally[CURRENT]:,} {of} {_is(tally[CURRENT])} current."
    rest = []
    stale = [one for one in reading.metrics if reading.standing(one) == STALE]
    if stalest := max(stale, key=lambda one: (one.stale_rows, one.age), default=None):
        behind = display.count(stalest.stale_rows, "row")
        rest.append(f"The stalest, {display.cell(stalest.name)}, is {behind} behind.")
    lacking = {ERROR: "gave an error", NOT_EVALUATED: "could not be evaluated"}
    others = [f"{tally[status]:,} {words}" for status, words in lacking.items() if tally[status]]
    if 0 < tally[PENDING] < total:
        others.append(f"{tally[PENDING]:,} {_is(tally[PENDING])} yet to run")
    if others:
        rest.append(f"{display.listing(others)}.")
    return f'<p class="dq-lead"><b>{first}</b> {escape(" ".join([*rest, _spending(reading)]))}</p>'


def _is(amount: int) -> str:
    return "is" if amount == 1 else "are"


def _spending(reading: RefreshViewModel) -> str:
    if not reading.laps:
        return "" if reading.is_streaming else "Press Refresh now."
    lap = reading.laps[-1]
    budget = ", with no limit" if lap.budget == math.inf else f" of its {_budget(lap.budget)} budget"
    if any(run.saved_up for run in lap.runs.values()):
        budget = f", on its {_budget(lap.budget)} budget and saved-up time"
    return f"The last refresh ran {display.count(len(lap.runs), 'metric')} in {_budget(lap.spent)}{budget}."


def settings(reading: RefreshViewModel, own_policy: object, *, is_repeating: bool, is_busy: bool) -> str:
    """`own_policy` is the user's latest function, which stays on offer."""
    budget, policy = reading.dq.budget, reading.dq.policy
    hint = "for one refresh, from the next one on" if budget else "nothing runs on a budget of 0"
    policies = dict(_POLICIES)
    if own_policy is not None:
        name = display.cell(getattr(own_policy, "__name__", type(own_policy).__name__))
        policies[OWN_POLICY] = f"Your function {name}", "by the ratings that it returns"
    chosen = policy if isinstance(policy, str) else OWN_POLICY
    picker = controls.picker("policy", "Policy", ((key, words[0]) for key, words in policies.items()), chosen)
    can_run = bool(reading.dq.columns) and not is_busy
    look = "primary" * (reading.has_work and not reading.is_streaming and not is_repeating)
    aside = "a stream does so now" if reading.is_streaming else "every second, in this tab"
    parts = [
        controls.slider("budget", "Budget", BUDGETS, budget, _budget(budget), hint),
        _explained(picker, policies[chosen][1]),
        _explained(controls.tick_box("repeat", "Keep refreshing", is_repeating), aside),
        controls.button("refresh", "Refreshing…" if is_busy else "Refresh now", look=look, enabled=can_run),
    ]
    return f'<div class="dq-settings">{"".join(parts)}</div>'


def _explained(control: str, words: str) -> str:
    return f'<div>{control}<small class="dq-muted">{words}</small></div>'


def streams(every: tuple[Stream, ...], is_locked: bool = False) -> str:
    titles = ["Stream"] if len(every) == 1 else [f"Stream {at + 1}" for at in range(len(every))]
    shown = zip(every[-_MOST_STREAMS:], titles[-_MOST_STREAMS:], strict=True)
    return "".join(_stream(stream, title, is_locked) for stream, title in shown)


def _stream(stream: Stream, title: str, is_locked: bool) -> str:
    status, key = stream.status, id(stream)
    colour = {"failed": "error", "paused": "warning", "running": "fresh"}.get(status, "info")
    parts = [
        f"<b>{title}</b>{markup.badge(status, colour)}",
        f'<span class="dq-spacer">{display.count(stream.batches, "batch")} appended</span>',
    ]
    if status in ("running", "paused") and not is_locked:
        action = "pause" if status == "running" else "resume"
        parts += [controls.button(action, action.capitalize(), key), controls.button("stop", "Stop", key)]
    html = controls.row(*parts)
    if stream.error is not None:
        html += f'<p role="alert">Its source failed. {escape(errors.reason(stream.error))}</p>'
    if latest := stream.set_aside[-_MOST_SET_ASIDE:]:
        items = "".join(f"<li>Batch {one.number:,}: {escape(one.reason)}</li>" for one in reversed(latest))
        where = '<span class="dq-muted">The stream keeps the latest in its set_aside.</span>'
        html += f"<p>{markup.badge(f'{stream.refused:,} set aside', 'warning')} {where}</p><ul>{items}</ul>"
    return f'<div class="dq-notice dq-stream" data-key="{key}">{html}</div>'
