"""Metrics: their definitions, and the planner that reads them from shared summaries."""

import importlib
import pkgutil

# A built-in metric registers itself, so a new one takes only its own file.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
