"""The words and buttons around the proposals."""

from html import escape

from dqlab.common import display, errors
from dqlab.views import controls, markup
from dqlab.views.gate import lacks_rows, none_yet
from dqlab.views.jobs import Worker
from dqlab.views.repair.desk import CONFIDENCES, RepairViewModel

_MOST_NOTES = 3


def lead(desk: RepairViewModel) -> str:
    if lacks_rows(desk.dq):
        return markup.needs_rows("Repair")
    is_idle = desk.worker.job is None
    if desk.proposed_at is None:
        if desk.asked_at is None:
            return markup.empty(none_yet(desk.dq, "rows"))
        return controls.row(controls.button("suggest", "Try again")) * is_idle
    asked = sum(bool(one.base.question) for one in desk.proposals)
    sure = len(desk.proposals) - asked
    parts = [f"{display.count(sure, 'fix')} {'is' if sure == 1 else 'are'} proposed"] * bool(sure)
    parts += [f"{display.count(asked, 'question')} {'is' if asked == 1 else 'are'} open"] * bool(asked)
    first = ", and ".join(parts) or "There is nothing to repair"
    rest = "Ticking a question answers yes. " * bool(asked) + "Your own data is never changed."
    rest = rest if parts else "The checks found no cell or row that a fix could mend."
    html = f'<p class="dq-lead"><b>{first}.</b> {rest}</p>'
    if desk.is_stale:
        html += controls.row(
            '<p class="dq-stale dq-spacer" role="status">The data or its settings have changed since.</p>',
            controls.button("suggest", "Suggest again", look="primary", enabled=is_idle),
        )
    if desk.sought and is_idle and not desk.found:
        html += markup.empty("No fix is proposed for that finding. Another fix may cover its cells.")
    more = ["dq.suggest_fixes().notes has more."] * (len(desk.notes) > _MOST_NOTES)
    notes = display.printable(" ".join([*desk.notes[:_MOST_NOTES], *more]))
    return html + markup.note(notes) * bool(notes)


def _accepting(desk: RepairViewModel) -> str:
    if not any(one.base.question for one in desk.proposals):
        return ""
    levels, count = [(level, display.percent(level)) for level in CONFIDENCES], len(desk.confident)
    return controls.row(
        controls.picker("confidence", "Questions with a confidence of at least", levels, desk.confidence),
        controls.button("accept", f"Tick {display.count(count, 'question')}", enabled=bool(count)),
    )


def toolbar(desk: RepairViewModel) -> str:
    if not desk.proposals:
        return ""
    ticked = len(desk.ticked)
    can_run = bool(ticked) and desk.worker.job is None
    return _accepting(desk) + controls.row(
        f"<span>{ticked:,} of {len(desk.proposals):,} ticked</span>",
        controls.button("all", "Tick all fixes", look="link"),
        controls.button("none", "Untick all", look="link"),
        '<span class="dq-spacer"></span>',
        controls.button("copy", "Copy as pandas", enabled=bool(ticked)),
        controls.button("download", "Download YAML", enabled=bool(ticked)),
        controls.button("preview", "Preview", enabled=can_run),
        controls.button("apply", f"Apply {display.count(ticked, 'fix')}", look="primary", enabled=can_run),
    )


def status(worker: Worker) -> str:
    if worker.job is not None:
        words = f'{escape(worker.job.title)} <span class="dq-muted">The page stays usable.</span>'
        return f'<p class="dq-notice dq-working" role="status">{words}</p>'
    if (failure := worker.failure) is None:
        return ""
    if isinstance(failure, errors.RowsUnavailable):
        return markup.empty(str(failure))
    return markup.not_done(failure)
