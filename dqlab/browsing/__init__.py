"""The rows themselves: filtered, searched, sorted and read a page at a time.

A `source.Query`, with its `filters`, says as plain data which rows are meant. `source.RowSource` is the
interface that answers it, and `memory` does so for rows that are held. `rows` is the public result.
"""
