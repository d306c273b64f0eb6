"""The controls above the results: the column, the options, and how the work is going."""

from html import escape

from dqlab.common import display, errors
from dqlab.views import controls, markup
from dqlab.views.impute.bench import ImputeViewModel
from dqlab.views.jobs import Worker

_BUDGETS = (2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0)


def columns(bench: ImputeViewModel) -> str:
    places = {key: at for at, key in enumerate(bench.keys)}
    choices = [
        (places[key], column.name + f" ({column.missing:,} missing)" * bool(column.missing))
        for key, column in bench.columns.items()
    ]
    chosen = None if bench.column is None else places[bench.column]
    return _resting(bench, controls.picker("column", "Column", choices, chosen))


def options(bench: ImputeViewModel) -> str:
    absent = bench.gaps.absent if bench.gaps else 0
    budgets = [(budget, f"{budget:g} s") for budget in _BUDGETS]
    title = "Compare imputers" if bench.trial is None else "Compare again"
    is_due = bench.trial is None or bool(outdated(bench))
    return _resting(
        bench,
        controls.tick_box("online", "Use earlier rows only", bench.online),
        controls.tick_box("add_rows", f"Add {display.count(absent, 'absent row')}", bench.add_rows)
        if absent
        else "<span></span>",
        controls.picker("budget", "Time budget", budgets, bench.budget),
        '<span class="dq-spacer"></span>',
        controls.button("compare", title, look="primary" * is_due, enabled=bench.has_work),
    )


def _resting(bench: ImputeViewModel, *parts: str) -> str:
    """Controls that wait while a job runs, as it is of the column and the options that they show."""
    return f"<fieldset{' disabled' * (bench.worker.job is not None)}>{controls.row(*parts)}</fieldset>"


def outdated(bench: ImputeViewModel) -> str:
    if bench.trial is not None and bench.trial.revision != bench.revision:
        return "The data or its settings have changed since this comparison."
    if bench.trial is not None and bench.trial.terms != bench.terms:
        return "This comparison was made with other options, and filling keeps to those."
    return ""


def invitation(bench: ImputeViewModel) -> str:
    if bench.has_work:
        return markup.empty(
            "A comparison hides known values in holes like these gaps, and ranks the imputers by how well "
            "they restore them. The page stays usable meanwhile."
        )
    if bench.gaps is not None and bench.gaps.absent:
        return markup.empty("There is nothing to fill in this column, unless the absent rows are added.")
    return markup.empty("There is nothing to fill in this column.")


def status(worker: Worker) -> str:
    if (job := worker.job) is not None:
        is_stopping = job.cancel.is_set()
        words = "stopping…" if is_stopping else job.words
        row = controls.row(
            f'<progress aria-label="Progress" value="{job.share:.3f}"></progress>',
            f'<span class="dq-spacer" role="status">{escape(job.title)}{":" * bool(words)} '
            f'<span class="dq-muted">{escape(words)}</span></span>',
            controls.button("cancel", "Cancel", enabled=not is_stopping),
        )
        return f'<div class="dq-notice dq-progress">{row}</div>'
    if isinstance(worker.failure, errors.Stopped):
        return markup.empty(str(worker.failure))
    return "" if worker.failure is None else markup.not_done(worker.failure)
