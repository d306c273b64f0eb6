"""A Jupyter-native data quality toolkit. Importing it gives every pandas frame a `.dq`."""

__version__ = "0.1.0"

from dqlab import accessor, datasets  # noqa: F401
from dqlab.errors import Error, RowsUnavailable
from dqlab.metrics.users import define_metric
from dqlab.quality import DataQuality, load
from dqlab.tables.reading import read

__all__ = ["DataQuality", "Error", "RowsUnavailable", "datasets", "define_metric", "load", "read"]
