"""The metrics that the pickers offer for a column, and what they are called there."""

from typing import TYPE_CHECKING

from dqlab.common import display
from dqlab.state.users import DEFINED
from dqlab.table.labels import ColumnKey

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_OF_ANY = ("missing_rate", "distinct")
_OF_AMOUNTS = (*_OF_ANY, "mean", "median", "std", "min", "max")
_METRICS = {
    "number": (*_OF_AMOUNTS, "sum", "correlation"),
    "duration": _OF_AMOUNTS,
    "boolean": (*_OF_ANY, "mean", "entropy"),
    "text": (*_OF_ANY, "entropy"),
    "category": (*_OF_ANY, "entropy"),
}
_TITLES = {"rows": "row count", "std": "standard deviation", "distinct": "distinct values"}


def metrics_for(dq: "DataQuality", columns: tuple[ColumnKey, ...]) -> list[str]:
    own = _METRICS.get(dq.metric("kind", columns[0]), _OF_ANY) if columns else ("rows",)
    return [*own, *DEFINED]


def title_of(metric: str) -> str:
    return display.cell(metric if metric in DEFINED else _TITLES.get(metric, metric.replace("_", " ")))
