"""The `RowSource` for rows that stay in a database. It imports SQLGlot, so import it late.

Each part of a query becomes a `selection.Selector`, and `source` counts, sorts and pages what they select.
"""
