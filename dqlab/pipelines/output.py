"""The folder of a job's output: where it may be, and whether it still holds what the job wrote."""

import fnmatch
import glob
import json
import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from dqlab.common import display, errors
from dqlab.pipelines import manifest
from dqlab.pipelines.manifest import FileRecord, file_digest


class OutputStatus(NamedTuple):
    status: Literal["present", "missing", "replaced", "damaged"]
    message: str = ""


def is_taken(folder: Path) -> bool:
    return os.path.exists(folder / manifest.NAME)


def check_new(output: Path, inputs: Iterable[object]) -> None:
    """Refuses a folder in which the output would erase something, or become a part of another dataset."""
    if output == Path.cwd().resolve() or os.path.ismount(output):
        raise errors.BadValue(f"The output comes into view by a rename, so name a folder inside {output}.")
    try:
        is_full = output.exists() and (not output.is_dir() or any(output.iterdir()))
    except OSError as cause:
        raise errors.file_problem("write to", output, cause) from cause
    if is_full and not is_taken(output):
        raise errors.BadValue(f"{output} is there already, and an output is written once. Name a new folder.")
    for source in inputs:
        if isinstance(source, str) and _would_read(source, output):
            raise errors.BadValue(f"{output} is inside the source {source}, which a job never changes.")
    for parent in output.parents:
        if _key_in(parent):
            raise errors.BadValue(
                f"{output} is inside {parent}, the output of another job. Name a new folder."
            )


def _would_read(source: str, output: Path) -> bool:
    source = source.removeprefix("file://")
    if os.path.isdir(source):
        return output.is_relative_to(os.path.realpath(source))
    if not glob.has_magic(source) or "://" in source:
        return False
    pattern = Path(os.path.realpath(source)).parts
    return any(_matches((*output.parts, f"part-000000{end}"), pattern) for end in (".parquet", ".arrow"))


def _matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**":
        return any(_matches(path[at:], pattern[1:]) for at in range(len(path) + 1))
    return fnmatch.fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])


def _key_in(folder: Path) -> str | None:
    try:
        held = json.loads((folder / manifest.NAME).read_bytes())
        return str(held["key"]) if held["format"] == manifest.FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def state_of(folder: Path, key: str, files: Iterable[FileRecord], *, by_digest: bool = False) -> OutputStatus:
    """Whether `folder` holds these `files` of the job `key`. Sizes are quick to compare, and digests sure."""
    if (found := _key_in(folder)) not in (key, None):
        return OutputStatus("replaced", f"The output of {key} is gone: {folder} now holds the job {found}.")
    wrong = [own.path for own in files if not _is_intact(folder, own, by_digest or found is None)]
    if not os.path.isdir(folder) or (wrong and found is None):
        advice = "If it has moved, open it with Job.load(folder)."
        return OutputStatus("missing", f"The output is no longer in {folder}. {advice}")
    if wrong:
        advice = "Restore a copy, or remove the folder and run the job again."
        return OutputStatus(
            "damaged",
            f"The output in {folder} is damaged: {display.listing(wrong)} changed or went. {advice}",
        )
    return OutputStatus("present")


def _is_intact(folder: Path, file: FileRecord, by_digest: bool) -> bool:
    path = file.inside(folder)
    try:
        return path.stat().st_size == file.bytes and (not by_digest or file_digest(path) == file.digest)
    except OSError:
        return False


def is_private(folder: Path) -> bool:
    """Whether some users of the machine cannot enter it."""
    return not all(
        own.stat().st_mode & stat.S_IXOTH for own in (folder, *folder.parents) if os.path.exists(own)
    )
