"""The ways in for data that is larger than memory, or spread over a cluster: `scan`, and Dask's `.dq`."""
