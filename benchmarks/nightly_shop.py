"""A simulated shop, checked night by night: how many clean nights fail, and which faults are caught.

    python benchmarks/nightly_shop.py [--shops 12] [--seed 0] [--rules written|suggested]

Each shop has its own size, growth, week and noise. Its customers are one file that is replaced, and its
orders and their items come as a file a night. After a fault, the right files are sent and checked again.
"""

import argparse
import collections
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import dqlab
from dqlab import rules

CONFIG = """version: 1
tables:
  items: {source: items, rules: items.yaml}
  orders: {source: orders/*.parquet, time: at, rules: orders.yaml, max_age: 26h}
  customers: {source: customers.parquet, rules: customers.yaml}
"""
WRITTEN = {
    "customers": [rules.primary_key("id")],
    "orders": [
        rules.primary_key("id"),
        rules.foreign_key("customer", "customers", "id"),
        rules.holds("total == qty * price", tolerance=0.01),
    ],
    "items": [rules.foreign_key("order", "orders", "id")],
}
# From Monday on: a shop for firms, one for families, one with a peak of its own, and one with no season.
WEEKS = (
    [1, 1, 1, 1, 0.9, 0.35, 0.25],
    [0.8, 0.8, 0.9, 1, 1.2, 1.9, 1.5],
    [1.7, 1, 1, 1, 1, 0.6, 0.6],
    [1] * 7,
)
LEARNED_FROM = 28


def _some(orders: pd.DataFrame, every: int) -> np.ndarray:
    return np.arange(len(orders)) % every == 0


# Each gets the night's orders and those of the night before. None is no file.
FAULTS: dict[str, Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame | None]] = {
    "a third of the rows": lambda new, old: new[_some(new, 3)],
    "a resent file": lambda new, old: old,
    "cents for euros": lambda new, old: new.assign(price=new["price"] * 100, total=new["total"] * 100),
    "wrong totals": lambda new, old: new.assign(total=new["total"] + 7 * _some(new, 5)),
    "orphans": lambda new, old: new.assign(customer=new["customer"] + 10**7 * _some(new, 10)),
    "year-old stamps": lambda new, old: new.assign(at=new["at"] - pd.DateOffset(years=1)),
    "a dropped column": lambda new, old: new.drop(columns="channel"),
    "no file": lambda new, old: None,
}


