"""A user's model as the judge of a filled fold: its target, its features and its score."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.types import Columns
from dqlab.imputation import case as cases
from dqlab.imputation.encoding import Codes
from dqlab.imputation.folds import FilledFold, Fold
from dqlab.imputation.methods import Estimator
from dqlab.imputation.workspace import Workspace, keys_for
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_MOST_CATEGORIES = 250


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
