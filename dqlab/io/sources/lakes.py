"""Folders of Delta Lake, Iceberg and Hudi. They still hold the files of deleted and replaced rows."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from dqlab.common import errors
from dqlab.io.sources.stored import Stored, brief

Sizes = dict[str, int | None]
# The names and sizes of the files in a folder that fit a pattern. None are found if there is no such folder.
Lister = Callable[[str, str], Sizes]

_LOG = "_delta_log"
_OTHERS = {
    "an Iceberg": ("metadata", "*.metadata.json*", "pyiceberg"),
    "a Hudi": (".hoodie", "hoodie.properties", "the hudi package"),
}
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
# Above the folder that was named: a table's data folder, or partitions by year, month and day.
_LEVELS_ABOVE = 4


def current(folder: Stored, found: Sizes, listing: Lister) -> Sizes:
    """Those of the files `found` below `folder` that hold the table's present rows."""
    base = folder.path.replace("\\", "/").rstrip("/")
    for root in _roots(base, found, is_local=folder.is_local):
        for kind, (marker, pattern, reader) in _OTHERS.items():
            if listing(f"{root}/{marker}", pattern):
                raise _refusal(f"{kind} table, whose files may hold rows that were deleted", reader)
        if log := listing(f"{root}/{_LOG}", "*"):
            live = {f"{root}/{path}" for path in _delta_files(replace(folder, path=f"{root}/{_LOG}"), log)}
            there = {f"{root}/{below}" for below in listing(root, "**/*")}
            if missing := sorted(live - there):
                raise _delta_refusal(f"lacks the file {missing[0].removeprefix(root + '/')}")
            found = {
                below: size
                for below, size in found.items()
                if (path := f"{base}/{below}") in live or not path.startswith(f"{root}/")
            }
            if not found:
                raise errors.BadValue("it is a Delta table, and none of these files holds rows of it now.")
    return found


def _roots(base: str, found: Sizes, *, is_local: bool) -> list[str]:
    """The folders in which a table may start. Over a network, each is a request, so few are tried."""
    parquet = [below for below in found if below.lower().endswith(".parquet")]
    if not parquet:
        return []
    roots = [base]
    for _ in range(_LEVELS_ABOVE):
        above, own = posixpath.split(roots[-1])
        if above and (own == "data" or "=" in own or own.isdigit()):
            roots.append(above)
    for steps in dict.fromkeys(
        tuple(below.split("/")[:-1]) for below in (parquet if is_local else parquet[:1])
    ):
        roots += ["/".join([base, *steps[:at]]) for at in range(1, len(steps) + 1)]
    return [root for root in dict.fromkeys(roots) if "=" not in posixpath.basename(root) or root == base]


def _delta_files(log: Stored, names: Sizes) -> set[str]:
    """It replays the log: https://github.com/delta-io/delta/blob/master/PROTOCOL.md."""
    live: dict[str, bool] = {}
    table = None
    try:
        for name in _to_replay(names):
            actions = list(_actions(replace(log, path=f"{log.path}/{name}")))
            # A commit may remove a file and add it again, with more of its rows marked as deleted.
            for action in actions:
                if action.get("remove"):
                    live.pop(unquote(action["remove"]["path"]), None)
            for action in actions:
                if action.get("sidecar"):
                    raise _delta_refusal("keeps its log in sidecar files")
                if added := action.get("add"):
                    live[unquote(added["path"])] = bool(added.get("deletionVector"))
                table = action.get("metaData") or table
    except errors.Error:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as cause:
        raise _delta_refusal(f"has a damaged log ({brief(cause)})") from cause
    if any(live.values()):
        raise _delta_refusal("marks deleted rows in deletion vectors")
    if dict((table or {}).get("configuration") or {}).get("delta.columnMapping.mode", "none") != "none":
        raise _delta_refusal("maps its columns to other names")
    for name in (table or {}).get("partitionColumns") or ():
        if not all(f"/{name}=" in f"/{unquote(path)}" for path in live):
            raise _delta_refusal("keeps the values of its partitions in its log only")
    return set(live)


def _to_replay(names: Sizes) -> list[str]:
    """The last whole checkpoint, and every commit after it."""
    parts: dict[tuple[int, int], list[str]] = {}
    for found in filter(None, map(_CHECKPOINT.fullmatch, sorted(names))):
        parts.setdefault((int(found[1]), int(found[2] or 1)), []).append(found[0])
    start = max((key for key, own in parts.items() if len(own) == key[1]), default=(-1, 0))
    commits = {int(found[1]): found[0] for found in filter(None, map(_COMMIT.fullmatch, names))}
    later = range(start[0] + 1, max(commits, default=-1) + 1)
    if not (later or start in parts) or not all(version in commits for version in later):
        raise _delta_refusal("has only a part of its log")
    return [*parts.get(start, ()), *(commits[version] for version in later)]


def _actions(file: Stored) -> Iterator[dict[str, Any]]:
    with file.seekable() as handle:
        if file.path.endswith(".json"):
            yield from map(json.loads, filter(bytes.strip, handle.read().splitlines()))
            return
        import pyarrow.parquet as pq

        wanted = ["add.path", "add.deletionVector", "metaData", "sidecar"]
        yield from pq.ParquetFile(handle).read(wanted).to_pylist()


def _delta_refusal(why: str) -> errors.BadValue:
    return _refusal(f"a Delta table that {why}", "the deltalake package")


def _refusal(what: str, reader: str) -> errors.BadValue:
    return errors.BadValue(
        f"it is {what}. Read it with {reader} and pass the table to dqlab, or query it through the "
        "connection option."
    )
