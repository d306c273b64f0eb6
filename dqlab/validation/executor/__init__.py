"""The one executor of rules: on a table, on its past windows, on blocks, on files and on Dask."""
