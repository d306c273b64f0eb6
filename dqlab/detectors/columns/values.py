"""Wrong numbers and dates. The most specific test comes first, and each value is called wrong only once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import Finding
from dqlab.detectors.registry import column_detector
from dqlab.detectors.values.centuries import wrong_century
from dqlab.detectors.values.defaults import default_value
from dqlab.detectors.values.extremes import extremes
from dqlab.detectors.values.limits import out_of_bounds
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.detectors.values.placeholders import placeholders
from dqlab.detectors.values.signs import signs
from dqlab.detectors.values.units import other_unit
from dqlab.detectors.values.zeros import zeros

_TESTS: tuple[Callable[[OrderedValues], WrongValues | None], ...] = (
    placeholders,
    zeros,
    signs,
    wrong_century,
    lambda ordered: other_unit(ordered, ordered.high) or other_unit(ordered, ordered.low),
    lambda ordered: out_of_bounds(ordered, ordered.high),
    lambda ordered: out_of_bounds(ordered, ordered.low),
    lambda ordered: extremes(ordered, ordered.high),
    lambda ordered: extremes(ordered, ordered.low),
    default_value,
)


class Tested(NamedTuple):
    """What a test found, and the values that it was given."""

    wrong: WrongValues
    ordered: OrderedValues


@column_detector("Extreme values", marks_values=True)
def wrong_numbers(column: ColumnEvidence) -> Iterator[Finding]:
    return (one.wrong.finding for one in tested(column))


def tested(column: ColumnEvidence) -> list[Tested]:
    return column.remembered(_run_tests)


def _run_tests(column: ColumnEvidence) -> list[Tested]:
    ordered, found = OrderedValues.of(column), []
    for test in _TESTS:
        if ordered and (wrong := test(ordered)):
            found.append(Tested(ordered.spelled(wrong), ordered))
            ordered = ordered.without(wrong.values)
    return found
