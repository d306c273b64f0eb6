"""Which files of a folder are one table, by their names and their columns."""

import glob
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

import pandas as pd

from dqlab.common import display, errors
from dqlab.io import whole
from dqlab.io.opening import Opened
from dqlab.io.reading import frame_of
from dqlab.io.sources import locating
from dqlab.io.sources.stored import Stored
from dqlab.project.sources.base import date_in
from dqlab.project.suggesting.samples import as_text, unwarned

_ENDING = re.compile(r"(?i)(\.(snappy|zstd|gz))?\.[a-z]\w{0,7}(\.(gz|bz2|zst|lz4|xz|zip))?$")
# What differs from load to load: a partition's value, a UUID or a digest; and a number, a date or a time.
_OF_ANY_SPELLING = re.compile(r"(?<==)[^/]+(?=/)|(?<![^\W_])[0-9a-f]{8}(-?[0-9a-f]{4}){2,}(?![^\W_])")
_PARTITION = re.compile(r"(^|/)[\w.-]+=")
_DIGITS = re.compile(r"\d+([-_.:T +]\d+)*Z?")
_COPY = re.compile(r"(?i)^copy of |( ?\(\d+\)|[-_. ]+\(?(copy|backup|bak|old|orig)( \d+)?\)?)$")
# Words of a path that do not say what a table holds.
_FILLERS = re.compile(r"(?i)parts?|chunk|batch|data|file|export|dump|latest|current|output|c|v|q|w")
_DOCUMENT = re.compile(r"(?i)readme|licen[cs]e|notes|requirements|todo")
_NOT_DATA_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages"})
_NUMBER, _ANY = "\0", "\1"


@dataclass(frozen=True)
class DataFile:
    """`below` is its path from the folder."""

    below: str
    stored: Stored

    @property
    def stem(self) -> str:
        return _ENDING.sub("", self.below)

    @property
    def date(self) -> pd.Timestamp | None:
        return date_in(self.below)

    def read(self, options: Mapping[str, object]) -> pd.DataFrame:
        with unwarned():
            return frame_of(whole.load(Opened(self.stored.name, options, self.stored)))

    @cached_property
    def head(self) -> pd.DataFrame:
        """Its first rows as they are stored, or no columns if it cannot be read."""
        try:
            return Opened(self.stored.name, {}, self.stored).head(self.stored, 1 << 16).batch.to_pandas()
        except (errors.Error, ValueError):
            return pd.DataFrame()


@dataclass
class FileTable:
    """`source` is a path or a pattern from the folder. `files` are oldest first, and read with `options`."""

    name: str
    source: str
    files: list[DataFile]
    options: dict[str, object] = field(default_factory=dict)

    @property
    def is_one_file(self) -> bool:
        return self.source == self.files[0].below

    def source_from(self, prefix: str) -> str:
        """A bracket in a name must not be taken for a wildcard."""
        is_folder = self.files[0].below.startswith(f"{self.source}/")
        if not (self.is_one_file or is_folder):
            return glob.escape(prefix) + self.source
        escaped = glob.escape(path := prefix + self.source)
        return f"{escaped}/**/*" if is_folder and escaped != path else escaped


def paths_in(folder: Path) -> list[Path]:
    """Without those of hidden folders and of installed packages."""
    found, met = [], set()
    for root, folders, names in os.walk(folder, followlinks=True):
        if "pyvenv.cfg" in names or "conda-meta" in folders or (real := os.path.realpath(root)) in met:
            folders.clear()
            continue
        met.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_DATA_FOLDERS)
        found += [Path(root, name) for name in sorted(names) if name[0] != "."]
    return found


