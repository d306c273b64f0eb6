"""The rows themselves: filtered, searched, sorted and read a page at a time.

A `source.Query`, with its `filters`, says as plain data which rows are meant. `source.RowSource` is the
interface that answers it, which `memory` does for rows that are held and `sql` for those in a database.
`rows` is the public result.
"""
