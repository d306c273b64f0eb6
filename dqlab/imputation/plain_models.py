"""Models for `compare_imputers_for` that need no tuning, for a user who has none of her own."""

from dqlab.common import errors
from dqlab.imputation.methods import Estimator

LINEAR, TREES = "linear", "trees"
# Enough to tell imputers apart. A model is fitted once for each imputer and fold.
_TREES, _SMALLEST_LEAF, _ITERATIONS = 30, 3, 500


def plain_model(name: str, *, is_classifier: bool) -> Estimator:
    """
    >>> plain_model("linear", is_classifier=False)[-1]
    Ridge()
    """
    from sklearn import ensemble, linear_model, pipeline, preprocessing

    model: Estimator
    if name == LINEAR:
        last = (
            linear_model.LogisticRegression(max_iter=_ITERATIONS) if is_classifier else linear_model.Ridge()
        )
        model = pipeline.make_pipeline(preprocessing.StandardScaler(), last)
    elif name == TREES:
        forest = ensemble.ExtraTreesClassifier if is_classifier else ensemble.ExtraTreesRegressor
        model = forest(_TREES, min_samples_leaf=_SMALLEST_LEAF)
    else:
        raise errors.unknown("model", name, (LINEAR, TREES))
    return model
