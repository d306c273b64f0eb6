"""Where the table is among rows of text: its titles, its header, its end, and the next table."""
