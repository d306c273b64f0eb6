"""`init`: a config and rule files for the tables of a folder or a database."""

import contextlib
import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dqlab.common import addresses, display, errors
from dqlab.common.files import FileVersions, as_path
from dqlab.common.secrets import split_url
from dqlab.common.types import FilePath
from dqlab.project import config
from dqlab.project.config import TableConfig
from dqlab.project.store import FILE_NAME
from dqlab.project.suggesting import config_text, databases, folders, layout, learning
from dqlab.project.suggesting.samples import FoundTable
from dqlab.validation.rule import Rule
from dqlab.validation.rule_files import rule_file, updates

_DATABASE_ENDINGS = frozenset({".sqlite", ".sqlite3", ".db", ".db3", ".duckdb", ".ddb"})
_OF_REMOTE_FILES = frozenset({"s3", "gs", "gcs", "az", "abfs", "abfss", "hdfs", "http", "https", "file"})


class _Row(NamedTuple):
    table: str
    loads: str
    time: str
    key: str
    parents: str
    rules: str


@dataclass(repr=False)
class Started(display.Result):
    """What `init` wrote. The `notes` say what it left out or guessed, and what the user has to do."""

    path: Path
    is_new: bool
    rows: list[_Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def _heading(self) -> str:
        shown, tables = display.printable(os.path.relpath(self.path)), display.count(len(self.rows), "table")
        if not self.rows:
            return f"Nothing to add to {shown}. `dqlab suggest` revises its rules."
        return f"Wrote {shown} with {tables}." if self.is_new else f"Added {tables} to {shown}."

    def _table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows).map(display.printable)

    def _notes(self) -> list[str]:
        return self.notes


def start(source: FilePath, path: FilePath) -> Started:
    """Nothing is written until all is learned, and the config is written last."""
    given = config.FILE.path(path).absolute()
    file = given if given.suffix in (".yaml", ".yml") else given / config.NAME
    versions = FileVersions()
    text = config.FILE.read(file, versions) if file.exists() else ""
    held = config.parsed(text, file).tables if text.strip() else {}
    started = Started(file, is_new=not held)
    with contextlib.ExitStack() as connections:
        found = _found(source, file.parent, connections, started.notes)
        new = _named(found, held, file.parent, started.notes)
        samples = {one.sample.name: one.sample for one in found if one.sample.name in {*held, *new}}
        rules = learning.learned(samples, list(new), are_judged=False)
    if new:
        entries = {name: one.settings for name, one in new.items()}
        text = config_text.with_tables(text, entries) if held else config_text.new(entries)
        config.parsed(text, file)
        started.rows = [_write_rules(one, rules[name].short, file.parent) for name, one in new.items()]
        versions.write(file, text.encode(), config_text.PARSED if held else config.FILE.file_kind)
    return started


def _found(
    source: FilePath, home: Path, connections: contextlib.ExitStack, notes: list[str]
) -> list[FoundTable]:
    def of_database_file(file: Path) -> list[FoundTable]:
        database = connections.enter_context(databases.opened(str(file), home))
        return databases.sampled(database, databases.url_of(file, home, database.dialect), notes)

    if isinstance(source, str) and (scheme := addresses.scheme(source) or source.startswith("${")):
        shown = split_url(source)[0]
        if scheme in _OF_REMOTE_FILES:
            raise errors.BadValue(
                f"init looks through local folders and databases. Copy some loads of {shown} to a folder, "
                "start from that, and then change each table's source."
            )
        if scheme in ("sqlite", "duckdb") and "${" not in source:
            found = of_database_file(as_path(source.partition(":///")[2]).absolute())
        else:
            database = connections.enter_context(databases.opened(source, home))
            found = databases.sampled(database, databases.without_password(source, notes), notes)
    else:
        place = Path(os.path.abspath(as_path(source)))
        shown = "the source" if "=" in place.name and not place.exists() else str(source)
        if not place.exists():
            raise errors.MissingFile(f"Cannot read {shown}: there is no such folder or file.")
        folder, paths = (place, layout.paths_in(place)) if place.is_dir() else (place.parent, [place])
        stored = [path for path in paths if _is_database(path)]
        found = _of_files(
            folder, [path for path in paths if path.suffix != ".db" and path not in stored], home, notes
        )
        for file in stored:
            try:
                found += of_database_file(file)
            except errors.Error as error:
                notes.append(f"Left out {file.name}. {error}")
    if not found:
        raise errors.BadValue(display.printable(" ".join([f"No table was found in {shown}.", *notes])))
    return found


