"""Proposing fixes: one for each defect, and then for accepted ranges, repeated rows and gaps."""

from dqlab.common import progress
from dqlab.detectors.detect import guess_exceptions, search_cells
from dqlab.repair.fixes import Fixes
from dqlab.repair.proposing import gaps, proposals, questions
from dqlab.repair.proposing.proposals import ProposalContext
from dqlab.state.state import State
from dqlab.validation.accepted.rulebook import book_of


def suggest_fixes(state: State) -> Fixes:
    with progress.stage(0, 0.6, "checking the cells"):
        search = state.remembered(search_cells)
    context, series = ProposalContext(search), None
    with progress.stage(0.6, 0.7, "looking for exceptions"):
        defects, unchecked = state.remembered(guess_exceptions)
    with progress.stage(0.7, 0.8, "trying each fix"):
        for defect in progress.steps(defects):
            with context.guard("Fixes", defect.key):
                context.mend(defect)
    if state.schema.rows:
        with context.guard("Series"):
            series = search.series
        with context.guard("Accepted ranges"):
            proposals.outside_the_rules(context, book_of(state).accepted)
        with progress.stage(0.8, 0.85, "looking for duplicates"), context.guard("Duplicates"):
            proposals.duplicates(context, series)
        with progress.stage(0.85, 1, "looking for gaps"), context.guard("Gaps"):
            gaps.fillings(context, series)
    fixes = Fixes(questions.offered(context))
    notes = [
        *state.schema.problems.values(),
        *search.guard.notes(),
        *unchecked,
        *context.guard.notes(),
        *context.notes,
    ]
    fixes._remarks = tuple(dict.fromkeys(notes))
    return fixes
