"""Real databases for tests: DuckDB and SQLite in the process, and a PostgreSQL server on 127.0.0.1."""

import contextlib
import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import uuid

import pandas as pd
import pyarrow as pa
import pytest

import dqlab

DIALECTS = ("duckdb", "sqlite", "postgres")


@contextlib.contextmanager
def running_postgres(*settings):
    """Gives its address. PostgreSQL refuses to run as root."""
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))]
    if not (initdb := next(filter(None, found), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL's programs")
    programs, user = os.path.dirname(initdb), "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [f"{programs}/{program}", "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--no-sync", "--username=ann", "--encoding=UTF8", "--no-locale")
        options = " ".join([f"-h 127.0.0.1 -p {port} -k '' -F", *settings])
        run("pg_ctl", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield f"ann@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as address:
        yield address


def quoted(name):
    return '"{}"'.format(name.replace('"', '""'))


def _declared(kind):
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision}, {kind.scale})"
    names = {"is_integer": "bigint", "is_floating": "float8", "is_boolean": "boolean", "is_date": "date"}
    return next((name for test, name in names.items() if getattr(pa.types, test)(kind)), "text")


class Sandbox:
    """An empty database: the user's `connection`, which commits each statement, and dqlab's `db` on it."""

    def __init__(self, dialect, connection, url):
        self.dialect, self.connection, self.url = dialect, connection, url
        self.db = dqlab.connect(connection)

    def execute(self, *statements):
        for statement in statements:
            self.connection.execute(statement)

    def load(self, name, rows):
        """Makes or replaces a table from a frame or an Arrow table, which can hold NaN. Gives `db[name]`."""
        rows = pa.Table.from_pandas(rows, preserve_index=False) if isinstance(rows, pd.DataFrame) else rows
        columns = ", ".join(f"{quoted(field.name)} {_declared(field.type)}" for field in rows.schema)
        self.execute(f"drop table if exists {quoted(name)}", f"create table {quoted(name)} ({columns})")
        if self.dialect == "duckdb":
            self.connection.from_arrow(rows.rename_columns(list(map(str, range(rows.num_columns))))).query(
                "loaded", f"insert into {quoted(name)} from loaded"
            )
            return self.db[name]
        records = zip(*(column.to_pylist() for column in rows.columns), strict=True)
        if self.dialect == "postgres":
            with self.connection.cursor().copy(f"copy {quoted(name)} from stdin") as copy:
                for record in records:
                    copy.write_row(record)
        else:
            plain = ([v if isinstance(v, int | float | None) else str(v) for v in one] for one in records)
            self.execute("begin")
            marks = ", ".join("?" * rows.num_columns)
            self.connection.executemany(f"insert into {quoted(name)} values ({marks})", plain)
            self.execute("commit")
        return self.db[name]


@contextlib.contextmanager
def sandbox_of(dialect, folder, server=None):
    if dialect == "duckdb":
        import duckdb

        connection = duckdb.connect(path := folder / "shop.duckdb")
        url = f"duckdb:///{path}"
    elif dialect == "sqlite":
        connection = sqlite3.connect(
            path := folder / "shop.db", isolation_level=None, check_same_thread=False
        )
        connection.execute("pragma synchronous = off")
        url = f"sqlite:///{path}"
    else:
        import psycopg

        schema = f"s{uuid.uuid4().hex}"
        url = f"postgresql://{server}?options=-csearch_path%3D{schema}"
        connection = psycopg.connect(url, autocommit=True)
        connection.execute(f"create schema {schema}")
    with contextlib.closing(connection):
        yield Sandbox(dialect, connection, url)
        if dialect == "postgres" and not connection.closed:
            connection.execute(f"rollback; drop schema {schema} cascade")


@pytest.fixture(params=DIALECTS)
def sandbox(request, tmp_path):
    """Each database in turn. For some: `@pytest.mark.parametrize("sandbox", [...], indirect=True)`."""
    server = request.getfixturevalue("postgres_server") if request.param == "postgres" else None
    with sandbox_of(request.param, tmp_path, server) as found:
        yield found
