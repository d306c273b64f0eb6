"""Rules: what they say, how they are checked, suggested, stored and exported."""

from dqlab.common.registry import import_all

# A kind of rule is registered by its file being imported.
import_all("dqlab.validation.checks")
