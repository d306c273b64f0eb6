"""Rules learned from the history of a DataQuality."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dqlab.common import arguments, display, errors, parallel, progress
from dqlab.common.types import TableLike
from dqlab.detectors.guard import Failure, Guard
from dqlab.engines.sql.cache import table_behind
from dqlab.metrics.scoped import by_cell_or_failure
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.text import TEXT
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey, find_column
from dqlab.table.meanings import Meaning
from dqlab.validation.accepted.rulebook import book_of
from dqlab.validation.data.context import ValidationContext, contexts_of
from dqlab.validation.executor import in_memory
from dqlab.validation.executor.history import context_of
from dqlab.validation.rule import Rule, make
from dqlab.validation.suggesting import (
    bands,
    databases,
    keys,
    numbers,
    relations,
    table,
    text,
    tolerance,
    training,
    volume,
)
from dqlab.validation.suggesting.backtest import Backtest
from dqlab.validation.suggesting.selection import offered, pruned, within_budget
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory, study_of
from dqlab.validation.suite import Suite

# With fewer, the threads mostly wait for the interpreter's lock.
_ROWS_FOR_THREADS = 100_000
# What is being learned, and the candidates for it.
_Step = tuple[str, Iterator[RuleCandidate]]


def suggest(
    state: State, false_alarms: float, target: Hashable | None, tables: Mapping[str, TableLike] | None
) -> Suite:
    false_alarms = arguments.share(false_alarms, "false_alarms", zero=False, one=False)
    if not state.schema.rows or not state.schema.keys:
        return _noted([], ["There are no rows to learn from."])
    label = None if target is None else find_column(target, state.schema.keys)
    with np.errstate(all="ignore"):
        others = {name: own.with_own_keys() for name, own in contexts_of(tables).items()}
        searched = {
            name: own
            for name, own in others.items()
            if own.source is not None and databases.is_other(state, own)
        }
        study = study_of(state, replace(context_of(state), tables=searched), false_alarms, label)
        if not study.usable.any():
            return _noted(
                [], ["No window has both rows and a weight above 0, so there is nothing to learn from."]
            )
        book = book_of(state)
        with progress.stage(0, 0.7, "looking for rules"):
            chosen = pruned(study, [c for c in _candidates(study, others) if not book.has_rejected(c.rule)])
        in_memory.share_scans([candidate.rule for candidate in chosen], study.context)
        trials = []
        with progress.stage(0.7, 1, "trying them on the history"):
            for candidate in progress.steps(chosen):
                # A rule's name takes long to spell out, and only a failure needs it.
                if isinstance(trial := parallel.attempt(partial(Backtest, study, candidate)), Exception):
                    study.guard.failures.append(Failure(candidate.rule.name, None, trial))
                else:
                    trials.append(trial)
        verdict = [within_budget(study, trials)] if trials else []
    size = f"{study.counted(study.usable.sum())} of about {display.count(study.per['rows'], 'row')}"
    source = f"Learned from {size}" + (f" ({study.per['window']} each)." if study.grid.by_time else ".")
    study.notes += map(_not_learned, study.guard.failures)
    notes = [source, *verdict, *_unused_clocks(study, chosen), *dict.fromkeys(study.notes)]
    return _noted(offered(trials), notes)


def _unused_clocks(study: TrainingHistory, chosen: list[RuleCandidate]) -> list[str]:
    """No time column is chosen from among several, or from text, and the rules are the worse for it."""
    if study.grid.by_time or study.state.options.time != AUTO:
        return []
    clocks: list[Hashable] = [
        key for key, kind in study.state.schema.kinds.items() if kind == kinds.TIMESTAMP
    ]
    clocks += [c.rule.columns[0] for c in chosen if c.rule.parameters.get("type") == kinds.TIMESTAMP]
    listed = display.listing(list(map(str, clocks)), 6)
    return (
        [f"No time column is set. To learn by time, name one; these hold times: {listed}."] if clocks else []
    )


def _noted(rules: list[Rule], notes: list[str]) -> Suite:
    suite = Suite(rules)
    suite._remarks = tuple(notes)
    return suite


def _not_learned(failure: Failure) -> str:
    if isinstance(failure.cause, errors.RowsUnavailable):
        return "Some rules could not be looked for, as the rows or the value counts were not kept."
    return f"Not learned for {failure.subject}: {errors.reason(failure.cause)}"


def _of_column(study: TrainingHistory, key: ColumnKey, meaning: Meaning) -> Iterator[RuleCandidate]:
    yield from tolerance.missing_values(study, key)
    if study.holds_labels(key):
        yield from text.suggestions(study, key)
    elif study.holds_numbers(key):
        yield from numbers.suggestions(study, key, meaning)
    elif study.stored_kind(key) == kinds.TIMESTAMP:
        yield from bands.variety(study, key) if study.are_batches else ()
    else:
        yield from text.majority_type(study, key)
    # The learned rule comes first, and stands in for one of the same kind: it leaves room for new values.
    for found in study.findings(key):
        if found.expectation and not found.valid_range:
            reason = "All values but those of a finding keep it."
            yield RuleCandidate(make(*found.expectation), reason, found.message, worth=5, finds_dirt=True)


def _candidates(study: TrainingHistory, others: Mapping[str, ValidationContext]) -> list[RuleCandidate]:
    state, target = study.state, study.target
    # Asked for together, the summaries are made side by side.
    state.store.summaries(SummaryRequest(COLUMN, (key,)) for key in study.keys)
    state.store.summaries(
        SummaryRequest(TEXT, (key,)) for key in study.keys if study.stored_kind(key) == kinds.TEXT
    )
    if len(study.grid) > 1:
        by_cell_or_failure(state.store, state.layout, [(key,) for key in study.keys])
    known: dict[ColumnKey, Meaning] = {}
    with progress.stage(0, 0.4):
        for key in progress.steps(study.keys):
            with study.guard(str(key)):
                known[key] = study.meaning(key)
            # A user's detector runs on the caller's thread. A failure is told by the column's own step.
            parallel.attempt(partial(study.findings, key))
    # These are generators, so each does its work, and may fail, only once it is read.
    steps = [
        ("the schema", table.schema(study)),
        ("the row count", volume.suggestions(study)),
        *([("the target", training.suggestions(study, target, known))] if target else []),
        *((str(key), _of_column(study, key, meaning)) for key, meaning in known.items()),
        ("groups", table.groups(study, list(filter(study.holds_labels, known)))),
        ("the time column", table.clock(study)),
    ]
    searches = [relations.orders, relations.correlations] if study.are_batches else [relations.orders]
    if databases.large_table(state):
        study.notes.append(
            "Keys, dependencies and formulas were sought in a sample and tried on all rows. "
            "Leakage and the order of the rows were not looked for."
        )
    elif study.context.source is None:
        study.notes.append("The rows were let go, so keys, dependencies and leakage were not looked for.")
    else:
        searches += [relations.arithmetic, keys.keys, keys.order, keys.dependencies, keys.foreign_keys]
    steps += [(search.__name__.replace("_", " "), search(study, known)) for search in searches]
    with progress.stage(0.4, 1):
        found = _gathered(study, steps)
    with study.guard("keys in the database"):  # On this thread, which has the connection.
        tried = list(databases.suggestions(study, known, others))
        subjects = {candidate.rule.id for candidate in tried}
        found = [*(candidate for candidate in found if candidate.rule.id not in subjects), *tried]
    return found


def _gathered(study: TrainingHistory, steps: list[_Step]) -> list[RuleCandidate]:
    """The candidates and the failures are in the order of the steps, whichever ends first."""

    def run(step: _Step) -> tuple[list[RuleCandidate], list[Failure]]:
        found: list[RuleCandidate] = []
        with (guard := Guard())(step[0]):  # What a step has given before it fails stands.
            found.extend(step[1])
        return found, guard.failures

    # A database answers only the thread that holds its snapshot, and another would wait for ever.
    is_shared = study.state.schema.rows >= _ROWS_FOR_THREADS and table_behind(study.state.store) is None
    threads = parallel.thread_count() if is_shared else 1
    done = dict(
        one for _, one in zip(progress.steps(steps), parallel.each(run, steps, threads=threads), strict=True)
    )
    study.guard.failures += [failure for at in sorted(done) for failure in done[at][1]]
    return [candidate for at in sorted(done) for candidate in done[at][0]]
