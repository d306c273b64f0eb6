"""`init` on the first nights of a simulated shop: how many later clean nights fail, and what is caught.

python benchmarks/project_init.py [--shops 4] [--seed 0] [--nights 60] [--after 1 7 30]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from nightly_shop import FAULTS, Shop, Tally

import dqlab

# What only a rule catches, and so many nights after `init`.
PLANTED = {1: "orphans", 2: "wrong totals", 19: "orphans", 20: "wrong totals"}


def deliver(shop: Shop, data: Path, night: int, orders: pd.DataFrame | None, *, with_items: bool) -> None:
    shop.customers(night).to_parquet(data / "customers.parquet")
    if orders is not None:
        orders.to_parquet(data / "orders" / shop.name(night))
        if with_items:
            shop.items(orders).to_parquet(data / "items" / shop.name(night))


def simulate(shop: Shop, folder: Path, after: int, nights: int) -> Tally:
    """A false alarm is approved the next morning, and the rules stay as they were written."""
    data, tally = folder / "data", Tally()
    for table in ("orders", "items"):
        (data / table).mkdir(parents=True)
    for night in range(after):
        deliver(shop, data, night, shop.orders(night), with_items=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        project = dqlab.Project.init(data, folder)
    for night in range(after - 1, after + nights):
        orders = shop.orders(night)
        if fault := PLANTED.get(night - after + 1):
            deliver(shop, data, night, FAULTS[fault](orders, orders), with_items=False)
            if project.check().tables["orders"] == "failed":
                tally.caught[fault] += 1
            else:
                tally.missed.append(f"{fault}, night {night}")
        deliver(shop, data, night, orders, with_items=True)
        tally.clean += 1
        if len(failed := project.check().to_frame().query("status in ('failed', 'error')")):
            tally.false_alarms.append(
                f"night {night}: " + "; ".join(failed["rule"] + ": " + failed["message"])
            )
            for table, batch in failed[["table", "batch"]].drop_duplicates().itertuples(index=False):
                project.approve(table, batch)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shops", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nights", type=int, default=60)
    parser.add_argument("--after", type=int, nargs="+", default=[1, 7, 30])
    given = parser.parse_args()
    for after in given.after:
        tallies = []
        for shop in map(Shop.drawn, range(given.seed, given.seed + given.shops)):
            with tempfile.TemporaryDirectory() as folder:
                tallies.append(tally := simulate(shop, Path(folder), after, given.nights))
            for line in (*tally.false_alarms, *tally.missed):
                print(f"  shop {shop.seed}, {line}", flush=True)
        alarms, clean = sum(len(one.false_alarms) for one in tallies), sum(one.clean for one in tallies)
        caught, missed = sum(one.caught.total() for one in tallies), sum(len(one.missed) for one in tallies)
        print(
            f"After {after}: {alarms} of {clean} clean nights failed; missed {missed} of {caught + missed}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
