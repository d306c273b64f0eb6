"""A Jupyter-native data quality toolkit. Importing it gives every pandas frame a `.dq`."""

import importlib
from typing import TYPE_CHECKING, Any

from dqlab import accessor  # noqa: F401
from dqlab.common.errors import Error, RowsUnavailable

if TYPE_CHECKING:
    from dqlab import datasets, feeds, pipelines, rules
    from dqlab.feeds.monitoring.monitor import Monitor
    from dqlab.imputation.methods import define_imputer, imputers
    from dqlab.io.reading import read
    from dqlab.metrics.users import define_metric
    from dqlab.pipelines.pipeline import Pipeline
    from dqlab.quality import DataQuality, load
    from dqlab.repair.fixes import Fixes
    from dqlab.scanning.scan import scan
    from dqlab.validation.checks.functions import define_rule
    from dqlab.validation.suite import Suite

__version__ = "0.1.0"
__all__ = [
    "DataQuality",
    "Error",
    "Fixes",
    "Monitor",
    "Pipeline",
    "RowsUnavailable",
    "Suite",
    "datasets",
    "define_imputer",
    "define_metric",
    "define_rule",
    "feeds",
    "imputers",
    "load",
    "pipelines",
    "read",
    "rules",
    "scan",
]

# Loaded on first use, so that an import which only registers `.dq` costs next to nothing.
_HOMES = {
    "DataQuality": "quality",
    "load": "quality",
    "define_imputer": "imputation.methods",
    "imputers": "imputation.methods",
    "Suite": "validation.suite",
    "define_rule": "validation.checks.functions",
    "Monitor": "feeds.monitoring.monitor",
    "Fixes": "repair.fixes",
    "define_metric": "metrics.users",
    "read": "io.reading",
    "scan": "scanning.scan",
    "Pipeline": "pipelines.pipeline",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "feeds", "pipelines", "rules"):
        return importlib.import_module(f"dqlab.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'dqlab' has no attribute {name!r}")
    return globals().setdefault(name, getattr(importlib.import_module(f"dqlab.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
