"""Data that is larger than memory, or spread over a cluster: read in blocks into summaries that merge."""
