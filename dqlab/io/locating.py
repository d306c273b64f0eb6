"""The files that a path, a glob, a folder or a URL stands for."""

import errno
import fnmatch
import glob
import importlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from dqlab.common import display, errors
from dqlab.common.secrets import split_url
from dqlab.io import lakes
from dqlab.io.stored import Stored, named

_URL = re.compile(r"\w[\w+.-]+://")
_ARROW_SCHEMES = ("s3://", "gs://", "gcs://", "hdfs://", "viewfs://", "abfs://", "abfss://")
_DATA = re.compile(
    r"(?i)\.(csv|tsv|tab|psv|json|jsonl|ndjson|parquet|pq|arrows?|feather|ipc|xls[xmb]?|ods)"
    r"(\.(gz|bz2|zst|lz4|xz|zip))?$"
)
# With no file named like data, a folder's files are read as they are (part-00000, day.txt), but not these.
_DOCUMENT = re.compile(
    r"(?i)(^|/)(readme|licen[cs]e)(\.txt)?$|\.(md|rst|html?|pdf|py|ipynb|ya?ml|toml|png|jpe?g)$"
)
# What dqlab, Spark, Hadoop and Dask leave beside the data that they write.
_RESERVED = re.compile(
    r"(?i)_+(manifest\.json|(common_)?metadata|success|(started|committed)_\w+|spark_metadata|temporary|logs"
    r"|quarantine|outputs|tables|states|checkpoints?|delta_log|change_data|symlink_format_manifest|macosx)"
)
# A file that describes the others, or is still being written. It may also be a table, so it is named.
_DOUBTFUL = re.compile(r"(?i)_+(manifest|meta(data)?|schema|te?mp(orary)?)(\b|_).*")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def locate(source: Any, notes: list[str]) -> list[Stored]:
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise errors.BadValue("The list of files to read is empty.")
    for one in sources:
        if not isinstance(one, str | os.PathLike):
            raise errors.BadType(f"Reading takes the path of a file, not a {type(one).__name__}.")
    return [file for one in sources for file in _files(os.fspath(one), notes)]


def _files(source: str, notes: list[str]) -> list[Stored]:
    name, secrets = split_url(source)
    with named(name, secrets):
        if source.startswith("file://"):
            from urllib.request import url2pathname

            top = Stored(name, None, url2pathname(source.removeprefix("file://").removeprefix("localhost")))
        elif _URL.match(source):
            system, path = _system(source)
            top = Stored(name, None, path, system, secrets)
        else:
            top = Stored(name, None, os.path.expanduser(source))
        if file := _as_file(top):
            return [file]
        is_folder = _is_folder(top)
        base, pattern = (top.path, "**/*") if is_folder else _split(top.path)
        listed = dict(_listing(top, base, pattern) if pattern else ())
        visible = _visible(listed, pattern)
        root = base if top.system else os.path.abspath(base)
        found = lakes.current(replace(top, path=root), visible, lambda *where: dict(_listing(top, *where)))
        if is_folder and all(map(_DOCUMENT.search, found)):
            only = f", only {display.printable(display.listing(sorted(found)))}" if found else ""
            raise errors.BadValue(f"it is a folder with no data files{only}.")
        if not found:
            raise FileNotFoundError(errno.ENOENT, "No file matches" if pattern else os.strerror(errno.ENOENT))
    data = {b for b in found if _DATA.search(b)} or {b for b in found if not _DOCUMENT.search(b)}
    if is_folder and (others := found.keys() - data):
        notes.append(f"{name}: left out {_listed(others)}, not named like data. A glob chooses the files.")
        found = {below: size for below, size in found.items() if below in data}
    shown = name if is_folder else _split(name)[0]
    if unread := [b for b in listed if _DATA.search(b) and b not in visible and not _is_bookkeeping(b)]:
        notes.append(f"{name}: left out {_listed(unread)}, marked by _ as no data. A glob chooses the files.")
    return [
        replace(top, name=_join(shown, b), size=found[b], path=_join(root, b), partition=_partition(b))
        for b in sorted(found, key=_naturally)
    ]


def _listed(names: Iterable[str]) -> str:
    return display.printable(display.listing(sorted(names)))


def _system(url: str) -> tuple[Any, str]:
    if url.startswith(_ARROW_SCHEMES):
        from pyarrow import fs

        return fs.FileSystem.from_uri(url)
    try:
        return importlib.import_module("fsspec").core.url_to_fs(url)
    except ImportError as cause:
        scheme = url.partition(":")[0]
        needed = '"fsspec[http]"' if scheme.startswith("http") else f"fsspec and its package for {scheme}"
        raise errors.MissingExtra(f"Reading {scheme} URLs needs more: pip install {needed}.") from cause