def tables_in(folder: Path, paths: Sequence[Path], notes: list[str]) -> list[FileTable]:
    files = _without_copies(_data_files(folder, paths, notes), notes)
    taken = {file.below for file in files}
    texts = (path.relative_to(folder).as_posix() for path in paths if path.suffix in (".txt", ".dat"))
    if others := [below for below in texts if below not in taken and not _DOCUMENT.search(below)]:
        notes.append(
            f"Left out, as not named like data: {display.listing(others)}. To add one, give its path."
        )
    by_folder = defaultdict(list)
    for template, own in _series(files):
        by_folder[_fixed_folder(template)].append((template, own))
    tables = []
    for fixed, groups in by_folder.items():
        inside = [file for file in files if file.below.startswith(f"{fixed}/")]
        is_alone = bool(fixed) and len(inside) == sum(len(own) for _, own in groups)
        if is_alone and _are_one_table(groups):
            name = _name(groups[0][0] if len(groups) == 1 else f"{fixed}/", folder)
            tables.append(FileTable(name, fixed, _in_order(inside)))
        else:
            tables += [FileTable(_name(t, folder), _pattern(t, own), _in_order(own)) for t, own in groups]
    return sorted(
        _named_apart([own for table in tables for own in _by_sheet(table)]),
        key=lambda table: table.name.lower(),
    )


