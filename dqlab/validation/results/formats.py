"""A report as JSON, and as JUnit XML."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.common.files import FileKind
from dqlab.common.types import Json
from dqlab.validation.results.outcome import (
    ERROR,
    FAILED,
    NOT_EVALUATED,
    NOTHING_JUDGED,
    STATUSES,
    WARNED,
    Outcome,
    deciding,
)

VERSION = 1
JSON_FILE = FileKind("a dqlab report in JSON", rb'\{\s*"version": \d+,\s*"passed"')
JUNIT_FILE = FileKind(
    "a dqlab report in JUnit XML", rb'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="dqlab"'
)
_ELEMENTS = {FAILED: "failure", ERROR: "error", NOT_EVALUATED: "skipped"}


def to_json(outcomes: Sequence[Outcome], rows: int, passed: bool, unchecked: Sequence[str]) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    content = {
        "version": VERSION,
        "passed": passed,
        "rows": int(rows),
        "counts": {status: counts[status] for status in STATUSES},
        "rules": [{name: as_json(value) for name, value in one.to_row().items()} for one in outcomes],
    }
    content |= {"unchecked": list(unchecked)} if unchecked else {}
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def as_json(value: object) -> Json:
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return value.isoformat()
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def to_junit(outcomes: Sequence[Outcome], unchecked: Sequence[str]) -> str:
    """A warning is a test that passes and has output, since JUnit has no warnings."""
    cases = [(o.rule.kind, o.rule.name, o.status, o.message) for o in outcomes]
    if deciding((outcome.rule.kind, outcome.status) for outcome in outcomes) == {NOT_EVALUATED}:
        # Skipped tests alone would show as a success.
        cases.append(("report", "some rule must be evaluated", ERROR, NOTHING_JUDGED))
    return junit_of([*cases, *(("unchecked", one, NOT_EVALUATED, one) for one in unchecked)])


def junit_of(cases: Sequence[tuple[str, str, str, str]]) -> str:
    """Each case is its class, name, status and message."""
    counts = Counter(status for _, _, status, _ in cases)
    totals = {"failures": counts[FAILED], "errors": counts[ERROR], "skipped": counts[NOT_EVALUATED]}
    attributes = {"name": "dqlab", "tests": str(len(cases))} | {k: str(n) for k, n in totals.items()}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    seen: Counter[tuple[str, str]] = Counter()
    for kind, name, status, message in cases:
        # XML cannot hold control characters, and CI servers merge tests of one name.
        name, message = display.printable(name), display.printable(message)
        seen[kind, name] += 1
        if seen[kind, name] > 1:
            name += f" ({seen[kind, name]})"
        case = ElementTree.SubElement(
            suite, "testcase", classname=display.printable(f"dqlab.{kind}"), name=name
        )
        if status in _ELEMENTS:
            ElementTree.SubElement(case, _ELEMENTS[status], message=message).text = message
        elif status == WARNED:
            ElementTree.SubElement(case, "system-out").text = f"Warning: {message}"
    ElementTree.indent(root)
    # As ASCII, the text is right in whichever encoding it is saved.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root).decode()}\n'
