"""Simulated feeds: is each story one incident a feed, and how many incidents are false?"""

import sys

import pandas as pd
from figures import record

import dqlab
from dqlab.feeds.simulation import simulate

DAYS = 44


def incidents(files):
    options = {"time": "time", "arrival": "arrival", "by": ["feed"], "values": ["size"], "status": "status"}
    return dqlab.Monitor(**options).observe(files).alerts()


def scored(seed):
    """The stories, each with its number of incidents and the wait for the first, and the other incidents."""
    simulation = simulate(days=DAYS, seed=seed)
    alerts, rows = incidents(simulation.files).query("group != 'unmatched'"), []
    is_false = pd.Series(True, alerts.index)
    for story in simulation.stories.query("feed != 'unmatched'").itertuples():
        is_told = (
            (alerts["group"] == story.feed) & (alerts["end"] > story.start) & (alerts["start"] < story.end)
        )
        is_false &= ~is_told
        rows.append((story.story, is_told.sum(), alerts["raised_at"][is_told].min() - story.start))
    return pd.DataFrame(rows, columns=["story", "incidents", "wait"]), alerts[is_false]


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:] or [10]))
    stories, false = (pd.concat(parts) for parts in zip(*map(scored, seeds), strict=True))
    print(
        pd.crosstab(stories["story"], stories["incidents"]),
        stories.groupby("story")["wait"].median(),
        sep="\n",
    )
    monthly = false["group"].value_counts() / len(seeds) / (DAYS / 30)
    record("false incidents", monthly.sum() / 10, "a feed and month")
    record("stories told as one incident", stories["incidents"].eq(1).mean(), "share")
    print(f"false incidents a feed and month: {monthly.sum() / 10:.2f}", monthly.round(2).to_dict())
