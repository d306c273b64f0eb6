"""Files of fixes: YAML with a version and a list, for people to edit."""

from collections.abc import Iterable

from ruamel.yaml.nodes import Node

from dqlab import errors
from dqlab.constraints import plain
from dqlab.constraints.listing import Listing
from dqlab.constraints.yaml_text import Document, Fault
from dqlab.repair.fix import Fix, from_plain, to_plain

_TEXTS = ("question", "reason", "method", "decimal")
_CELLS = ("values", "mapping", "table")


def _fix(document: Document, node: Node) -> Fix:
    held = FILE.fields(document, node, _TEXTS, _CELLS)
    try:
        return from_plain(held)
    except (errors.Error, *plain.MISFITS) as cause:
        raise Fault(node, str(cause)) from None


FILE: Listing[Fix] = Listing("fix", "fixes", 1, "- fix: trim", _fix)


def to_yaml(fixes: Iterable[Fix]) -> str:
    return FILE.to_yaml([to_plain(fix) for fix in fixes])
