"""The automatic choice against imputeTS's best in hindsight. Usage: imputation.py DATA_FOLDER [SEED ...]"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from figures import record

import dqlab

# RMSE of the best of imputeTS 3.4's linear, spline, Kalman and seasonal methods, told the true period.
IMPUTE_TS = {
    "tsAirgap": 3.715,
    "tsNH4": 1.868,
    "tsHeating": 7.786,
    "demand_points": 0.0365,
    "demand_blocks": 0.344,
    "births_points": 332.1,
    "births_blocks": 338.1,
}


def measure(data, name, seed):
    case = pd.read_parquet(data / f"imputation/{name}.parquet")
    start = time.perf_counter()
    result = dqlab.DataQuality(case[["timestamp", "observed"]]).impute("observed", seed=seed, progress=False)
    seconds, quality = time.perf_counter() - start, result.quality.loc["observed"]
    assert result.data["observed"].notna().all()
    rmse = np.sqrt(np.mean((result.data["observed"] - case["truth"])[case["observed"].isna()] ** 2))
    bounds = result.intervals(0.9)
    covered = case["truth"].iloc[bounds["row"]].reset_index(drop=True).between(bounds["low"], bounds["high"])
    return {
        "method": quality["method"],
        "rmse": rmse,
        "of imputeTS": rmse / IMPUTE_TS[name],
        "reported / true": quality["rmse"] / rmse,
        "in 90% interval": covered.mean(),
        "rounds": quality["rounds"],
        "seconds": seconds,
    }


def main(data, seeds):
    for seed in seeds:
        table = pd.DataFrame.from_dict(
            {name: measure(data, name, seed) for name in IMPUTE_TS}, orient="index"
        )
        print(f"seed {seed}\n{table.round(3).to_string()}")
        record(f"error, seed {seed}", np.exp(np.log(table["of imputeTS"]).mean()), "of imputeTS's")
        print(f"geometric mean {np.exp(np.log(table['of imputeTS']).mean()):.3f} of imputeTS")
        print(f"reported error: off by {(table['reported / true'] - 1).abs().median():.0%} in the median\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(int, sys.argv[2:])) or [0])
