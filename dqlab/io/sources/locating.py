"""The files that a path, a glob, a folder or a URL stands for."""

import errno
import fnmatch
import glob
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import unquote

from dqlab.common import display, errors
from dqlab.common.secrets import split_url
from dqlab.io.sources import lakes
from dqlab.io.sources.stored import Stored, named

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


def locate(source: object, notes: list[str], among: Iterable[str] | None = None) -> list[Stored]:
    """`among` has some paths that fit a local pattern or folder, which is then not listed."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise errors.BadValue("The list of files to read is empty.")
    return [file for path in list(map(_path, sources)) for file in _files(path, notes, among)]


def _path(source: object) -> str:
    if not isinstance(source, str | os.PathLike):
        raise errors.BadType(f"Reading takes the path of a file, not a {type(source).__name__}.")
    return os.fspath(source)


def _files(source: str, notes: list[str], among: Iterable[str] | None) -> list[Stored]:
    # pyarrow.fs loads the libraries of all its clouds, which `dqlab --help` need not wait for.
    from pyarrow.fs import FileType

    from dqlab.io.sources.file_systems import file_system

    name, secrets = split_url(source)
    with named(name, secrets):
        system, path = file_system(source)
        top = _at(Stored(name, None, path, system, secrets), path)
        if (info := top.info()).type == FileType.File:
            return [replace(top, size=info.size)]
        if info.type == FileType.Unknown and top.is_local:
            with open(top.path, "rb") as pipe:  # pyarrow opens only what can seek.
                content = pipe.read()
            return [replace(top, size=len(content), content=content)]
        is_folder = info.type == FileType.Directory
        base, pattern = (path, "**/*") if is_folder else _split(path)
        root = _at(top, base or os.curdir)
        listed = _listing(root, pattern, among) if pattern else {}
        visible = _visible(listed, pattern)
        found = lakes.current(root, visible, lambda folder, pattern: _listing(_at(top, folder), pattern))
        if is_folder and all(map(_DOCUMENT.search, found)):
            only = f", only {display.printable(display.listing(sorted(found)))}" if found else ""
            raise errors.BadValue(f"it is a folder with no data files{only}.")
        if not found:
            raise FileNotFoundError("No file matches" if pattern else os.strerror(errno.ENOENT))
    data = {b for b in found if _DATA.search(b)} or {b for b in found if not _DOCUMENT.search(b)}
    if is_folder and (others := found.keys() - data):
        notes.append(f"{name}: left out {_listed(others)}, not named like data. A glob chooses the files.")
        found = {below: size for below, size in found.items() if below in data}
    shown = name if is_folder else _split(name)[0]
    if unread := [b for b in listed if _DATA.search(b) and b not in visible and not _is_bookkeeping(b)]:
        notes.append(f"{name}: left out {_listed(unread)}, marked by _ as no data. A glob chooses the files.")
    return [
        replace(top, name=_join(shown, b), size=found[b], path=_join(root.path, b), partition=_partition(b))
        for b in sorted(found, key=_naturally)
    ]


def _listed(names: Iterable[str]) -> str:
    return display.printable(display.listing(sorted(names)))


def _at(place: Stored, path: str) -> Stored:
    """A local path is made absolute, for a worker that runs in another folder."""
    return replace(place, path=os.path.abspath(path) if path and place.is_local else path)


def _split(path: str) -> tuple[str, str]:
    """The folder before the first wildcard, and the pattern below it."""
    path = path.replace(os.sep, "/")
    if not (magic := re.search(r"[*?\[]", path)):
        return path, ""
    cut = path.rfind("/", 0, magic.start()) + 1
    return path[:cut], path[cut:]


def _listing(folder: Stored, pattern: str, among: Iterable[str] | None = None) -> lakes.Sizes:
    """The files that fit, by their path from the folder. There are none if it is no folder."""
    from pyarrow.fs import FileSelector, FileType

    base = folder.path.rstrip("/")
    if folder.is_local:
        # pyarrow's listing drops a broken link without a word, and walks folders that the pattern rules out.
        names = glob.iglob(pattern, root_dir=folder.path, recursive=True)
        if among is not None:
            names = (os.path.relpath(path, folder.path) for path in among)
        infos = {
            below.replace(os.sep, "/"): replace(folder, path=f"{base}/{below}").info() for below in names
        }
    else:
        selector = FileSelector(base, allow_not_found=True, recursive="/" in pattern or "**" in pattern)
        try:
            infos = {i.path.removeprefix(base).lstrip("/"): i for i in folder.system.get_file_info(selector)}
        except NotADirectoryError:
            return {}
        infos = {below: info for below, info in infos.items() if _fits(below.split("/"), pattern.split("/"))}
    # A broken link is reported when it is read.
    return {
        below: info.size
        for below, info in infos.items()
        if info.is_file or (info.type == FileType.NotFound and _DATA.search(below))
    }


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


def _naturally(path: str) -> tuple[list[int | str], str]:
    """part-2 comes before part-10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", path))], path


def _partition(below: str) -> tuple[tuple[str, str | None], ...]:
    pairs = (step.partition("=") for step in below.split("/")[:-1])
    return tuple(
        (unquote(key), None if value in (_NO_VALUE, "") else unquote(value))
        for key, sign, value in pairs
        if key and sign
    )
