"""The methods of DataQuality that describe and fill missing values."""

from __future__ import annotations  # help() then shows the types by their short names.

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from dqlab.common import arguments
from dqlab.common.progress import ProgressOption
from dqlab.common.types import Columns, DurationLike
from dqlab.state.holder import HasState

if TYPE_CHECKING:
    from dqlab.imputation.by_task import TaskComparison
    from dqlab.imputation.comparison import Comparison
    from dqlab.imputation.methods import Estimator, Methods, MethodsByColumn
    from dqlab.imputation.pattern import MissingPattern
    from dqlab.imputation.recommendation import Recommendation
    from dqlab.imputation.result import Imputation


class ImputationMethods(HasState):
    __slots__ = ()

    def missing_pattern(self, columns: Columns | None = None) -> MissingPattern:
        """Describe the gaps: their lengths, what goes missing together, and what that depends on.

        Parameters
        ----------
        columns
            By default, those with missing values.

        Examples
        --------
        >>> pd.DataFrame({"temp": [1, None, None, 4, None]}).dq.missing_pattern().gaps["length"].tolist()
        [2, 1]
        """
        from dqlab.imputation.pattern import pattern_of

        return pattern_of(self._state, columns)

    def impute(
        self,
        columns: Columns | None = None,
        *,
        method: Methods | MethodsByColumn = "auto",
        seed: int = 0,
        online: bool = False,
        max_gap: float | DurationLike | None = None,
        add_rows: bool = False,
        by_meaning: bool | None = None,
        exclude: Columns | None = None,
        budget: float = 30,
        progress: ProgressOption = True,
        cancel: threading.Event | None = None,
    ) -> Imputation:
        """Fill the missing values in a new frame, and measure how wrong they are likely to be.

        Parameters
        ----------
        columns
            By default, all that have missing values.
        method
            "auto" takes the best on this data, and "lookup" the best on like benchmarks. Or a name from
            `dqlab.imputers`, with settings as in "moving_average(window=2)"; a function; a scikit-learn
            imputer; a list to choose from; or a dict of those by column.
        seed
            The same method and seed give the same values.
        online
            Use only methods that read no later row.
        max_gap
            The longest gap to fill: a number of values, or a duration. By default, three times the longest
            on which the error can be verified.
        add_rows
            Add a row for each absent timestamp of a regular series.
        by_meaning
            Round and clip the estimates to what the column's meaning allows, such as whole counts. By
            default, where dqlab chooses the method. A meaning that you gave always counts.
        exclude
            Columns that no imputer may read, such as a model's label. They are not filled.
        budget
            The seconds for choosing methods, shared by all columns.
        progress
            Whether to show a bar; or a function of the share done and the method in hand.
        cancel
            Stops the work once it is set.

        Examples
        --------
        >>> result = pd.DataFrame({"temp": [1, None, 3]}).dq.impute(method="linear")
        >>> result.data["temp"].tolist()
        [1.0, 2.0, 3.0]
        """
        from dqlab.imputation.case import ImputeOptions
        from dqlab.imputation.methods import is_chosen_by_dqlab
        from dqlab.imputation.result import impute
        from dqlab.imputation.time_budget import TimeBudget
        from dqlab.imputation.workspace import keys_for

        options = ImputeOptions.checked(online=online, max_gap=max_gap, add_rows=add_rows, seed=seed)
        by_meaning = is_chosen_by_dqlab(method) if by_meaning is None else by_meaning
        options = replace(options, by_meaning=arguments.flag(by_meaning, "by_meaning"))
        if exclude is not None:
            options = replace(options, exclude=tuple(keys_for(self._state, exclude)))
        return impute(self._state, columns, method, options, TimeBudget(budget, progress, cancel))

    def compare_imputers(
        self,
        column: Hashable,
        *,
        methods: Methods | None = None,
        seed: int = 0,
        online: bool = False,
        max_gap: float | DurationLike | None = None,
        add_rows: bool = False,
        budget: float = 30,
        progress: ProgressOption = True,
        cancel: threading.Event | None = None,
    ) -> Comparison:
        """Rank imputers by how well they recover known values, hidden in the pattern of the real gaps.

        Parameters
        ----------
        column
            The column to fill.
        methods
            Names, functions or scikit-learn imputers. By default, all of `dqlab.imputers`.
        seed, online, max_gap, add_rows, budget, progress
            As for `impute`.
        cancel
            Once it is set, the comparison returns what it has.

        Examples
        --------
        >>> rising = pd.DataFrame({"temp": [*range(50), None, *range(51, 100)]})
        >>> rising.dq.compare_imputers("temp", methods=["mean", "linear"]).best
        'linear'
        """
        from dqlab.imputation.case import ImputeOptions
        from dqlab.imputation.comparison import compare
        from dqlab.imputation.time_budget import TimeBudget

        options = ImputeOptions.checked(online=online, max_gap=max_gap, add_rows=add_rows, seed=seed)
        return compare(self._state, column, methods, options, TimeBudget(budget, progress, cancel))

    def recommend_imputer(
        self,
        column: Hashable,
        *,
        priority: Literal["accuracy", "speed", "persistence"] = "accuracy",
        online: bool = False,
    ) -> Recommendation:
        """Look up the imputer that did best on benchmark series like a column. No imputer is run.

        Parameters
        ----------
        column
            The column to fill.
        priority
            The least error, or the quickest or the steadiest of the methods that come near it.
        online
            Consider only methods that read no later row.

        Examples
        --------
        >>> dq = pd.DataFrame({"temp": [*range(50), None, *range(51, 100)]}).dq
        >>> result = dq.impute(method=dq.recommend_imputer("temp", priority="speed").best)
        """
        from dqlab.imputation.case import ImputeOptions
        from dqlab.imputation.recommendation import recommend

        return recommend(self._state, column, priority, ImputeOptions.checked(online=online).online)

    def compare_imputers_for(
        self,
        model: Estimator,
        target: Hashable,
        *,
        columns: Columns | None = None,
        methods: Methods | None = None,
        scoring: str | Callable[..., float] | None = None,
        folds: int = 5,
        seed: int = 0,
        online: bool = False,
        budget: float = 30,
        progress: ProgressOption = True,
        cancel: threading.Event | None = None,
    ) -> TaskComparison:
        """Rank imputers by the cross-validated score of a model that is trained on the filled data.

        Parameters
        ----------
        model
            A scikit-learn model or pipeline.
        target
            The column that it predicts. Imputers never see it.
        columns
            The model's features. By default, the numbers, durations and categories that are not ids.
        methods
            Names, functions or scikit-learn imputers. By default, all of `dqlab.imputers`.
        scoring
            A scikit-learn scorer or its name; higher is better. By default, the model's own.
        folds
            The number of folds. They run forward in time if there is a time column.
        seed, online, budget, progress, cancel
            As for `compare_imputers`.

        Examples
        --------
        >>> from sklearn.linear_model import Ridge
        >>> rising = pd.DataFrame({"x": [*range(10), None, *range(11, 60)], "y": range(60)})
        >>> rising.dq.compare_imputers_for(Ridge(), "y", methods=["mean", "linear"], folds=3).best
        'linear'
        """
        from dqlab.imputation.by_task import compare_for
        from dqlab.imputation.case import ImputeOptions
        from dqlab.imputation.time_budget import TimeBudget

        options = ImputeOptions.checked(online=online, seed=seed)
        timer = TimeBudget(budget, progress, cancel)
        return compare_for(self._state, model, target, columns, methods, scoring, folds, options, timer)
