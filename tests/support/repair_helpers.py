import numpy as np
import pandas as pd

from dqlab import DataQuality

CITIES = ["Birmingham", "Montgomery", "Huntsville", "Tuscaloosa", "Anchorage", "Fairbanks"]


def clinics():
    """12 clinics with 20 rows each. The last one is in another state."""
    n = np.arange(240)
    return pd.DataFrame(
        {
            "clinic": n // 20 + 101,
            "city": np.array(CITIES)[n // 40],
            "state": np.where(n < 220, "AL", "AK"),
            "visits": np.random.default_rng(0).integers(50, 150, 240),
        }
    )


def sensor(rows=600):
    """Two stations, whose rows alternate."""
    random, steps = np.random.default_rng(0), np.arange(rows) // 2
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(steps, unit="h"),
            "station": np.array(["north", "south"])[np.arange(rows) % 2],
            "kelvin": (280 + 15 * np.sin(steps / 25) + random.normal(0, 0.2, rows)).round(2),
            "rain": np.where(random.random(rows) < 0.1, random.gamma(2, 1, rows).round(1), 0),
        }
    )


def spoiled(frame, column, cells):
    frame = (
        frame.astype({column: object}) if any(isinstance(v, str) for v in cells.values()) else frame.copy()
    )
    frame.loc[list(cells), column] = list(cells.values())
    return frame.infer_objects()


def cleaned(frame, confidence=None, **options):
    dq = DataQuality(frame, **options)
    return dq.clean(dq.suggest_fixes().accept(confidence=confidence))


def listed(values):
    return [None if pd.isna(value) else value for value in values]
