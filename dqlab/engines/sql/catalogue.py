"""What a database says of its tables: their names, primary keys and foreign keys."""

import itertools
from typing import NamedTuple

from sqlglot import exp

from dqlab.common import errors
from dqlab.engines.sql.session import DatabaseSession
from dqlab.engines.sql.syntax import template
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE

# Each gives the catalogue, the schema, the name, whether the name alone finds it, and if it has row ids.
_TABLES = {
    DUCKDB: """SELECT table_catalog, table_schema, table_name, table_catalog = 'temp'
            OR (table_catalog = current_database() AND table_schema = current_schema()),
            table_type <> 'VIEW'
        FROM information_schema.tables WHERE table_catalog <> 'system'
        ORDER BY table_catalog <> 'temp', table_catalog <> current_database()""",
    POSTGRES: """SELECT '', n.nspname::text, c.relname::text, pg_table_is_visible(c.oid),
            c.relkind IN ('r', 'p', 'm')
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT pg_is_other_temp_schema(n.oid)
            AND n.nspname NOT IN ('pg_catalog', 'information_schema')""",
    SQLITE: """SELECT '', schema, name, schema IN ('main', 'temp'), type = 'table' AND NOT wr
        FROM pragma_table_list
        WHERE type <> 'shadow' AND substr(name, 1, 7) <> 'sqlite_' ORDER BY schema <> 'temp'""",
}
# A row for each column of a key, in order: the key, the column, and any parent's schema, name, column.
_KEYS = {
    DUCKDB: """SELECT constraint_index, unnest(constraint_column_names), schema_name, referenced_table,
            unnest(referenced_column_names)
        FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
            AND database_name = {catalog} AND schema_name = {schema} AND table_name = {name}""",
    POSTGRES: """SELECT k.conname::text, a.attname::text, pn.nspname::text, p.relname::text, pa.attname::text
        FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
        JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY u(own, other, place)
        JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = u.own
        LEFT JOIN pg_catalog.pg_class p ON p.oid = k.confrelid
        LEFT JOIN pg_catalog.pg_namespace pn ON pn.oid = p.relnamespace
        LEFT JOIN pg_catalog.pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = u.other
        WHERE k.contype IN ('p', 'f') AND n.nspname = {schema} AND c.relname = {name}
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint w
                WHERE w.oid = k.conparentid AND w.conrelid = k.conrelid)
        ORDER BY k.conname, u.place""",
    SQLITE: """SELECT -1, name, NULL, NULL, NULL, pk FROM pragma_table_info({name}, {schema}) WHERE pk
        UNION ALL SELECT id, "from", {schema}, "table", (
            SELECT p.name FROM pragma_table_info(k."table", {schema}) p
            WHERE coalesce(p.name = k."to" COLLATE NOCASE, p.pk = k.seq + 1)
        ), seq FROM pragma_foreign_key_list({name}, {schema}) k ORDER BY 1, 6""",
}


class Entry(NamedTuple):
    """A table or a view. `label` is the shortest name that finds it."""

    catalog: str
    schema: str
    name: str
    label: str
    has_row_ids: bool

    @property
    def table(self) -> exp.Table:
        return exp.table_(self.name, self.schema, self.catalog or None, quoted=True)


class DeclaredForeignKey(NamedTuple):
    """The values of `columns` are among those of `parent_columns` in `db[parent]`."""

    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]


class Keys(NamedTuple):
    primary: tuple[str, ...] = ()
    foreign: tuple[DeclaredForeignKey, ...] = ()


def entries(session: DatabaseSession) -> list[Entry]:
    found: dict[str, Entry] = {}
    rows = session.records(template(_TABLES[session.dialect]))
    for *place, is_near, has_row_ids in sorted(rows, key=lambda row: not row[3]):
        catalog, schema, name = map(str, place)
        labels = [name] if is_near else []
        labels += [f"{schema}.{name}", f"{catalog}.{schema}.{name}"]
        label = next((label for label in labels if label not in found), labels[-1])
        found[label] = Entry(catalog, schema, name, label, bool(has_row_ids))
    return list(found.values())


def find(session: DatabaseSession, name: str | tuple[str, ...]) -> Entry:
    known = entries(session)
    if (entry := _named(known, name)) is None:
        raise errors.unknown("table", name, sorted(entry.label for entry in known))
    return entry


def _named(known: list[Entry], name: str | tuple[str, ...]) -> Entry | None:
    """As it is spelled, or else in another case, as SQL would find it."""
    if isinstance(name, tuple):
        return next((entry for entry in known if entry[3 - len(name) : 3] == name), None)
    spellings = [(entry.label, entry) for entry in known]
    spellings += [(".".join(parts), e) for e in known for parts in (e[1:3], e[:3], (e.catalog, e.name))]
    exact = (entry for spelled, entry in spellings if spelled == name)
    alike = (entry for spelled, entry in spellings if spelled.lower() == name.lower())
    return next(itertools.chain(exact, alike), None)


def keys_of(session: DatabaseSession, entry: Entry) -> Keys:
    """SQLite lets a foreign key name a parent that is not there. Such a key is left out."""
    names = {field: exp.Literal.string(str(value)) for field, value in entry._asdict().items()}
    with session.snapshot():
        rows, known = (
            session.records(template(_KEYS[session.dialect], session.dialect, **names)),
            entries(session),
        )
    primary, foreign = tuple[str, ...](), []
    for _, group in itertools.groupby(rows, lambda row: row[0]):
        own = list(group)
        columns, (schema, name) = tuple(str(row[1]) for row in own), own[0][2:4]
        near = [one for one in known if one[:2] == (entry.catalog, schema)]
        if not name:
            primary = columns
        elif (parent := _named(near, f"{schema}.{name}")) and all(row[4] for row in own):
            foreign.append(DeclaredForeignKey(columns, parent.label, tuple(str(row[4]) for row in own)))
    return Keys(primary, tuple(foreign))
