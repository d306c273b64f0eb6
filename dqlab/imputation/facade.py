"""The methods of DataQuality that describe and fill missing values."""

from typing import Any

from dqlab.imputation.by_task import TaskComparison, compare_for
from dqlab.imputation.case import ImputeOptions
from dqlab.imputation.comparison import Comparison, compare
from dqlab.imputation.pattern import MissingPattern, pattern_of
from dqlab.imputation.recommendation import Recommendation, recommend
from dqlab.imputation.result import Imputation, impute
from dqlab.imputation.time_budget import TimeBudget
from dqlab.state.state import State


class ImputationMethods:
    __slots__ = ()

    @property
    def _state(self) -> State:
        raise NotImplementedError

    def missing_pattern(self, columns: Any = None) -> MissingPattern:
        """The gaps of the columns that have any, what goes missing together, and what that depends on."""
        return pattern_of(self._state, columns)

    def compare_imputers(
        self,
        column: Any,
        *,
        methods: Any = None,
        seed: int = 0,
        online: bool = False,
        max_gap: Any = None,
        add_rows: bool = False,
        budget: float = 30,
        progress: Any = True,
        cancel: Any = None,
    ) -> Comparison:
        """Hides known values in the pattern of the real gaps, and ranks the imputers on them."""
        terms = ImputeOptions.checked(online=online, max_gap=max_gap, add_rows=add_rows, seed=seed)
        return compare(self._state, column, methods, terms, TimeBudget(budget, progress, cancel))

    def recommend_imputer(
        self, column: Any, *, priority: str = "accuracy", online: bool = False
    ) -> Recommendation:
        """What did best on like benchmarks, for "accuracy", "speed" or "persistence". No imputer is run."""
        return recommend(self._state, column, priority, ImputeOptions.checked(online=online).online)

    def compare_imputers_for(
        self,
        model: Any,
        target: Any,
        *,
        columns: Any = None,
        methods: Any = None,
        scoring: Any = None,
        folds: int = 5,
        seed: int = 0,
        online: bool = False,
        budget: float = 30,
        progress: Any = True,
        cancel: Any = None,
    ) -> TaskComparison:
        """Ranks the imputers by the cross-validated score of a scikit-learn model that predicts `target`."""
        terms, pace = ImputeOptions.checked(online=online, seed=seed), TimeBudget(budget, progress, cancel)
        return compare_for(self._state, model, target, columns, methods, scoring, folds, terms, pace)

    def impute(
        self,
        columns: Any = None,
        *,
        method: Any = "auto",
        seed: int = 0,
        online: bool = False,
        max_gap: Any = None,
        add_rows: bool = False,
        budget: float = 30,
        progress: Any = True,
        cancel: Any = None,
    ) -> Imputation:
        """A new frame with the missing values filled by the best method, or a given one, and its error."""
        terms = ImputeOptions.checked(online=online, max_gap=max_gap, add_rows=add_rows, seed=seed)
        return impute(self._state, columns, method, terms, TimeBudget(budget, progress, cancel))
