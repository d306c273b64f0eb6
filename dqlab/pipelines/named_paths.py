"""The files and folders that the texts in the user's code may stand for."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence

_MOST_FOLDERS = 10
_DATA_FILE = re.compile(
    r"(?<![\w./*{}%~-])[\w./*{}%~-]*\.(?:csv|tsv|txt|jsonl?|ya?ml|toml|ini|parquet|arrow|feather|xlsx?|db"
    r"|duckdb|sqlite3?|pkl|npy|npz|h5|nc)(?:\.gz)?(?![\w.])"
)
_FIELD = re.compile(r"\{\w*\}|%[sd]")


def existing(texts: Sequence[str]) -> list[str]:
    """Each of the texts that is a path, alone or below a folder that is among them."""
    # Signs alone, such as "." and "/", are mostly separators.
    names = [text for text in texts if any(map(str.isalnum, text))]
    paths = [os.path.expanduser(name.rpartition(":///")[2].partition("*")[0]) for name in names]
    return [path for path in _placed(list(filter(None, paths)), texts) if os.path.exists(path)]


def patterns(texts: Sequence[str]) -> list[str]:
    """The names of data files, which need not exist, with * for what the code fills in.

    f"rates_{year}.csv" leaves the texts "rates_" and ".csv", one after the other.
    """
    found = []
    for before, text in itertools.pairwise(["", *texts]):
        for name in _DATA_FILE.findall(text) if "://" not in text else ():
            if name[0] in "._-" and not name.startswith(("./", "../")) and before.endswith((*"_-/",)):
                name = f"{before}*{name}"
            if "://" not in name and not os.path.basename(name).startswith("."):
                found.append(os.path.expanduser(_FIELD.sub("*", name)))
    return [path for path in _placed(found, texts) if os.path.isdir(os.path.dirname(path.partition("*")[0]))]


def matches(pattern: str) -> list[str]:
    return sorted(glob.glob("*".join(map(glob.escape, pattern.split("*")))))


def _placed(paths: Sequence[str], texts: Sequence[str]) -> Iterator[str]:
    named = (os.path.expanduser(text) for text in texts if any(map(str.isalnum, text)))
    folders = list(itertools.islice(filter(os.path.isdir, named), _MOST_FOLDERS))
    for folder, path in itertools.product(["", *folders], paths):
        yield os.path.abspath(os.path.join(folder, path.lstrip("/")) if folder else path)
