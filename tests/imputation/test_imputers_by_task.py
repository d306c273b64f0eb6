import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import dqlab

ROWS = 60


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    a, b = np.sin(np.arange(ROWS) / 4) + random.normal(0, 0.01, ROWS), random.exponential(size=ROWS)
    frame = pd.DataFrame({"a": a, "b": b, "y": 5 * a + b / 5})
    return frame.assign(a=frame["a"].mask(frame.index % 4 == 1), b=frame["b"].mask(frame.index % 7 == 2))


def timed(frame):
    return frame.assign(t=pd.date_range("2024-01-01", periods=ROWS, freq="D"))


def compare(frame, model=None, **options):
    return frame.dq.compare_imputers_for(model or Ridge(), "y", **{"folds": 3, "progress": False} | options)


def rows_of(result):
    return result.to_frame().set_index("method")


@pytest.mark.parametrize("has_time", [False, True])
def test_scores_are_those_of_a_plain_pipeline(frame, has_time):
    scoring, cv = "neg_mean_absolute_error", KFold(3, shuffle=True, random_state=4)
    if has_time:
        given, cv = timed(frame).sample(frac=1, random_state=0), TimeSeriesSplit(3)
    else:
        given = frame = frame.assign(y=frame["y"].mask(frame.index % 10 == 0))
    result, frame = (
        compare(given, methods=["mean", "median"], scoring=scoring, seed=4),
        frame.dropna(subset="y"),
    )
    for name in ("mean", "median"):
        model = make_pipeline(SimpleImputer(strategy=name), Ridge())
        scores = cross_val_score(model, frame[["a", "b"]], frame["y"], cv=cv, scoring=scoring)
        expected = [scores.mean(), 2 * scores.std(ddof=1) / np.sqrt(3)]
        assert rows_of(result).loc[name, ["score", "margin"]].tolist() == pytest.approx(expected)
    assert ("Left out 6 rows with no label." in result.notes) != has_time


@pytest.mark.parametrize("encodes", [False, True])
def test_a_classifier_with_a_categorical_feature(frame, encodes):
    kind = pd.Series(np.where(frame["y"] > 4, "high", "low"), dtype=object).mask(frame.index % 5 == 0)
    frame = frame.assign(kind=kind, y=np.where(frame["y"] > 1, "yes", "no"))
    categories = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    steps = make_column_transformer((SimpleImputer(), ["a", "b"]), (categories, ["kind"]))
    cv = StratifiedKFold(3, shuffle=True, random_state=0)
    oracle = make_pipeline(steps, LogisticRegression())
    expected = cross_val_score(oracle, frame.drop(columns="y"), frame["y"], cv=cv, scoring="neg_log_loss")
    model = oracle if encodes else LogisticRegression()
    found = compare(frame, model, methods=["mean", SimpleImputer()], scoring="neg_log_loss").to_frame()
    assert found["score"].tolist() == pytest.approx([expected.mean()] * 2, rel=1e-3)
    assert found["reason"].str.contains("mode filled kind").all()


@pytest.mark.parametrize("has_time", [False, True])
def test_no_held_out_value_and_no_label_reaches_an_imputers_fit(frame, has_time):
    fits = []

    class Spy(SimpleImputer):
        def fit(self, X, y=None):
            fits.append(set(X[~np.isnan(X)]))
            return super().fit(X, y)

    compare(timed(frame) if has_time else frame, methods=[Spy()])
    cv = TimeSeriesSplit(3) if has_time else KFold(3, shuffle=True, random_state=0)
    expected = [set(frame[["a", "b"]].iloc[train].stack().dropna()) for train, _ in cv.split(frame)]
    assert fits == [values for values in expected for _column in "ab"]


def test_held_out_rows_do_not_change_what_the_model_is_trained_on(frame):
    fits = []

    class Spy(Ridge):
        def fit(self, X, y):
            fits.append(np.column_stack([X, y]))
            return super().fit(X, y)

    frame.loc[44, "a"] = np.nan  # A line from the last training row would end in a held-out one.
    changed = frame.copy()
    changed.iloc[45:] += 100
    for given in (frame, changed):
        compare(timed(given), Spy(), methods=["linear", "mean"])
    assert len(fits) == 12
    for before, after in zip(fits[:6], fits[6:], strict=True):
        np.testing.assert_array_equal(before, after)


def test_the_best_can_be_used_and_a_failure_stops_nothing(frame):
    def broken(values):
        raise RuntimeError("no luck")

    def line(values):
        return values.interpolate()

    result = compare(timed(frame), methods=[broken, "mean", line])
    assert (result.best, result.tied[0]) == (line, "line")
    assert rows_of(result).loc["broken", ["status", "reason"]].tolist() == ["failed", "RuntimeError: no luck"]
    assert "no luck" in repr(result)
    assert timed(frame).dq.impute("a", method=result.best).data["a"].equals(frame["a"].interpolate())


def test_with_no_time_the_pool_does_not_read_neighbours(frame):
    found = rows_of(compare(frame, online=True))
    assert found.loc[["last", "running_mean"], "status"].tolist() == ["not applicable", "compared"]
    assert "mean" not in found.index


def test_progress_and_cancel(frame):
    cancel, shares = threading.Event(), []

    def progress(share, method):
        shares.append(share)
        if method == "median":
            cancel.set()

    result = compare(frame, methods=["mean", "median"], progress=progress, cancel=cancel)
    assert (result.best, result.is_complete, shares) == ("mean", False, sorted(shares))


def test_an_imputer_that_hangs_is_given_up(frame):
    release = threading.Event()
    result = compare(frame, methods=[lambda values: release.wait(20)], budget=0.05)
    release.set()
    assert (result.best, result.to_frame()["status"].tolist()) == (None, ["too slow"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": Ridge}, "such as Ridge"),
        ({"columns": ["a", "y"]}, "it is the target"),
        ({"scoring": "r3"}, "no scoring"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 100}, "60 labelled rows"),
        ({"methods": ["linear"], "online": True}, "later values"),
    ],
)
def test_bad_options(frame, options, words):
    with pytest.raises(dqlab.Error, match=words):
        compare(frame, **options)


def test_one_ruined_fold_does_not_pass_for_a_tie(frame):
    scores = iter([0.9] * 5 + [0.9, 0.9, 0.9, 0.9, -1000])
    found = frame.dq.compare_imputers_for(
        Ridge(), "y", methods=["mean", "median"], scoring=lambda *_: next(scores)
    )
    assert found.to_frame()["score"].tolist() == pytest.approx([0.9, -199.28])
    assert found.tied == (found.best,)
