"""CSV and TSV files: where the table is, and its rows as text."""
