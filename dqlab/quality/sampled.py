"""The findings of a table whose rows stay in its database: single cells are checked in a sample."""

from dataclasses import replace

from dqlab.detectors import cell_findings
from dqlab.detectors.finding import Finding, Findings
from dqlab.state import sample as sampling
from dqlab.state.state import State


def findings(state: State) -> Findings:
    """What the summaries show of all rows, and what only the cells show of the sample."""
    whole, sample = cell_findings.findings(state, False), sampling.of(state)
    # A sample has gaps and rare values that the table has not, and the summaries have judged those.
    judged = [*whole.by_column(), *cell_findings.findings(sample, False).by_column()]
    known = {(one.column, one.kind) for one in judged}
    searched = cell_findings.findings(sample, True).by_column()
    where = f"a sample of {sample.schema.rows:,} of the {state.schema.rows:,} rows"

    def of_sample(found: Finding) -> Finding:
        """Its positions mean nothing in the table."""
        return replace(found, message=f"{found.message} (In {where}.)", cells=())

    added = [of_sample(one) for one in searched if (one.column, one.kind) not in known]
    notes = [*whole.skipped, f"Single cells were checked in {where}."]
    return Findings([*whole, *added], notes, state.schema.keys)
