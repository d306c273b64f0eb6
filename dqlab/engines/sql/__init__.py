"""The engine for tables in DuckDB, PostgreSQL and SQLite. Its modules need SQLGlot, but for `connect`."""
