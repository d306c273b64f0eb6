import sys

import pandas as pd
import pytest

from dqlab import Suite, rules
from dqlab.validation.checks.functions import available


def failing(function, values):
    report = Suite([rules.satisfies(function, "a")]).validate(pd.DataFrame({"a": values}))
    return report.failing_rows().index.tolist()


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("latitude", [-90, 59.9, "12.5"], [90.1, "north", float("inf")]),
        ("longitude", [180, -0.1], [-181]),
        ("country_code", ["NO", "NA"], ["UK", "no", 47]),
        ("currency_code", ["EUR", "JPY"], ["EU", "eur"]),
        ("email", ["a.b+c@example.org", "åse@blåbær.no"], ["a@b", "a..b@c.de", "a@b.c\n", "a" * 99_999]),
        ("url", ["https://example.org/a?b=1"], ["example.org", "http://a b"]),
        ("uuid", ["123e4567-e89b-12d3-A456-426614174000"], ["123e4567"]),
    ],
)
def test_the_common_pack(name, good, bad):
    for values in ([*bad, *good, None], [*bad, True, ["x"], *good]):
        assert failing(f"common.{name}", values) == list(range(values.index(good[0])))


def test_another_pack(tmp_path, monkeypatch):
    (tmp_path / "shop_rules.py").write_text("__all__ = ['even']\ndef even(values): return values % 2 == 0\n")
    (info := tmp_path / "shop_rules-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shop-rules\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[dqlab.rules]\nshop = shop_rules\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert {"shop.even", "common.email"} <= set(available()["function"])
    assert failing("shop.even", [2, 3]) == [1]
    del sys.modules["shop_rules"]
