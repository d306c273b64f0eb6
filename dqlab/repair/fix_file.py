"""Files of fixes: YAML with a version and a list, for people to edit."""

from collections.abc import Iterable, Mapping

from dqlab.common.config import ListFile
from dqlab.common.yaml_tree import Section
from dqlab.repair.fix import Fix, from_plain, to_plain
from dqlab.validation import plain

_TEXTS = ("question", "reason", "method", "decimal")
_CELLS = ("values", "mapping", "table", "missing", "always")
_SINCE_VERSION_2 = {"independent", "missing", "only_strays", "only", "exact_decimals", "latest_year"}


def _fix(entry: Section) -> Fix:
    with entry.at(also=plain.MISFITS):
        return from_plain(entry.fields(_TEXTS, _CELLS))


FILE = ListFile("fix", "fixes", 2, "- fix: trim", _fix)


def version_of(entries: Iterable[Mapping[str, object]]) -> int:
    """The lowest that can hold them, which more releases can read."""
    return 2 if any(_SINCE_VERSION_2 & entry.keys() for entry in entries) else 1


def to_yaml(fixes: Iterable[Fix]) -> str:
    entries = [to_plain(fix) for fix in fixes]
    return FILE.to_yaml(entries, version_of(entries))
