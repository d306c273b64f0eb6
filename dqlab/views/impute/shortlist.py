"""Methods in order of merit with no preview: from the look-up table, or by the score of a model."""

from typing import TYPE_CHECKING, NamedTuple

from dqlab.imputation.by_task import TaskComparison
from dqlab.imputation.recommendation import Priority, Recommendation
from dqlab.table.labels import ColumnKey

if TYPE_CHECKING:
    from dqlab.views.workspace import Revision


class ImputerLookup(NamedTuple):
    column: ColumnKey
    priority: Priority
    online: bool


class Prediction(NamedTuple):
    """It is judged with all the columns filled, so it holds for whichever is chosen."""

    target: ColumnKey
    model: str
    online: bool
    is_classifier: bool


class Shortlist:
    """`ranked` has the methods that can be picked, best first, and `table` those that were left out too."""

    def __init__(
        self,
        result: Recommendation | TaskComparison,
        question: ImputerLookup | Prediction,
        revision: "Revision",
    ) -> None:
        self.result, self.question, self.revision = result, question, revision
        self.table = self.ranked = result.to_frame().set_index("method")
        if isinstance(result, TaskComparison):
            self.ranked = self.table[self.table["score"].notna()]
        self.picked: str | None = next(iter(self.ranked.index), None)
