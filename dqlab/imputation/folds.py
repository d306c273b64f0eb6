"""Cross-validation of an imputer: the folds, their features as it fills them, and the model's score."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.types import Columns
from dqlab.imputation import case as cases
from dqlab.imputation.encoding import Codes
from dqlab.imputation.evaluation import estimates_of
from dqlab.imputation.methods import Estimator, UserImputer
from dqlab.imputation.pool import POOL, Imputer
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace, keys_for
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_MOST_CATEGORIES = 250


def splits(
    space: Workspace, labels: np.ndarray, count: int, seed: int, *, stratified: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The places to train on and to test on, in order of time or else of rows. `labels` are arranged."""
    from sklearn import model_selection

    arrangement, places = space.arrangement, np.flatnonzero(~np.isnan(labels))
    places = places[np.lexsort((arrangement.rows[places], arrangement.moments[places]))]
    try:
        if arrangement.layout.time is None:
            kind = model_selection.StratifiedKFold if stratified else model_selection.KFold
            parts = kind(count, shuffle=True, random_state=seed).split(places, labels[places])
            return [(places[train], places[test]) for train, test in parts]
        # Stamps are split, not rows, so that no moment is on both sides.
        stamps, own = np.unique(arrangement.moments[places], return_inverse=True)
        parts = model_selection.TimeSeriesSplit(count).split(stamps)
        return [(places[own <= train[-1]], places[np.isin(own, test)]) for train, test in parts]
    except ValueError as cause:
        rows = display.count(len(places), "labelled row")
        raise errors.BadValue(f"Cannot make {count} folds of {rows}. Lower folds=. {cause}") from cause


@dataclass(frozen=True, eq=False)
class FilledFold:
    """Each feature in the training rows and then the held-out ones, and those that needed a stand-in."""

    columns: dict[ColumnKey, np.ndarray]
    obstacles: dict[ColumnKey, str]


class Fold:
    """`features` never include the target, and they are all that an imputer can read."""

    def __init__(
        self, space: Workspace, features: Sequence[ColumnKey], train: np.ndarray, test: np.ndarray
    ) -> None:
        self.space, self.features, self.train, self.test = space, features, train, test
        self.places = np.append(train, test)
        self.gappy = [key for key in features if np.isnan(self._values(key)).any()]
        self._readers: dict[ColumnKey, list[ColumnKey]] = {}

    def _values(self, key: ColumnKey) -> np.ndarray:
        return self.space.arranged(self.space.encoded(key).values)[self.places]

    def _others(self, key: ColumnKey) -> list[ColumnKey]:
        """Of very many columns the closest are picked, which is a fit too."""
        if not self._readers:
            space = self.space
            kinds = {own: space.kinds[own] for own in self.features if own in space.kinds}
            seen = Workspace(space.table.take(space.arrangement.rows[self.train]), kinds, space.arrangement)
            self._readers = {own: seen.features_for(own) for own in self.gappy}
        return self._readers[key]

    def _part(self, task: Task, shown: np.ndarray, wanted: np.ndarray) -> tuple[Task, np.ndarray]:
        """The task with only the places `shown`, and which places it has.

        In a time series, the other places up to there stay as blanks, so that the cycles keep their length.
        """
        arrangement, everything = self.space.arrangement, np.arange(len(task))
        kept = is_shown = np.isin(everything, shown)
        if task.step:
            kept = arrangement.moments <= arrangement.moments[shown].max()
        blanked = replace(
            task,
            values=np.where(is_shown, task.values, np.nan),
            others=np.where(is_shown[:, None], task.others, np.nan),
            wanted=np.isin(everything, wanted) & ~task.known,
            is_regular=task.is_regular and bool(task.step),
        )
        return blanked.take(kept), np.flatnonzero(kept)

    def training_task(self, key: ColumnKey) -> Task:
        return self._part(self.space.task(key, self._others(key)), self.train, self.train)[0]

    def filled(self, imputer: Imputer, seed: int, stop: threading.Event, *, online: bool) -> FilledFold:
        found = FilledFold({key: self._values(key) for key in self.features}, {})
        for key in self.gappy:
            others, values = self._others(key), found.columns[key]
            task = replace(self.space.task(key, others), stop=stop)
            task.check()
            # The training rows are filled with the held-out ones absent: a line would carry them across.
            parts = [self._part(task, self.train, self.train), self._part(task, self.places, self.test)]
            seen = parts[0][0]
            if not seen.known.any():
                values[:] = 0  # The model can learn nothing from it here.
                continue
            own = replace(imputer, columns=[key, *others]) if isinstance(imputer, UserImputer) else imputer
            estimates = _estimates_or_obstacle(own, parts, seed, len(task))
            if isinstance(estimates, str):
                found.obstacles[key] = estimates
                estimates = _estimates(POOL[stand_in(task.classes, online)](), parts, seed, len(task))
            values[:] = np.where(np.isnan(values), estimates[self.places], values)
            # A model takes no gaps, and some have no estimate, such as those before the first value.
            known = seen.values[seen.known]
            values[np.isnan(values)] = (
                np.bincount(known.astype(int)).argmax() if task.classes else known.mean()
            )
        return found


