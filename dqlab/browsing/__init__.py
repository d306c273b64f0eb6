"""The rows themselves: filtered, searched, sorted and read a page at a time.

`filters` and `query` say which rows are meant, as plain data. `source` is the interface that answers, and
`memory` answers for rows that are held. `rows` is the public result.
"""
