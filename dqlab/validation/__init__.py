"""Rules: what they say, how they are checked, suggested, stored and exported."""

import importlib
import pkgutil

from dqlab.validation import checks

# A kind of rule is registered by its file being imported.
for _module in pkgutil.iter_modules(checks.__path__):
    importlib.import_module(f"{checks.__name__}.{_module.name}")
