"""A Jupyter-native data quality toolkit. Importing it gives every pandas frame a `.dq`."""

import importlib
from typing import TYPE_CHECKING, Any

from dqlab import accessor  # noqa: F401
from dqlab.errors import Error, RowsUnavailable

if TYPE_CHECKING:
    from dqlab import datasets
    from dqlab.metrics.users import define_metric
    from dqlab.quality import DataQuality, load
    from dqlab.tables.reading import read

__version__ = "0.1.0"
__all__ = ["DataQuality", "Error", "RowsUnavailable", "datasets", "define_metric", "load", "read"]

# Loaded on first use, so that an import which only registers `.dq` costs next to nothing.
_HOMES = {
    "DataQuality": "quality",
    "load": "quality",
    "define_metric": "metrics.users",
    "read": "tables.reading",
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return importlib.import_module("dqlab.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'dqlab' has no attribute {name!r}")
    return globals().setdefault(name, getattr(importlib.import_module(f"dqlab.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
