"""A user's expectations stand in for a model that has no history yet."""

from dataclasses import replace

import numpy as np

from dqlab.baselines.online.arrays import padded
from dqlab.baselines.online.records import Model, stabilized
from dqlab.feeds.monitoring.cycles import ScaleSetting
from dqlab.feeds.monitoring.measures import Measure
from dqlab.feeds.monitoring.options import EVERY_GROUP, Prior

_BAND_IN_SPREADS = 4


def model_in(setting: ScaleSetting, model: Model) -> Model:
    """For all the groups that there are now, with the priors in place."""
    options, roster, measures, interval = setting.options, setting.roster, setting.measures, setting.interval
    model = model.of_groups(lambda array, axis: padded(array, setting.groups, np.nan, axis))
    if not options.priors:
        return model
    expected, reach, names = model.expected.copy(), model.reach.copy(), [one.name for one in measures]
    # A group's own prior comes before one for every group.
    for prior in sorted(options.priors, key=lambda prior: prior.group == EVERY_GROUP):
        if prior.measure in names:
            at = names.index(prior.measure)
            is_meant = np.array([prior.group in (EVERY_GROUP, group) for group in roster.groups])
            groups = np.flatnonzero(is_meant & np.isnan(reach[-1, 1, at]))
            expected[:, at, groups], spread = _on_scale(prior, measures[at], interval)
            reach[:, :, at, groups] = _BAND_IN_SPREADS * spread / options.sensitivity
    return replace(model, expected=expected, reach=reach)


def _on_scale(prior: Prior, measure: Measure, interval: int) -> tuple[float, float]:
    if not measure.traits.counted:
        middle, high = measure.scale.forward(np.array([prior.expected, prior.expected + prior.spread]))
        return middle, high - middle
    share = interval / prior.per
    expected, spread = prior.expected * share, prior.spread * max(share, np.sqrt(share))
    middle, high = stabilized(np.array([expected, expected + spread]))
    return expected, max(high - middle, 1)
