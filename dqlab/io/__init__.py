"""Files and queries in, Arrow batches out, in bounded memory.

    found = open_input(source, **options)  # reads only heads
    found.schema                           # one pa.Schema for all parts, partition columns included
    for part in found.parts:               # in a stable order; picklable, unless it is a query
        part.name, part.size               # no credentials in the name; bytes, or None
        part.digest()                      # "xxh3_128:..." of the stored bytes; None for a query
        for chunk in part.chunks(columns=None):  # `columns` skips converting the others
            chunk.batch       # a pa.RecordBatch of found.schema, or of those columns in that order
            chunk.unparsed    # None, or a pa.Table(row, column, text) of the cells that did not fit
                              # their type; `row` is the position in the batch, where they are null
            chunk.skipped     # a tuple of Skipped(place, reason, rows, kind): what was left out
            chunk.bytes_read  # of this part so far, on the scale of part.size
    found.notes                            # sentences on what was assumed while opening

`source` is a path, a glob, a folder, a URL, a list of those, or SQL text with `connection=`.
`OPTIONS` holds the names of the options. A batch may have no rows. A column that first
appears after the heads is left out, with a warning and a `Skipped` of no rows; `revising` keeps it.

A source is read in four steps, each a package:

1. `sources` finds its files and gives their bytes. `databases` runs a query instead.
2. `formats` has a reader for each format, which gives `Raw` batches of the cells as they are stored.
3. `layout` tells the readers of text which rows are titles, header, data and notes.
4. `types` settles a plan from some of the batches, and converts all of them by it.

`opening` plans from the heads, for a stream of `file_part`s, and `revising` puts that plan right where later
rows call for it. `whole` plans from all rows, for `reading` into pandas and for `rewritable` files.
"""

from dqlab.io.opening import open_input
from dqlab.io.options import OPTIONS
from dqlab.io.parts import Chunk, Input, InputPart, Skipped

__all__ = ["OPTIONS", "Chunk", "Input", "InputPart", "Skipped", "open_input"]
