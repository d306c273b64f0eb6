"""The sizes by which the SQL engine chooses between grouping, streaming and sampling."""

# A table this small has its rows fetched if a call needs them. Their search then stays under 300 MB.
MOST_FETCHED_ROWS, MOST_FETCHED_CELLS = 100_000, 2_000_000
# Of a larger table, about so many rows are searched for wrong cells: a fault in 0.01% shows five times.
SAMPLE_ROWS, SAMPLE_CELLS = 50_000, 1_000_000
# Long text makes both smaller.
MOST_FETCHED_BYTES = 64 * 2**20
# A result up to this size is fetched whole, which lets PostgreSQL use its parallel workers.
MOST_GROUPS_AT_ONCE = 100_000
# Grouping saves little once there is a group for every few rows, and costs the database memory.
FEWEST_ROWS_PER_GROUP = 4
# The first rows show which columns are nearly all distinct, and which have so few values as to share a query.
PROBED_ROWS, NEARLY_DISTINCT, MOST_SHARED_GROUPS = 20_000, 0.9, 4_000
# Clocks change at a quarter of an hour. Rows in more quarters than these (57 years' worth) are streamed.
QUARTER_SECONDS, MOST_QUARTERS = 900, 2_000_000
# A column's counts by window take up to 48 bytes each, and beyond a megabyte they are kept compressed.
MOST_PLAIN_COUNTS = 20_000
# Streamed columns share a pass up to so many counts by window, which take about 150 MB to merge. DuckDB takes
# room in the same process, and its passes are cheap.
MOST_COUNTS_IN_A_PASS, MOST_COUNTS_IN_A_DUCKDB_PASS = 1_250_000, 400_000
# A query that spills gets the memory of a scan of so many columns, which is 32 MB for each thread.
# Grouping 3.4 million keys is no quicker with more.
COLUMNS_OF_A_SPILLING_QUERY = 32
