"""What a rule needs to see in a job: which rows at once, which columns, and in which form."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from dqlab.pipelines.kinds.base import WRITTEN
from dqlab.table import arrow_types
from dqlab.validation import files, locality, signs
from dqlab.validation.checks import keys
from dqlab.validation.checks.base import Check
from dqlab.validation.checks.shape import SchemaCheck
from dqlab.validation.rule import Rule


def has_tolerance(rule: Rule) -> bool:
    return bool({"max_share", "max_count"} & rule._options.keys())


def is_local(rule: Rule) -> bool:
    return locality.is_row_local(rule) or isinstance(rule._check, SchemaCheck)


def is_plain_key(rule: Rule) -> bool:
    return isinstance(rule._check, keys.Unique) and not {"where", "by", "per"} & rule._options.keys()


def needs_earlier_runs(rule: Rule) -> bool:
    return isinstance(rule._check, keys.Unique) and bool(rule._check.across_batches)


def may_read_text_as_values(rule: Rule, schema: pa.Schema) -> bool:
    reads_values = "where" in rule._options or type(rule._check).view_of is not Check.view_of
    names = {*map(str, rule._inputs)} - files.spelled_names(rule)
    return reads_values and any(arrow_types.is_text(arrow_types.decoded(schema.field(n).type)) for n in names)


def read_by(rule: Rule, schema: pa.Schema) -> list[Any]:
    return schema.names if rule._check.reads_all_columns else locality.labels_needed(rule) or schema.names[:1]


def as_written(
    data: pa.RecordBatch | pa.Table, names: Iterable[str], only_gaps: bool
) -> pa.RecordBatch | pa.Table:
    """With these columns as they were written, or with only their missing cells so."""
    for name in names:
        text = data[WRITTEN + name].cast(pa.large_string())
        if only_gaps:
            text = signs.with_signs(data[name], text)
        data = data.set_column(data.schema.names.index(name), name, text)
    return data.select([name for name in data.schema.names if not name.startswith(WRITTEN)])
