"""The Impute tab: a column's gaps, the imputers compared on them, and the filled frame."""