@dataclass
class Shop:
    """`growth` is the factor over 120 nights, and `noise` the standard deviation of a night's log size."""

    seed: int
    size: int
    growth: float
    week: list[float]
    noise: float
    has_dated_names: bool = True

    @classmethod
    def drawn(cls, seed: int) -> "Shop":
        rng = np.random.default_rng(seed)
        size = int(np.exp(rng.uniform(np.log(150), np.log(3000))))
        growth, noise = float(np.exp(rng.uniform(-0.3, 0.8))), float(rng.uniform(0.02, 0.12))
        return cls(seed, size, growth, WEEKS[seed % len(WEEKS)], noise, seed % 3 != 2)

    def day(self, night: int) -> pd.Timestamp:
        return pd.Timestamp("2025-01-06") + pd.Timedelta(days=night + self.seed % 7)

    def name(self, night: int) -> str:
        return f"{self.day(night):%Y-%m-%d}.parquet" if self.has_dated_names else f"part-{night}.parquet"

    def customers(self, night: int) -> pd.DataFrame:
        ids = np.arange(2 * self.size + night * max(self.size // 50, 1))
        return pd.DataFrame({"id": ids, "country": np.array(["DE", "FR", "NL", "DE", "AT"])[ids % 5]})

    def orders(self, night: int) -> pd.DataFrame:
        rng, day = np.random.default_rng([self.seed, night]), self.day(night)
        level = self.size * self.week[day.weekday()] * self.growth ** (night / 120)
        rows = rng.poisson(level * np.exp(rng.normal(0, self.noise)))
        qty, price = rng.geometric(0.55, rows), np.exp(rng.normal(3 + night / 1000, 0.8, rows)).round(2)
        columns = {
            "id": night * 100_000 + np.arange(rows),
            "at": day + pd.to_timedelta(np.sort(rng.beta(3, 2, rows)) * 86_399, "s").floor("s"),
            "customer": rng.integers(0, len(self.customers(night)), rows),
            "channel": rng.choice(["web", "app", "phone"], rows, p=[0.6, 0.35, 0.05]),
            "coupon": pd.Series(rng.choice(["A", "B"], rows)).where(rng.random(rows) < 0.2),
        }
        return pd.DataFrame(columns | {"qty": qty, "price": price, "total": (qty * price).round(2)})

    def items(self, orders: pd.DataFrame) -> pd.DataFrame:
        order = np.repeat(orders["id"].to_numpy(), orders["qty"])
        return pd.DataFrame({"order": order, "grams": 100 + order * 7919 % 900})


@dataclass
class Tally:
    clean: int = 0
    false_alarms: list[str] = field(default_factory=list)
    caught: collections.Counter[str] = field(default_factory=collections.Counter)
    missed: list[str] = field(default_factory=list)


def suggested(shop: Shop) -> dict[str, dqlab.Suite]:
    orders = pd.concat(map(shop.orders, range(LEARNED_FROM)), ignore_index=True)
    learned = dqlab.DataQuality(orders, time="at", window="1D").suggest(
        tables={"customers": shop.customers(LEARNED_FROM)}
    )
    return {name: dqlab.Suite(own) for name, own in WRITTEN.items()} | {"orders": learned}


def simulate(
    shop: Shop, folder: Path, nights: int, faults: Mapping[int, str], *, learns: bool = False
) -> Tally:
    """A false alarm is approved the next morning, as its owner would."""
    (folder / "dqlab.yaml").write_text(CONFIG)
    for name, suite in (suggested(shop) if learns else WRITTEN).items():
        dqlab.Suite(suite).save(folder / f"{name}.yaml")
    (folder / "orders").mkdir()
    (folder / "items").mkdir()
    project, tally = dqlab.Project.load(folder), Tally()
    for night in range(nights):
        orders, now = shop.orders(night), shop.day(night) + pd.Timedelta("28h")
        shop.customers(night).to_parquet(folder / "customers.parquet")
        if fault := faults.get(night):
            if (sent := FAULTS[fault](orders, shop.orders(night - 1))) is not None:
                sent.to_parquet(folder / "orders" / shop.name(night))
            if project.check(now=now).tables["orders"] in ("failed", "missing"):
                tally.caught[fault] += 1
            else:
                tally.missed.append(f"{fault} on {shop.day(night):%a}, night {night}")
        orders.to_parquet(folder / "orders" / shop.name(night))
        shop.items(orders).to_parquet(folder / "items" / shop.name(night))
        run = project.check(now=now)
        tally.clean += 1
        if len(failed := run.to_frame().query("status in ('failed', 'error')")):
            tally.false_alarms.append(
                f"night {night}: " + "; ".join(failed["rule"] + ": " + failed["message"])
            )
            for table, batch in failed[["table", "batch"]].drop_duplicates().itertuples(index=False):
                project.approve(table, batch)
    return tally


def planted(shop: Shop, first: int, nights: int) -> dict[int, str]:
    """Each fault once on a weekend, and once on a working day."""
    rng, faults = np.random.default_rng(shop.seed), {}
    for is_weekend in (True, False):
        fitting = [night for night in range(first, nights) if (shop.day(night).weekday() > 4) == is_weekend]
        faults |= dict(zip(rng.choice(fitting, len(FAULTS), replace=False).tolist(), FAULTS, strict=True))
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shops", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rules", choices=["written", "suggested"], default="written")
    given, tallies = parser.parse_args(), []
    for shop in map(Shop.drawn, range(given.seed, given.seed + given.shops)):
        with tempfile.TemporaryDirectory() as folder:
            faults = planted(shop, LEARNED_FROM, 120)
            tallies.append(
                tally := simulate(shop, Path(folder), 120, faults, learns=given.rules == "suggested")
            )
        print(
            shop,
            *(f"false alarm, {one}" for one in tally.false_alarms),
            *tally.missed,
            sep="\n  ",
            flush=True,
        )
    alarms, clean = sum(len(one.false_alarms) for one in tallies), sum(one.clean for one in tallies)
    caught, missed = sum(one.caught.total() for one in tallies), sum(len(one.missed) for one in tallies)
    print(f"{alarms} of {clean} clean nights failed ({alarms / clean:.2%}).")
    print(f"{caught} of {caught + missed} faults were caught on their night.")


if __name__ == "__main__":
    main()
