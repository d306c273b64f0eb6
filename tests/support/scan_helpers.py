"""Small data that is cut into many blocks, parts and windows."""

import numpy as np
import pandas as pd

from dqlab import rules


def orders(rows=3000, step="30min", seed=0):
    random = np.random.default_rng(seed)
    price = random.lognormal(size=rows).round(1)
    return pd.DataFrame(
        {
            "at": pd.date_range("2024-03-01", periods=rows, freq=step, unit="us"),
            "id": np.arange(rows) % (rows - 3),
            "shop": random.choice(["north", "south", "west"], rows),
            "price": np.where(random.random(rows) < 0.1, np.nan, price),
            "items": random.integers(-1, 6, rows),
        }
    )


def write_parts(frame, folder, parts):
    folder.mkdir()
    for at, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[rows].to_csv(folder / f"{at:02}.csv", index=False)
    return folder


def rules_of_every_sort():
    daily = {"time": "at", "window": "1D"}
    return [
        rules.not_null("price", max_share=0.2),
        rules.between("items", 0, 5),
        rules.between("items", 0, 5, where="shop == 'east'"),
        rules.between("price", 0, 9, by="shop", max_count=3),
        rules.one_of("shop", ["north", "south"], where="items > 4", severity="warning"),
        rules.compare("price", "<", "id"),
        rules.unique("id"),
        rules.unique("id", where="id > 0"),
        rules.unique("id", per=daily),
        rules.primary_key(["price", "shop"]),
        rules.foreign_key("shop", "shops"),
        rules.increasing("id"),
        rules.determines("id", "shop"),
        rules.satisfies(lambda price: price < price.quantile(0.99), "price"),
        rules.row_count(1, 100),
        rules.row_count(48, 48, per=daily),
        rules.metric("median", "price", low=2),
        rules.metric("duplicate_rows", high=0),
        rules.correlation("price", "items", low=0.5),
        rules.max_gap("at", "10min"),
        rules.schema({"id": "timestamp"}),
        rules.not_null("absent"),
        rules.metric("mean", "shop", low=0),
    ]


TABLES = {"shops": pd.DataFrame({"shop": ["north", "west"]})}