def _by_sheet(table: FileTable) -> list[FileTable]:
    """Each sheet of a workbook that has several is a table, unless it is only a cover."""
    newest = table.files[-1]
    if not re.search(r"(?i)\.(xls[xmb]?|ods)$", newest.below) or newest.head.empty:
        return [table]
    import python_calamine as calamine

    with calamine.CalamineWorkbook.from_path(newest.stored.path) as book:
        visible = [
            one.name for one in book.sheets_metadata if one.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheets = [one.name for one in map(book.get_sheet_by_name, visible) if min(one.height, one.width) > 1]
    if len(sheets) < 2:
        return [table]
    return [FileTable(sheet, table.source, table.files, {"sheet": sheet}) for sheet in sheets]


def _data_files(folder: Path, paths: Sequence[Path], notes: list[str]) -> list[DataFile]:
    def located(among: Sequence[Path]) -> list[DataFile]:
        found = locating.locate(folder, [], map(str, among))
        return [DataFile(Path(os.path.relpath(file.path, folder)).as_posix(), file) for file in found]

    try:
        return located(paths)
    except errors.Error:
        pass
    # A folder that is refused, such as that of an Iceberg table, must not hide the others.
    files = []
    for top, own in itertools.groupby(paths, lambda path: path.relative_to(folder).parts[0]):
        try:
            files += located(list(own))
        except errors.Error as error:
            if (folder / top).is_dir():
                notes.append(f"Left out {top}. {error}")
    return files


def _without_copies(files: list[DataFile], notes: list[str]) -> list[DataFile]:
    stems = {PurePosixPath(file.stem) for file in files}

    def is_copy(stem: PurePosixPath) -> bool:
        return (name := _COPY.sub("", stem.name)) != stem.name and stem.parent / name in stems

    if copies := [file.below for file in files if is_copy(PurePosixPath(file.stem))]:
        notes.append(f"Left out, as named like a copy: {display.listing(copies)}.")
    return [file for file in files if file.below not in copies]


def _template(stem: str) -> str:
    marked = _DIGITS.sub(_NUMBER, _OF_ANY_SPELLING.sub(_ANY, stem))
    # Spark's part-00000-UUID-c000 varies as a whole.
    return re.sub(f"([{_NUMBER}{_ANY}])[-_.]{_ANY}[^/]*", _ANY, marked)


def _series(files: list[DataFile]) -> Iterator[tuple[str, list[DataFile]]]:
    """Files whose names differ only in their numbers. A file that stands alone has its stem as a template."""
    groups = defaultdict(list)
    for file in files:
        groups[_template(file.stem)].append(file)
    for template, own in groups.items():
        is_numbered = len({file.stem for file in own}) > 1 and _have_like_columns(own)
        is_part = "/" in template and not _words(template.rpartition("/")[2]) and _varies(template)
        if _varies(template) and (
            own[0].date is not None or is_numbered or is_part or _PARTITION.search(template)
        ):
            yield template, own
        else:
            yield from ((file.stem, [file]) for file in own)


def _varies(template: str) -> bool:
    return _NUMBER in template or _ANY in template


def _fixed_folder(template: str) -> str:
    return "/".join(itertools.takewhile(lambda step: not _varies(step), template.split("/")[:-1]))


def _have_like_columns(files: Sequence[DataFile]) -> bool:
    """A table may gain or lose a few over time. Only some of many files are opened."""
    each = [set(file.head.columns) for file in files[:: max(len(files) // 8, 1)]]
    return all(3 * len(a & b) >= 2 * len(a | b) for a, b in itertools.pairwise(filter(None, each)))


def _are_one_table(groups: list[tuple[str, list[DataFile]]]) -> bool:
    """Whether all that a folder holds are loads of one table, such as jan.csv and feb.csv."""
    if len(groups) == 1:
        return _varies(groups[0][0])
    newest, sizes = [own[-1] for _, own in groups], [len(own) for _, own in groups]
    if not _have_like_columns(newest):
        return False
    if 3 * max(sizes) > 2 * sum(sizes):
        return True
    if sum(_varies(template) and bool(_words(template.rpartition("/")[2])) for template, _ in groups) > 1:
        return False
    # colors.csv and sizes.csv may both be an id and a name, but then each counts from the start.
    firsts = [as_text(file.head.iloc[:, 0]) for file in newest if file.head.size]
    if len(firsts) < 2 or min(file.head.shape[1] for file in newest if file.head.size) < 3:
        return False
    return not all(first.is_unique for first in firsts) or pd.concat(firsts).is_unique


def _words(step: str) -> list[str]:
    pieces = re.split(f"[-_. ]*[{_NUMBER}{_ANY}][-_. ]*", step) if not _PARTITION.match(step) else []
    return [piece for piece in pieces if piece and not _FILLERS.fullmatch(piece)]


def _name(template: str, folder: Path) -> str:
    """The last step of the path that says something."""
    steps = [*reversed(template.split("/")), folder.name]
    found = next(filter(None, map(_words, steps)), None)
    return "_".join(found) if found else next((s for s in steps if s and not _varies(s)), "data")


def _pattern(template: str, files: list[DataFile]) -> str:
    """It asks for a digit, so that orders_* does not take in orders_items, now or later."""
    if not _varies(template):
        return files[0].below
    endings = {file.below.removeprefix(file.stem) for file in files}
    pattern = glob.escape(template) + (glob.escape(endings.pop()) if len(endings) == 1 else ".*")
    pattern = pattern.replace(_ANY, "*")
    is_long = all(len(number) > 1 for file in files for number in re.findall(r"\d[-_.\d]*\d|\d", file.stem))
    before_a_word = "[0-9]*[0-9]" if is_long and not re.search(r"\dZ", files[0].stem) else "[0-9]*"
    return re.sub(f"{_NUMBER}(?=[-_ ])", before_a_word, pattern).replace(_NUMBER, "[0-9]*")


def _in_order(files: list[DataFile]) -> list[DataFile]:
    dated = [(file.date, at) for at, file in enumerate(files) if file.date is not None]
    return [files[at] for _, at in sorted(dated)] if len(dated) == len(files) else files


def _named_apart(tables: list[FileTable]) -> list[FileTable]:
    """Tables of one name get that of their folder, or else their ending. Case may not tell files apart."""
    for longer in (
        lambda table: "_".join([*_words(_template(table.files[0].stem).partition("/")[0]), table.name]),
        lambda table: f"{table.name}_{table.files[0].below.rpartition('.')[2]}",
        lambda table: f"{table.name}_{tables.index(table) + 1}",
    ):
        counts = Counter(table.name.lower() for table in tables)
        for table in tables:
            if counts[table.name.lower()] > 1 and (name := longer(table)) != f"{table.name}_{table.name}":
                table.name = name
    return tables
