"""An input in which some columns are left as the text that the files hold, such as 10.50 for 10.5."""

from collections.abc import Container
from dataclasses import replace

import pyarrow as pa

from dqlab.io import cells
from dqlab.io.file_part import FilePart
from dqlab.io.parts import Input


def parsed_names(found: Input) -> set[str]:
    """The columns whose types were inferred from text."""
    first = found.parts[0]
    if not isinstance(first, FilePart) or first.form.untyped == "nothing":
        return set()
    known = first.plan
    stored_as_text = (key for key, kind in known.stored.items() if cells.is_text(kind))
    return {key[0] for key in stored_as_text if key in known.spellings} - first.options.schema.keys()


def as_written(found: Input, names: Container[str]) -> Input:
    """`names` are some of its `parsed_names`. The rows, and the cells that are missing, stay the same."""
    parts = [part for part in found.parts if isinstance(part, FilePart)]
    known, options = parts[0].plan, parts[0].options
    text = {key: pa.string() for key in known.types if key[0] in names}
    spellings = {key: spelling for key, spelling in known.spellings.items() if key not in text}
    known = replace(known, types=known.types | text, spellings=spellings)
    options = replace(options, schema=options.schema | {key[0]: kind for key, kind in text.items()})
    return Input(known.schema, [replace(part, plan=known, options=options) for part in parts], found.notes)
