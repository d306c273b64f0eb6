"""The button that fills, and the new frame with the code that made it."""

from html import escape

import pandas as pd

from dqlab.common import display
from dqlab.views import applied, controls, markup
from dqlab.views.gate import gate_of
from dqlab.views.impute import leaderboard
from dqlab.views.impute.bench import ImputeViewModel

_WAY = "dq.explore().imputation.data"


def offer(bench: ImputeViewModel) -> str:
    if (trial := bench.trial) is None or trial.picked is None:
        return ""
    title = f"Fill {bench.columns[trial.column].name} with this method"
    aside = "the best" if trial.picked == trial.comparison.best else "your pick"
    button = controls.button("fill", title, look="primary", enabled=bench.worker.job is None)
    return controls.row(markup.heading(trial.picked, aside), button) + leaderboard.details(trial)


def result(bench: ImputeViewModel) -> str:
    if (filled := bench.filled) is None:
        return ""
    made, quality = filled.result, filled.result.quality
    added = int(made.added.sum())
    first = f"Filled {display.count(int(quality['filled'].sum()), 'value')}"
    first += f" and added {display.count(added, 'row')}" * bool(added) + " in a new frame."
    where = f'It is <code class="dq-code">{_WAY}</code>. Your own data is unchanged.'
    if applied.LATEST.get(bench.dq) is not made:
        where = "Another explorer has filled this data since. The code below makes this frame again."
    if gate_of(bench.dq):
        where = "It is for this visit only. The code below fills your own data."
    lines = [
        _line(name, figures) for name, (_, figures) in zip(filled.names, quality.iterrows(), strict=True)
    ]
    notes = list(made.notes)
    if filled.left_out:
        notes.insert(0, f"Left out, as the options or columns differ: {display.listing(filled.left_out)}.")
    stale = "The data or its settings have changed since this frame was made."
    buttons = controls.row(
        '<span class="dq-spacer dq-muted">The code that made it, where <code>dq</code> is your '
        "<code>df.dq</code> or <code>DataQuality</code>:</span>",
        '<span role="status"><span class="dq-copied">Copied.</span>'
        '<span class="dq-not-copied">The browser refused the clipboard. Copy it from here.</span></span>',
        controls.button("copy", "Copy the code"),
        controls.button("discard", "Discard", enabled=bench.worker.job is None),
    )
    return (
        f'<div class="dq-notice dq-filled"><p class="dq-lead"><b>{first}</b> {where}</p>'
        + f'<p class="dq-stale" role="status">{stale}</p>' * (filled.revision != bench.revision)
        + f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"
        + markup.note(display.printable(" ".join(notes))) * bool(notes)
        + f'{buttons}<pre class="dq-code">{escape(made.code)}</pre></div>'
    )


def _line(name: str, figures: pd.Series) -> str:
    if pd.isna(figures["method"]):
        return f"{name}: not filled."
    words = f"{name}: {figures['filled']:,} filled by {figures['method']}"
    if figures["rounds"]:
        measure = "RMSE" if pd.isna(figures["accuracy"]) else "accuracy"
        words += f", with a verified {measure} of {leaderboard.error(figures)}"
    return words + f"; {figures['missing']:,} still missing" * bool(figures["missing"]) + "."
