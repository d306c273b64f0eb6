"""Checking rules inside a database. Importing any module here imports SQLGlot."""
