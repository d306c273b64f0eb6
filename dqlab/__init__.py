"""A Jupyter-native data quality toolkit."""

__version__ = "0.1.0"
