"""A label that changes with the calendar is no anomaly, and one that changes seldom is."""

import numpy as np
import pandas as pd

import dqlab


def test_a_new_version_is_an_anomaly_and_a_new_quarter_is_not():
    days = pd.date_range("2020", periods=1000).repeat(30)
    versions = pd.DataFrame({"at": days, "label": np.array(list("abcde"))[np.arange(len(days)) // 6000]})
    assert len(dqlab.DataQuality(versions, window="1D").anomalies())
    quarters = versions.assign(label=days.to_period("Q").astype(str))[:18_000]
    assert not len(dqlab.DataQuality(quarters, window="1D").anomalies())
