"""Proposing fixes: one for each defect, and then for accepted ranges, repeated rows and gaps."""

from dqlab.detectors.detect import guess_exceptions, search_cells
from dqlab.repair.fixes import Fixes
from dqlab.repair.proposing import proposals, questions
from dqlab.repair.proposing.proposals import ProposalContext
from dqlab.state.state import State
from dqlab.validation.accepted.rulebook import book_of


def suggest_fixes(state: State) -> Fixes:
    search = state.remembered(search_cells)
    context, series = ProposalContext(search), None
    defects, unchecked = state.remembered(guess_exceptions)
    for defect in defects:
        with context.guard("Fixes", defect.key):
            context.mend(defect)
    if state.schema.rows:
        with context.guard("Series"):
            series = search.series
        with context.guard("Accepted ranges"):
            proposals.outside_the_rules(context, book_of(state).accepted)
        with context.guard("Duplicates"):
            proposals.duplicates(context, series)
        with context.guard("Gaps"):
            proposals.fillings(context, series)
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
