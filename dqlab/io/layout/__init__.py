"""Where the table is among rows of text, for CSV, Excel and fixed-width files alike.

Nothing here reads a file. `rows` says what cells, rows and columns look like, and the rest judges a row by
the rows around it: `header` tells titles, the header and data apart, `names` reads a header of several rows,
`tables` finds where one table ends and the next begins, and `footer` the notes and totals at its end.
"""