def _is_database(path: Path) -> bool:
    if path.name == FILE_NAME or path.name.endswith((".yaml.db", ".yml.db")):
        return False
    return path.suffix.lower() in _DATABASE_ENDINGS


def _of_files(folder: Path, paths: Sequence[Path], home: Path, notes: list[str]) -> list[FoundTable]:
    # A path that climbs far out of the project would break when that is moved.
    way = Path(os.path.relpath(folder, home))
    prefix = (folder if way.parts[:2] == ("..", "..") else way).as_posix()
    tables = layout.tables_in(folder, paths, notes) if paths else []
    return folders.sampled(tables, "" if prefix == "." else f"{prefix}/", folder, notes)


def _named(
    found: Sequence[FoundTable], held: Mapping[str, TableConfig], home: Path, notes: list[str]
) -> dict[str, FoundTable]:
    """The tables that the config lacks. The others take the names that it gives them."""
    new: dict[str, FoundTable] = {}
    taken = [os.path.normpath(own.rules).replace(os.sep, "/") for own in held.values() if own.rules]
    renamed = {}
    for one in found:
        name = one.sample.name
        known = next((n for n, own in held.items() if _is_same(one, n, own, home)), None)
        if known is None and name in new:
            known = next(
                f"{name}_{n}" for n in range(2, len(found) + 2) if f"{name}_{n}" not in {*new, *held}
            )
            one.settings |= {"table": name} if "connection" in one.settings else {}
        elif known is None and name in held:
            notes.append(f"Left out {name}: the config has a table of that name, with another source.")
        one.sample.name = renamed[one.settings.get("connection"), name] = known or name
        if one.sample.name in held:
            continue
        path = config_text.rule_path(one.sample.name, taken)
        if held and (home / path).exists():
            notes.append(f"Left out {name}, which was taken out of the config. Delete {path} to get it back.")
            continue
        taken.append(path)
        one.settings["rules"], new[one.sample.name] = path, one
    for one in found:
        links = (
            link._replace(parent=renamed[one.settings.get("connection"), link.parent])
            for link in one.sample.links
        )
        one.sample.links = [link for link in links if link.parent in {*held, *new}]
    return new


def _is_same(found: FoundTable, name: str, held: TableConfig, home: Path) -> bool:
    """Whether a table of the config is this one, though it may have been renamed or its source respelled."""
    if held.source is None or "source" not in found.settings:
        return (
            held.connection is not None
            and "connection" in found.settings
            and (held.table or name) == found.sample.name
        )

    options = found.settings.get("read")
    if isinstance(options, dict) and "sheet" in options and options["sheet"] != held.reading.get("sheet"):
        return False

    def files(source: object) -> set[str]:
        patterns = (str(source), f"{source}/**")
        paths = (home / path for one in patterns for path in glob.glob(one, root_dir=home, recursive=True))
        return {os.path.normpath(path) for path in paths if path.is_file()}

    return not files(os.path.expanduser(held.source)).isdisjoint(files(found.settings["source"]))


def _write_rules(table: FoundTable, rules: Sequence[Rule], home: Path) -> _Row:
    sample, file = table.sample, home / str(table.settings["rules"])
    if not (is_kept := file.exists()):
        updates.make_folder_of(file)
        FileVersions().write(file, updates.to_yaml(rules).encode(), rule_file.FILE.file_kind)
    keys = [rule for rule in rules if rule.kind == "primary_key" and not is_kept]
    parents = [rule.parameters["table"] for rule in rules if rule.kind == "foreign_key" and not is_kept]
    increment = "new rows" if "connection" in table.settings else "each file"
    return _Row(
        sample.name,
        "whole table" if sample.is_snapshot else increment,
        sample.time or "",
        ", ".join(str(label) for key in keys for label in key.columns),
        ", ".join(dict.fromkeys(parents)),
        "yours, kept" if is_kept else str(len(rules)),
    )
