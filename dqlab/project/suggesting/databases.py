"""The tables of a database and the keys that it declares, as `init` and `suggest` find them."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from dqlab.common import errors, secrets
from dqlab.common.addresses import Address
from dqlab.engines.sql.database import Database
from dqlab.engines.sql.syntax import template
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE
from dqlab.project.suggesting import timing
from dqlab.project.suggesting.learning import DECLARED
from dqlab.project.suggesting.samples import FoundTable, Key, Link, TableSample, keys_in
from dqlab.project.suggesting.tuning import TUNING

# The schema and name of each view and partition. Their rows are those of other tables.
_DERIVED = {
    DUCKDB: "SELECT schema_name, view_name FROM duckdb_views()",
    POSTGRES: """SELECT n.nspname::text, c.relname::text FROM pg_catalog.pg_class c
        JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'v' OR c.relispartition""",
    SQLITE: "SELECT schema, name FROM pragma_table_list WHERE type IN ('view', 'virtual')",
}
_LOGIN = re.compile(r"([^/]*://[^/:@]*:)[^/?@]+(@[^@]*)")


def without_password(url: str, notes: list[str]) -> str:
    """The URL to write down."""
    if not secrets.secrets_in(url) and not secrets.has_password(url):
        return url
    database = re.search(r"/([A-Za-z]\w*)$", secrets.split_url(url)[0].partition("://")[2])
    name = database[1].upper() if database else "DATABASE"
    if (login := _LOGIN.fullmatch(url)) and "%" not in url:
        written = f"{login[1]}${{{name}_PASSWORD}}{login[2]}"
        if not secrets.secrets_in(written):
            notes.append(f"The password was not written. Set {name}_PASSWORD to it before you check.")
            return written
    notes.append(f"The URL has a password, and was not written. Set {name}_URL to the URL before you check.")
    return f"${{{name}_URL}}"


def url_of(file: Path, home: Path, dialect: str) -> str:
    return f"{dialect}:///{Path(os.path.relpath(file, home)).as_posix()}"


def opened(url: str, home: Path) -> Database:
    address = Address.fill(url, "The connection")
    try:
        return Database(address.text, home)
    except errors.Error as error:
        raise type(error)(f"{address.hide(str(error))}." if "${" in url else str(error)) from None


def sampled(database: Database, connection: str, notes: list[str]) -> list[FoundTable]:
    """Views are left out, unless there is nothing else. Keep the database open until the keys are found."""
    rows = database.records(template(_DERIVED[database.dialect]))
    derived = {f"{schema}.{name}" for schema, name in rows}
    derived |= {str(name) for _, name in rows}
    names = [name for name in database.tables if name not in derived] or database.tables
    tables, found = {}, []
    for name in names:
        try:
            sample = _sample(table := database[name])
        except errors.Error as error:
            notes.append(f"Left out {name}. {error}")
            continue
        settings: dict[str, object] = {"connection": connection}
        if sample.time is not None:
            settings |= {"time": sample.time} | ({"snapshot": True} if sample.is_snapshot else {})
        tables[name] = table
        found.append(FoundTable(sample, settings))
    declare({one.sample.name: one.sample for one in found}, tables)
    return found


def declare(samples: Mapping[str, TableSample], tables: Mapping[str, DatabaseTable]) -> None:
    """`tables` are those of one database, by their names in the project.

    If it declares any foreign key, it is taken to declare them all.
    """
    names = {table.name: name for name, table in tables.items()}
    has_links = any(table.foreign_keys for table in tables.values())
    for name, table in tables.items():
        sample = samples[name]
        sample.are_links_declared = has_links
        if table.primary_key:
            sample.key, sample.is_key_declared = table.primary_key, True
        sample.links += [
            Link(key.columns, names[key.parent], key.parent_columns, DECLARED)
            for key in table.foreign_keys
            if key.parent in names
        ]


def _sample(table: DatabaseTable) -> TableSample:
    def keys(key: Key) -> Iterator[pd.DataFrame]:
        yield table.to_frame(table.select_values(list(map(str, key))))

    frame = table.to_frame(table.select_values().limit(TUNING.most_rows))
    others = keys_in(keys) if len(frame) == TUNING.most_rows else None
    sample = TableSample(table.name, [frame], is_snapshot=True, other_keys=others)
    sample.time = timing.time_column(sample)
    sample.is_snapshot = not timing.is_appended_to(sample)
    sample.load_count = 1 if sample.is_snapshot else timing.day_count(sample)
    return sample
