"""What each kind of rule checks. Importing this package imports its files, which fills `KINDS`."""

import importlib
import pkgutil

from dqlab.validation.checks.base import KINDS

__all__ = ["KINDS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
