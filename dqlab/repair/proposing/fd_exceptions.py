"""Lone cells that break a dependency which also has real exceptions. They are only asked about."""

import numpy as np

from dqlab.common import display
from dqlab.repair.proposing.context import ProposalContext, label_of
from dqlab.repair.proposing.dependencies import DependencySearch
from dqlab.table.labels import ColumnKey

_MOST_BROKEN, _MOST_STRAYS, _FEWEST_GROUPS = 0.2, 0.05, 5


def loners(bench: ProposalContext, key: ColumnKey, search: DependencySearch) -> None:
    """A model may have had two makers. Still, a stray maker in each of many other models looks like slips."""
    if not len(bench.words(key)):
        return
    for cause in search.causes.get(key, ()):
        votes = search.votes(cause, key)
        if votes.broken > _MOST_BROKEN or not votes.is_telling or votes.is_tight:
            continue
        is_unanimous = (votes.won >= (1 - _MOST_STRAYS) * votes.size) & ~votes.is_uninformed
        strays = bench.unexplained(votes.of_rows(votes.is_outvoted & is_unanimous[votes.group]), [cause, key])
        groups = np.unique(votes.cause.codes[strays])
        if len(groups) >= max(_FEWEST_GROUPS, _MOST_STRAYS * len(votes.won)):
            sides = votes.cause.values[groups].tolist(), votes.effect.values[votes.winner[groups]].tolist()
            reason = f"Each {cause} goes with one {key} in {display.percent(1 - votes.broken)} of the rows."
            question = f"Some {cause} values really have several {key} values. Are these lone cells wrong?"
            given = {
                "column": key,
                "only_strays": True,
                "by": label_of(cause),
                "table": dict(zip(*sides, strict=True)),
            }
            bench.propose("correct", reason, 0.5, "broken_dependency", question, **given)
            return
