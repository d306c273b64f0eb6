"""Finding wrong cells, and fixes that can be reviewed, saved and replayed."""
