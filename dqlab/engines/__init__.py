"""Where the rows are, and how their summaries are computed: in memory, in files or on Dask."""
