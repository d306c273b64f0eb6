"""Files of fixes: YAML with a version and a list, for people to edit."""

from collections.abc import Iterable, Mapping

from ruamel.yaml.nodes import Node

from dqlab.common import errors
from dqlab.common.config_file import ConfigFile
from dqlab.common.yaml_text import ConfigError, Document
from dqlab.repair.fix import Fix, from_plain, to_plain
from dqlab.validation import plain

_TEXTS = ("question", "reason", "method", "decimal")
_CELLS = ("values", "mapping", "table", "missing", "always")
_SINCE_VERSION_2 = {"independent", "missing", "only_strays", "only", "exact_decimals", "latest_year"}


def _fix(document: Document, node: Node) -> Fix:
    held = FILE.fields(document, node, _TEXTS, _CELLS)
    try:
        return from_plain(held)
    except (errors.Error, *plain.MISFITS) as cause:
        raise ConfigError(node, str(cause)) from None


FILE = ConfigFile("fix", "fixes", 2, "- fix: trim", _fix)


def version_of(entries: Iterable[Mapping[str, object]]) -> int:
    """The lowest that can hold them, which more releases can read."""
    return 2 if any(_SINCE_VERSION_2 & entry.keys() for entry in entries) else 1


def to_yaml(fixes: Iterable[Fix]) -> str:
    entries = [to_plain(fix) for fix in fixes]
    return FILE.to_yaml(entries, version_of(entries))
