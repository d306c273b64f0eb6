"""A Jupyter-native data quality toolkit. Importing it gives every pandas frame a `.dq`.

`df.dq` is a `DataQuality`. In a notebook it opens the explorer, and `help(df.dq)` lists its methods. The
other ways in are `read` and `scan` for files, `Suite` and `rules` to check data, `Fixes` to repair it,
`Pipeline` for jobs, and `Monitor` for feeds. Every error is a `dqlab.Error`.

Examples
--------
>>> import dqlab
>>> weather = dqlab.datasets.load("weather")
>>> findings = weather.dq.findings()  # what looks wrong
>>> fixes = weather.dq.suggest_fixes()  # repairs, which `clean` applies
>>> weather.dq.metric("max", "temp")
100.04
"""

import importlib
from typing import TYPE_CHECKING

from dqlab import accessor  # noqa: F401
from dqlab.common.errors import Error, RowsUnavailable

if TYPE_CHECKING:
    from dqlab import datasets, feeds, pipelines, rules
    from dqlab.anomalies.explanation import Explanation
    from dqlab.anomalies.structure import Structure
    from dqlab.anomalies.timestamps import Timestamps
    from dqlab.anomalies.weights import Weights
    from dqlab.browsing.rows import Rows
    from dqlab.detectors.finding import Finding, Findings
    from dqlab.detectors.score import Score
    from dqlab.engines.sql.connect import connect
    from dqlab.feeds.monitoring.monitor import Monitor
    from dqlab.imputation.by_task import TaskComparison
    from dqlab.imputation.comparison import Comparison
    from dqlab.imputation.methods import define_imputer, imputers
    from dqlab.imputation.pattern import MissingPattern
    from dqlab.imputation.recommendation import Recommendation
    from dqlab.imputation.result import Imputation
    from dqlab.io.reading import read
    from dqlab.metrics.measurement import Measurement
    from dqlab.metrics.reports import Pairs, Profile
    from dqlab.metrics.users import define_metric
    from dqlab.pipelines.pipeline import Pipeline
    from dqlab.project.project import Project
    from dqlab.project.report import RunReport
    from dqlab.project.status import ProjectStatus
    from dqlab.project.suggesting.revision import RuleRevision
    from dqlab.quality import DataQuality, load
    from dqlab.quality.scan import scan
    from dqlab.refresh.history import History
    from dqlab.refresh.reports import Refresh
    from dqlab.refresh.stream import Stream
    from dqlab.repair.cleaning import Cleaning
    from dqlab.repair.fix import Fix
    from dqlab.repair.fixes import Fixes
    from dqlab.state.settings import Settings
    from dqlab.table.labels import ColumnKey
    from dqlab.validation.checks.functions import define_rule
    from dqlab.validation.executor.applicability import Applicability
    from dqlab.validation.results.report import Report
    from dqlab.validation.rule import Rule
    from dqlab.validation.suite import Suite

__version__ = "0.1.0"
__all__ = [
    "Applicability",
    "Cleaning",
    "ColumnKey",
    "Comparison",
    "DataQuality",
    "Error",
    "Explanation",
    "Finding",
    "Findings",
    "Fix",
    "Fixes",
    "History",
    "Imputation",
    "Measurement",
    "MissingPattern",
    "Monitor",
    "Pairs",
    "Pipeline",
    "Profile",
    "Project",
    "ProjectStatus",
    "Recommendation",
    "Refresh",
    "Report",
    "Rows",
    "RowsUnavailable",
    "Rule",
    "RuleRevision",
    "RunReport",
    "Score",
    "Settings",
    "Stream",
    "Structure",
    "Suite",
    "TaskComparison",
    "Timestamps",
    "Weights",
    "connect",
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
    "connect": "engines.sql.connect",
    "read": "io.reading",
    "scan": "quality.scan",
    "Pipeline": "pipelines.pipeline",
    "Project": "project.project",
    "ProjectStatus": "project.status",
    "RuleRevision": "project.suggesting.revision",
    "RunReport": "project.report",
    "Applicability": "validation.executor.applicability",
    "Cleaning": "repair.cleaning",
    "ColumnKey": "table.labels",
    "Comparison": "imputation.comparison",
    "Explanation": "anomalies.explanation",
    "Finding": "detectors.finding",
    "Findings": "detectors.finding",
    "Rows": "browsing.rows",
    "Fix": "repair.fix",
    "Imputation": "imputation.result",
    "Measurement": "metrics.measurement",
    "MissingPattern": "imputation.pattern",
    "Pairs": "metrics.reports",
    "Profile": "metrics.reports",
    "Recommendation": "imputation.recommendation",
    "Refresh": "refresh.reports",
    "History": "refresh.history",
    "Report": "validation.results.report",
    "Rule": "validation.rule",
    "Score": "detectors.score",
    "Settings": "state.settings",
    "Stream": "refresh.stream",
    "TaskComparison": "imputation.by_task",
    "Structure": "anomalies.structure",
    "Timestamps": "anomalies.timestamps",
    "Weights": "anomalies.weights",
}


def __getattr__(name: str) -> object:
    if name in ("datasets", "feeds", "pipelines", "rules"):
        return importlib.import_module(f"dqlab.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'dqlab' has no attribute {name!r}")
    return globals().setdefault(name, getattr(importlib.import_module(f"dqlab.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