def _info(place: Stored) -> tuple[str, int | None]:
    """Whether it is a "file" or a "directory", and its size."""
    if hasattr(place.system, "get_file_info"):
        info = place.system.get_file_info(place.path)
        return info.type.name.lower(), info.size
    try:
        info = place.system.info(place.path)
    except FileNotFoundError as missing:
        if missing.__cause__ and place.path.startswith("http"):  # also a refusal, or no connection
            raise FileNotFoundError(errno.ENOENT, str(missing.__cause__)) from None
        return "", None
    return info["type"], info.get("size")


def _as_file(place: Stored) -> Stored | None:
    if place.system is not None:
        kind, size = _info(place)
        return replace(place, size=size) if kind == "file" else None
    if os.path.isdir(place.path) or (glob.has_magic(place.path) and not os.path.exists(place.path)):
        return None
    if stat.S_ISREG((status := os.stat(place.path)).st_mode):
        # Absolute, for a worker that runs in another folder.
        return replace(place, size=status.st_size, path=os.path.abspath(place.path))
    with open(place.path, "rb") as pipe:
        content = pipe.read()
    return replace(place, size=len(content), content=content)


def _is_folder(place: Stored) -> bool:
    return os.path.isdir(place.path) if place.system is None else _info(place)[0] == "directory"


def _split(path: str) -> tuple[str, str]:
    """The folder before the first wildcard, and the pattern below it."""
    path = path.replace(os.sep, "/")
    if not (magic := re.search(r"[*?\[]", path)):
        return path, ""
    cut = path.rfind("/", 0, magic.start()) + 1
    return path[:cut], path[cut:]


def _listing(top: Stored, base: str, pattern: str) -> Iterator[tuple[str, int | None]]:
    if top.system is None:
        for below in glob.iglob(pattern, root_dir=base or None, recursive=True):
            if os.path.isfile(path := os.path.join(base, below)):
                yield below.replace(os.sep, "/"), os.path.getsize(path)
            elif _DATA.search(below) and not os.path.exists(
                path
            ):  # A broken link is reported when it is read.
                yield below.replace(os.sep, "/"), None
        return
    base = base.rstrip("/")
    if hasattr(top.system, "get_file_info"):
        from pyarrow import fs

        selector = fs.FileSelector(base, allow_not_found=True, recursive="/" in pattern or "**" in pattern)
        sizes = {info.path: info.size for info in top.system.get_file_info(selector) if info.is_file}
    else:
        sizes = {path: info.get("size") for path, info in top.system.find(base, detail=True).items()}
    for path, size in sizes.items():
        if _fits((below := path.removeprefix(base).lstrip("/")).split("/"), pattern.split("/")):
            yield below, size


def _fits(steps: list[str], pattern: list[str]) -> bool:
    if not steps or not pattern:
        return steps == pattern
    if pattern[0] == "**":
        return any(_fits(steps[at:], pattern[1:]) for at in range(len(steps) + 1))
    return fnmatch.fnmatchcase(steps[0], pattern[0]) and _fits(steps[1:], pattern[1:])


def _visible(listed: dict[str, int | None], pattern: str) -> dict[str, int | None]:
    """A name that starts with _ is data if it is a partition, or a file of the same type as the others."""
    spelled = [step for step in pattern.split("/") if step.startswith(("_", "."))]
    hidden = {
        below: [
            step
            for step in below.split("/")
            if step.startswith(("_", ".", "~$")) and not any(fnmatch.fnmatchcase(step, s) for s in spelled)
        ]
        for below in listed
    }
    endings = {_ending(below) for below, steps in hidden.items() if not steps}

    def is_data(below: str, step: str) -> bool:
        if _is_bookkeeping(step):
            return False
        if step != below.rpartition("/")[2]:
            return "=" in step
        return not _DOUBTFUL.fullmatch(step) and (
            _ending(step) in endings if endings else bool(_DATA.search(step))
        )

    return {b: size for b, size in listed.items() if all(is_data(b, step) for step in hidden[b])}


def _ending(below: str) -> str:
    return (f".{found[1]}" if (found := _DATA.search(below)) else os.path.splitext(below)[1]).lower()


def _is_bookkeeping(below: str) -> bool:
    """Also hidden files, and Excel's lock files."""
    return any(step.startswith((".", "~$")) or _RESERVED.fullmatch(step) for step in below.split("/"))


def _join(folder: str, below: str) -> str:
    return f"{folder.rstrip('/')}/{below}" if folder else below


def _naturally(path: str) -> tuple[list[Any], str]:
    """part-2 comes before part-10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", path))], path


def _partition(below: str) -> tuple[tuple[str, str | None], ...]:
    pairs = (step.partition("=") for step in below.split("/")[:-1])
    return tuple(
        (unquote(key), None if value in (_NO_VALUE, "") else unquote(value))
        for key, sign, value in pairs
        if key and sign
    )
