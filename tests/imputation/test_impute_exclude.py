import numpy as np
import pandas as pd
import pytest

import dqlab


def labelled():
    random = np.random.default_rng(0)
    x = random.normal(np.repeat([10, 1000], 40))
    frame = pd.DataFrame({"label": np.repeat(["A", "B"], 40), "copy": x, "other": random.random(80), "x": x})
    frame.loc[::9, "x"] = frame.loc[4, "copy"] = np.nan
    return frame


@pytest.mark.parametrize("method", ["mean", "knn"])
def test_excluded_columns_count_as_if_they_were_dropped(method):
    frame, hidden = labelled(), ["label", "copy"]
    result = frame.dq.impute(method=method, exclude=hidden)
    pd.testing.assert_frame_equal(result.data[hidden], frame[hidden])
    blind = frame.drop(columns=hidden).dq.impute(method=method)
    pd.testing.assert_series_equal(result.data["x"], blind.data["x"])
    exec(result.code, names := {"dq": frame.dq})
    pd.testing.assert_frame_equal(names["result"].data, result.data)


def test_a_column_that_places_the_rows_or_is_unknown_cannot_be_excluded():
    dq = dqlab.DataQuality(labelled(), by="label")
    with pytest.raises(dqlab.Error, match="cannot be excluded"):
        dq.impute(exclude=["label"])
    with pytest.raises(dqlab.Error, match="lable"):
        dq.impute(exclude=["lable"])


def test_an_excluded_column_does_not_split_the_rows_that_share_a_stamp():
    frame = labelled().assign(at=np.tile(pd.date_range("2024-01-01", periods=40), 2))[["at", "label", "x"]]
    split, whole = (frame.dq.impute(method="mean", exclude=hidden).data["x"] for hidden in ([], ["label"]))
    assert split[0] == pytest.approx(frame["x"][:40].mean())
    assert whole[0] == pytest.approx(frame["x"].mean())
