"""Clusters of the files that match no pattern, each with the feed that it is most like."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TypedDict

import numpy as np
import pandas as pd
from rapidfuzz import fuzz

from dqlab.feeds.landing.definition import UNMATCHED, FeedsDefinition

COLUMNS = ["shape", "example", "files", "median_size", "median_gap", "first", "last", "nearest", "similarity"]
MOST_CLUSTERS, _MOST_SHAPES = 50, 300
# Shapes this many times apart in size or pace are different feeds, and so are sizes with such a void between.
_APART, _VOID, _FEWEST = 3, 10, 5
_NAME_WEIGHT = 0.7
_IDENTIFIER = re.compile(
    r"(?i)(?<![a-z0-9])([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{12,})(?![a-z0-9])"
)
_WORD = re.compile(r"([^\W\d_]+)")


def shape(name: str) -> str:
    """Words stay, since they say what a file is.

    >>> shape("eu/calls-v2_20250301_3f2a9c01d4e7.dat")
    'eu/calls-v9_99999999_*.dat'
    """
    return re.sub(r"\d", "9", _IDENTIFIER.sub("*", name))


def _outline(shaped: str) -> str:
    """A counter that gains a digit is still the same counter. Longer runs are dates."""
    return re.sub(r"(?<!9)9{1,5}(?!9)", "9", shaped)


def _family(outline: str) -> str:
    """The outline with only the first and last words of the file's own name."""
    folder, slash, own = outline.rpartition("/")
    pieces = _WORD.split(own)
    pieces[3:-2:2] = ["*"] * len(pieces[3:-2:2])
    return _WORD.sub("*", folder) + slash + "".join(pieces)


def kind(name: str) -> str:
    """What the names of one cluster have in common."""
    return _family(_outline(shape(name)))


def _gap(files: pd.DataFrame) -> float:
    """The usual seconds between arrivals, or between batches if the files come several at a time."""
    if len(files) < 2:
        return math.nan
    gaps = files["arrival"].sort_values().diff().dt.total_seconds()
    instant = gaps.mean() / 100
    return float((gaps[gaps > instant] if gaps.median() < instant else gaps).median())


def _ratio(one: float, other: float) -> float:
    """From 0 to 1, or NaN if either is unknown."""
    return math.exp(-abs(math.log1p(one) - math.log1p(other)))


def _by_size(files: pd.DataFrame) -> list[pd.DataFrame]:
    sizes = np.sort(files["size"].to_numpy(float)) + 1
    voids = np.flatnonzero(sizes[1:] > _VOID * sizes[:-1]) + 1
    bounds = sizes[voids[(voids >= _FEWEST) & (voids <= len(sizes) - _FEWEST)]] - 1
    return [part for _, part in files.groupby(np.searchsorted(bounds, files["size"], side="right"))]


def _clusters(files: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The largest of a family draws in the relatives of about its size and pace."""
    families = defaultdict(list)
    # Past the commonest outlines, the words are mostly random.
    is_common = files["outline"].isin(files["outline"].value_counts().index[:_MOST_SHAPES])
    keys = files["outline"].where(is_common, files["outline"].map(_family))
    for key, alike in files[keys.isin(keys.value_counts().index[: 2 * _MOST_SHAPES])].groupby(keys):
        for part in _by_size(alike):
            pace = _gap(part) if len(part) >= _FEWEST and key in part["outline"].to_numpy() else math.nan
            families[_family(part["outline"].iloc[0])].append((part, part["size"].median(), pace))
    for parts in families.values():
        parts.sort(key=lambda part: -len(part[0]))
        while parts:
            _, size, pace = parts[0]
            is_apart = [_ratio(size, s) < 1 / _APART or _ratio(pace, p) < 1 / _APART for _, s, p in parts]
            yield pd.concat([part[0] for part, apart in zip(parts, is_apart, strict=True) if not apart])
            parts = [part for part, apart in zip(parts, is_apart, strict=True) if apart]


def _common_shape(files: pd.DataFrame) -> str:
    """The commonest shape, with * for a word that varies."""
    usual = _WORD.split(files["shape"].mode().iloc[0])
    for outline in files["outline"].unique():
        for place, word in enumerate(_WORD.split(outline)[: len(usual)]):
            if place % 2 and word != usual[place]:
                usual[place] = "*"
    return "".join(usual)


def _spelling(shaped: str) -> str:
    """For comparing names: the digits of a date would outweigh the words."""
    return re.sub(r"[^\w.]|[9_]", "", shaped.rpartition("/")[2].casefold())


def _profiles(known: pd.DataFrame, definition: FeedsDefinition) -> dict[str, tuple[set[str], float, float]]:
    profiles = {}
    for feed in definition.feeds:
        files = known[known["feed"] == feed.name]
        names = [*files["name"].tail(50), *(pattern.example for pattern in feed.compiled)]
        size = float(files["size"].median()) if len(files) else math.nan
        profiles[feed.name] = {_spelling(shape(name)) for name in names}, size, _gap(files)
    return profiles


class _Cluster(TypedDict):
    shape: str
    example: str
    files: int
    median_size: float
    median_gap: float
    first: pd.Timestamp
    last: pd.Timestamp


def _similarity(row: _Cluster, spellings: set[str], size: float, gap: float) -> float:
    name = max(fuzz.ratio(_spelling(shape(row["example"])), other) for other in spellings) / 100
    habits = [_ratio(row["median_size"], size), _ratio(row["median_gap"], gap)]
    # What is unknown counts half, so that a feed gains nothing by having sent nothing.
    return _NAME_WEIGHT * name + (1 - _NAME_WEIGHT) * float(np.nan_to_num(habits, nan=0.5).mean())


def _described(files: pd.DataFrame, shaped: str) -> _Cluster:
    return {
        "shape": shaped,
        "example": files.loc[files.index.max(), "name"],
        "files": len(files),
        "median_size": float(files["size"].median()),
        "median_gap": _gap(files),
        "first": files["arrival"].min(),
        "last": files["arrival"].max(),
    }


def clustered(events: pd.DataFrame, definition: FeedsDefinition) -> pd.DataFrame:
    """The largest clusters first. Whatever is left over is one last row, with the shape *."""
    is_unmatched = events["feed"] == UNMATCHED
    files = events.loc[is_unmatched, ["name", "size", "arrival"]]
    rows: list[Mapping[str, object]] = []
    if len(files):
        files = files.assign(shape=files["name"].map(shape))
        files["outline"] = files["shape"].map(_outline)
        clusters = sorted(_clusters(files), key=lambda cluster: -len(cluster))[:MOST_CLUSTERS]
        profiles = _profiles(events[~is_unmatched], definition)
        for cluster in clusters:
            row = _described(cluster, _common_shape(cluster))
            scores = {feed: _similarity(row, *profile) for feed, profile in profiles.items()}
            nearest = max(scores, key=scores.__getitem__)
            rows.append({**row, "nearest": nearest, "similarity": scores[nearest]})
        if len(rest := files.drop(pd.concat(clusters).index)):
            rows.append(_described(rest, "*"))
    numbers = dict.fromkeys(("median_size", "median_gap", "similarity"), float)
    stamps = dict.fromkeys(("first", "last"), events["arrival"].dtype)
    return pd.DataFrame(rows, columns=COLUMNS).astype({"files": "int64", **numbers, **stamps})