def stand_in(classes: int, online: bool) -> str:
    """The method for a column that the one being judged cannot fill."""
    return "last" if online else "mode" if classes else "mean"


def _estimates_or_obstacle(
    imputer: Imputer, parts: list[tuple[Task, np.ndarray]], seed: int, size: int
) -> np.ndarray | str:
    seen = parts[0][0]
    if not (isinstance(imputer, UserImputer) and seen.classes):
        return imputer.obstacle(seen) or _estimates(imputer, parts, seed, size)
    with contextlib.suppress(Exception):  # Only a trial tells whether it takes categories.
        return _estimates(imputer, parts, seed, size)
    return "It does not fill categories."


def _estimates(imputer: Imputer, parts: list[tuple[Task, np.ndarray]], seed: int, size: int) -> np.ndarray:
    filler, found = imputer.fit(parts[0][0], seed), np.full(size, np.nan)
    for task, places in parts:
        if task.wanted.any():
            found[places[task.wanted]] = estimates_of(filler, task)
    return found


def model_features(
    state: State, space: Workspace, target: ColumnKey, columns: Columns | None
) -> list[ColumnKey]:
    """Those named, or all that a model can take. The workspace gets a note of any that are left out."""
    layout = space.arrangement.layout
    usable = [key for key in state.schema.keys if key != target and (key in space.kinds or key in layout.by)]
    if columns is None:
        found = [
            key
            for key in usable
            if not cases.is_like_an_id(space, key) and space.encoded(key).classes <= _MOST_CATEGORIES
        ]
        if others := [str(key) for key in state.schema.keys if key not in (*found, target, layout.time)]:
            space.notes.append(f"The model did not get {display.listing(others, 6)}.")
    else:
        found = keys_for(state, columns)
        for key in found:
            if key not in usable:
                why = "it is the target" if key == target else "it holds no numbers, durations or categories"
                raise errors.BadValue(f"{key} cannot be among the columns: {why}.")
    if not found:
        raise errors.BadValue(f"There are no columns to predict {target} from.")
    return found


class Judge:
    """`labels` are the target's numbers or codes, as the rows are arranged."""

    def __init__(
        self,
        model: Estimator,
        scoring: str | Callable[..., float] | None,
        space: Workspace,
        target: ColumnKey,
        seed: int,
    ) -> None:
        from sklearn import base, compose, metrics, preprocessing

        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
            raise errors.BadType(f"model is a scikit-learn model such as Ridge(), not {model!r}.")
        if target in space.arrangement.layout.columns:
            raise errors.BadValue(f"{target} places the rows in time or in groups, so imputers would see it.")
        if target not in space.kinds:
            raise errors.BadValue(f"{target} holds no numbers or categories to predict.")
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise errors.BadType(f"scoring is one name, such as 'r2', or a scorer; not {scoring!r}.")
        if isinstance(scoring, str) and scoring not in metrics.get_scorer_names():
            raise errors.unknown("scoring", scoring, metrics.get_scorer_names())
        try:
            self._model, self._scorer = base.clone(model), metrics.check_scoring(model, scoring)
            self.is_classifier = bool(base.is_classifier(model))
        except (TypeError, ValueError, AttributeError) as cause:
            raise errors.BadType(f"The model cannot be scored: {cause}") from cause
        if space.kinds[target] == kinds.TEXT and base.is_regressor(model):
            raise errors.BadType(f"{target} holds categories, so the model must be a classifier.")
        settings = self._model.get_params()
        # Otherwise the model's own luck would pass for a difference between imputers.
        unseeded = [name for name, v in settings.items() if name.endswith("random_state") and v is None]
        self._model.set_params(**dict.fromkeys(unseeded, seed))
        encoders = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
        self._encodes = any(isinstance(v, (compose.ColumnTransformer, *encoders)) for v in settings.values())
        self._space, self._target = space, target
        self.labels = space.arranged(space.encoded(target).values)

    def score(self, fold: Fold, filled: FilledFold) -> float:
        from sklearn.base import clone

        cut, labels = len(fold.train), self.labels[fold.places]
        if self._space.encoded(self._target).classes:
            labels = self._space.decoded(self._target, labels).to_numpy()
        inputs = pd.concat([self._inputs(key, values, cut) for key, values in filled.columns.items()], axis=1)
        model = clone(self._model)
        model.fit(inputs.iloc[:cut], labels[:cut])
        score = float(self._scorer(model, inputs.iloc[cut:], labels[cut:]))
        if not np.isfinite(score):
            raise errors.BadValue(f"The score of a fold is {score}. Lower folds=, or change scoring=.")
        return score

    def _inputs(self, key: ColumnKey, values: np.ndarray, cut: int) -> pd.DataFrame:
        """For a model with no encoder, a category becomes a column for each value in the training rows."""
        if not isinstance(encoded := self._space.encoded(key), Codes):
            return pd.DataFrame({str(key): values})
        if self._encodes:
            return self._space.decoded(key, values).to_frame(str(key))
        codes = pd.unique(values[:cut]).astype(int)
        names = [f"{key}={encoded.labels[code]!r}" for code in codes]
        return pd.DataFrame((values[:, None] == codes) * 1.0, columns=names)
