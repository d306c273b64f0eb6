"""The refresh policies on a replay of the flights.

The first month is the base. Each later day is appended and followed by one refresh. The error of a shown
value is its distance from the true one over the larger of the two and the metric's median size.
"""

import argparse
import gc
import os
import tempfile

import numpy as np
import pandas as pd

import dqlab
from dqlab import rules

POLICIES = ("value", "proportional", "rank", "round_robin")
SHARES = (0.05, 0.1, 0.25)
BASE_DAYS = 31


def spread(values):
    return values.quantile(0.95) - values.quantile(0.05)


def recent_mean(values):
    return values.tail(7000).mean()


def recent_missing(values):
    return values.tail(14_000).isna().mean()


def busiest_share(values):
    return values.value_counts(normalize=True).iloc[0]


def rank_correlation(a, b):
    return a.rank().corr(b.rank())


def worst_group(groups, values):
    return values.groupby(groups).mean().max()


def built_in():
    numbers, words = (
        ("dep_delay", "arr_delay", "air_time", "distance", "dep_time", "hour"),
        ("tailnum", "dest"),
    )
    return [
        *((name, column) for column in numbers for name in ("mean", "std", "max", "median", "missing_rate")),
        *((name, column) for column in (*words, "carrier", "flight") for name in ("distinct", "entropy")),
        *(("mean_length", column) for column in words),
        *(("correlation", "dep_delay", other) for other in ("arr_delay", "distance", "hour")),
        ("correlation", "air_time", "distance"),
        ("mutual_information", "origin", "carrier"),
        ("less_rate", "arr_delay", "dep_delay"),
        ("skewness", "dep_delay"),
        ("rows",),
    ]


def mixed():
    return [
        *built_in(),
        ("mutual_information", "dest", "tailnum"),
        ("duplicate_rows",),
        *((spread, column) for column in ("arr_delay", "air_time", "distance")),
        *((recent_mean, column) for column in ("dep_delay", "air_time")),
        (recent_missing, "dep_time"),
        *((busiest_share, column) for column in ("dest", "tailnum")),
        (rank_correlation, "dep_delay", "arr_delay"),
        (rank_correlation, "air_time", "distance"),
        (worst_group, "carrier", "arr_delay"),
        (worst_group, "dest", "air_time"),
        (rules.between("dep_delay", -30, 300),),
        (rules.matches("tailnum", r"N\d{3}[A-Z]{2}"),),
        (rules.unique("tailnum", "time_hour"),),
        (rules.not_null("origin"),),
    ]


def incremental():
    """Only metrics that merge, so every run is short and the scheduler's own time counts."""
    others = ("month", "day", "minute", "arr_time", "sched_dep_time", "sched_arr_time")
    return [*built_in(), *((name, column) for column in others for name in ("mean", "zeros", "unique"))]


WORKLOADS = {"mixed": mixed, "incremental": incremental}


def tracking(dq, calls):
    """Importances are drawn at random: most are 1, some 3 and a few 10."""
    importances = np.random.default_rng(0).choice([1, 3, 10], len(calls), p=[0.7, 0.2, 0.1])
    for call, importance in zip(calls, importances, strict=True):
        dq.track(*call, importance=importance)
    return dq


def replay(days, calls, policy, budget):
    """Each starts with an empty history, and with every value known."""
    with tempfile.TemporaryDirectory() as os.environ["DQLAB_HOME"]:
        dq = tracking(dqlab.DataQuality(pd.concat(days[:BASE_DAYS])), calls)
        dq.refresh()
        # A full collection over all that is imported takes 0.2 s, which is a hundred of the smallest budgets.
        gc.collect()
        gc.freeze()
        dq.policy, dq.budget, refreshes = policy, budget, []
        for day in days[BASE_DAYS:]:
            refreshes.append(dq.append(day).refresh())
        dq.history.to_frame()
        gc.unfreeze()
    values = dq.versions().pivot(index="version", columns="name", values="value").astype(float)
    shown = values.reindex(range(1, len(refreshes) + 2)).ffill().iloc[1:]
    runs = pd.concat([refresh.to_frame() for refresh in refreshes])
    return shown, np.array([refresh.seconds for refresh in refreshes]), runs, dq.tracked().set_index("name")


def weighted_error(shown, truth, importance):
    size = np.maximum(np.maximum(shown.abs(), truth.abs()), truth.abs().median().to_numpy())
    errors = ((shown - truth).abs() / size).fillna(0).clip(upper=1).mean()
    return (errors * importance).sum() / importance.sum()


def cost_error(runs):
    """The median over all runs, and over each metric's 21st run."""
    misses, number = (runs["predicted"] / runs["seconds"] - 1).abs(), runs.groupby("name").cumcount()
    return misses[number >= 20].median(), misses[number == 20].median(), misses[number == 0].median()


def draw(table, path):
    """A PNG or SVG file needs vl-convert-python."""
    import altair as alt

    budget = alt.X("share", title="budget, as a share of refreshing everything")
    chart = alt.Chart(table.reset_index(), width=320, height=240).mark_line(point=True)
    chart.encode(
        budget.scale(type="log", nice=False, padding=12).axis(format="%", values=SHARES),
        alt.Y("error", title="importance-weighted error").scale(type="log").axis(format=".2~%"),
        alt.Color("policy", sort=POLICIES),
        alt.Column("workload", title=None, sort=list(WORKLOADS)),
    ).save(path)


def measure(days, calls, shares):
    truth, seconds, runs, last = replay(days, calls, "value", None)
    everything, costliest = seconds.mean(), runs.groupby("name")["seconds"].tail(1).max()
    print(
        f"{len(calls)} metrics take {everything:.3f} s in the mean; the costliest ends at {costliest:.3f} s"
    )
    print(
        "cost error: {:.0%} after 20 runs, {:.0%} at the 21st, {:.0%} at the second".format(*cost_error(runs))
    )
    rows = []
    for share in shares:
        for policy in POLICIES:
            shown, seconds, runs, _ = replay(days, calls, policy, budget := share * everything)
            figures = {
                "error": weighted_error(shown, truth, last["importance"]),
                "total / budget": seconds.mean() / budget,
                "within 1.2x": np.mean(seconds <= 1.2 * budget),
                "saved up": runs["saved_up"].sum(),
                "fewest runs": runs["name"].value_counts().reindex(last.index, fill_value=0).min(),
                "cost error": cost_error(runs)[0],
            }
            rows.append({"share": share, "policy": policy, **figures})
    table = pd.DataFrame(rows).set_index(["share", "policy"])
    table.insert(1, "of round robin", table["error"].div(table["error"].xs("round_robin", level=1), level=0))
    print(table.to_string(float_format="{:.3g}".format), flush=True)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--shares", nargs="+", type=float, default=SHARES)
    parser.add_argument("--chart", help="a file for the curves: .html, .png or .svg")
    given, days = parser.parse_args(), list(dqlab.datasets.replay("flights"))
    tables = {name: measure(days, WORKLOADS[name](), given.shares) for name in given.workloads}
    if given.chart:
        draw(pd.concat(tables, names=["workload"]), given.chart)
