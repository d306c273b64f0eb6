import math
from decimal import Decimal

import numpy as np
import pytest

import dqlab
from dqlab.common import arguments
from dqlab.common.registry import Registry

NUMERIC = [arguments.number, arguments.positive, arguments.share, arguments.whole_number, arguments.seed]


@pytest.mark.parametrize("check", NUMERIC)
def test_all_checks_agree_on_what_a_number_is(check):
    for good in (1, 1.0, np.int8(1), np.float32(1), Decimal(1)):
        assert check(good, "n") == 1
        assert type(check(good, "n")) in (int, float)
    for bad in (True, np.True_, "1", None, math.nan, Decimal("NaN"), [1], np.timedelta64(1, "s"), 1j):
        with pytest.raises(ValueError, match=r"^n must be a .*, not "):
            check(bad, "n")


@pytest.mark.parametrize(
    ("check", "limits", "good", "bad"),
    [
        (arguments.share, {}, [0, 1], [-0.1, 1.1]),
        (arguments.share, {"zero": False}, [0.1, 1], [0]),
        (arguments.share, {"zero": False, "one": False}, [0.5], [0, 1]),
        (arguments.positive, {}, [0.1], [0, math.inf]),
        (arguments.whole_number, {}, [0, 1e6, 10**400], [-1, 0.5, math.inf]),
        (arguments.whole_number, {"least": 2, "most": 3}, [2, 3], [1, 4]),
    ],
)
def test_the_ends_of_a_range(check, limits, good, bad):
    assert [check(value, "n", **limits) for value in good] == good
    for value in bad:
        with pytest.raises(dqlab.Error, match="n must be"):
            check(value, "n", **limits)


def test_a_registry_checks_new_names_and_explains_unknown_ones():
    built_in = {}
    registry = Registry("metric", built_in=[built_in], advice="Define it first.")
    built_in["mean"] = None
    registry.define("size", max)
    assert registry.define("size", len) is registry.find("size") is len
    assert (registry.name_of(len), registry.name_of(max)) == ("size", None)
    with pytest.raises(ValueError, match="built-in metric"):
        registry.define("mean", len)
    with pytest.raises(ValueError, match="needs a name"):
        registry.define("<lambda>", len)
    with pytest.raises(KeyError, match=r"Did you mean 'mean'\? .*'size'. Define it first"):
        registry.find("meen")
