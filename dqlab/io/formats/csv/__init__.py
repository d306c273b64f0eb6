"""CSV and TSV, in the order in which a file is read.

`sniffing` finds the `dialect` from the first records, and `layout` the table among them. `blocks` cuts the
rest into rows of data in RFC 4180, which `parser` hands to pyarrow. `reader` runs these steps.
"""
