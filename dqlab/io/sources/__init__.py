"""The files that a source stands for, and their bytes."""
