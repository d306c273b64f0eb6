"""A rule: a check, and the options that every kind of rule takes."""

import copy
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, TypedDict

import pandas as pd
import xxhash

from dqlab.common import arguments, display, errors
from dqlab.common.types import Columns
from dqlab.validation import code
from dqlab.validation.arguments import checked_labels
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import BatchCheck, Check, CheckScope, named
from dqlab.validation.data import segments, where
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.fingerprint import fingerprint

ERROR, WARNING = "error", "warning"
OPTIONS: dict[str, arguments.Parser] = {
    "max_share": arguments.optional_share,
    "max_count": arguments.optional_count,
    "warn_tolerated": arguments.flag,
    "where": where.checked,
    "by": checked_labels,
    "per": segments.checked_per,
    "severity": arguments.choice(ERROR, WARNING),
    "name": arguments.text,
}
_TOLERANCES = frozenset({"max_share", "max_count"})
# The stamp of a suggestion that was saved without one. It matches no rule, so that rule counts as edited.
UNKNOWN_STAMP = "unknown"
ONCE_ACCEPTED = "once accepted"


class RuleOptions(TypedDict, total=False):
    """The keywords that every function of `dqlab.rules` takes.

    Attributes
    ----------
    max_share
        The share of failing rows that is tolerated, from 0 to 1. For a rule of batches, of windows or groups.
    max_count
        The same as a number. Give one of the two.
    warn_tolerated
        Whether failing rows within that tolerance give a warning. Without it, they pass.
    where
        Judge only the rows that meet a condition, such as "origin == 'JFK' and distance > 500", or that have
        the values of a dict, such as `{"origin": "JFK"}`.
    by
        A column, or a list of columns, whose groups are judged one by one.
    per
        The batch that the rule expects, as `{"time": column, "window": "1D", "tz": zone, "rows": 900}`.
    severity
        "error", which is the default, or "warning" for a rule that cannot fail a report.
    name
        What reports call the rule. Without it, they use a sentence that states it.
    """

    max_share: float | None
    max_count: int | None
    warn_tolerated: bool | None
    where: str | Mapping[Hashable, object] | None
    by: Columns | None
    per: Mapping[str, object] | None
    severity: Literal["error", "warning"] | None
    name: str | None


@dataclass(frozen=True, eq=False)
class Rationale:
    """Why a rule was suggested. The record, the exceptions and what was `seen` are not saved.

    The two frames are made when they are asked for, as most never are.
    `seen` is the evidence without its sentence on the record, for where the record itself is shown.
    `stamp` is the rule's `_stamp` as it was suggested, which tells later whether it has been edited.
    A key that `spans_batches` also holds across the batches of a DataQuality that has accepted it.
    """

    reason: str = ""
    evidence: str = ""
    record: Callable[[], pd.DataFrame] = field(default=partial(pd.DataFrame, columns=["start", "held"]))
    exceptions: Callable[[], pd.DataFrame] = field(default=partial(pd.DataFrame, columns=["row", "start"]))
    stamp: str = ""
    spans_batches: bool = False
    seen: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """One thing that the data must satisfy, with its tolerance, filter and severity.

    The functions of `dqlab.rules` make rules. A rule does not change: `replace` gives another.

    Examples
    --------
    >>> rule = dqlab.rules.between("age", 0, 120, max_count=2)
    >>> rule.name
    'age must be between 0 and 120, in all but 2 rows'
    >>> rule.kind, rule.columns
    ('between', ('age',))
    """

    _check: Check
    _options: dict[str, Any]
    _grounds: Rationale = field(default_factory=Rationale)
    _table: ValidationContext | None = None

    @property
    def kind(self) -> str:
        """The name of the function that makes it, such as "between"."""
        return self._check.kind

    @cached_property
    def columns(self) -> tuple[Hashable, ...]:
        """The labels of the columns that it tests, without those of its filter and groups."""
        return tuple(self._check.labels)

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments of its kind, and then the options."""
        options = dict.fromkeys(OPTIONS) | {"severity": ERROR} | self._options
        held = self._check.parameters | options
        return {name: v if callable(v) else copy.deepcopy(v) for name, v in held.items()}

    @property
    def severity(self) -> str:
        """Either "error" or "warning". A warning never fails a report."""
        return str(self._options.get("severity", ERROR))

    @property
    def name(self) -> str:
        """What reports call it: the name that it was given, or else a sentence that states it."""
        return str(self._options.get("name") or self)

    @property
    def short_name(self) -> str:
        """Its kind or its metric: a name that quotes no values."""
        return self._check.short_name

    @cached_property
    def id(self) -> str:
        """The same for rules that differ only in bounds, tolerance, severity or name."""
        topic = self.kind, self.columns, self._check.topic, *map(self._options.get, ("where", "by"))
        return xxhash.xxh3_64_hexdigest(repr(topic).encode(errors="backslashreplace"))

    @cached_property
    def fingerprint(self) -> str:
        """The same in every process and release, until what it checks is edited.

        Its name, severity and reason do not count, nor does the order of its arguments or listed values.
        """
        across = {"across_batches": True} if self.spans_batches else {}
        return fingerprint(self._check, _without_labels(self)._options | across)

    @property
    def code(self) -> str:
        """Python that makes this rule, after `from dqlab import rules`."""
        return code.call(self._check, self._reach | self._options)

    @property
    def reason(self) -> str:
        """For a suggestion: why the rule follows from the data."""
        return self._grounds.reason

    @property
    def evidence(self) -> str:
        """For a suggestion: what was seen, and how the rule fared in past windows."""
        return self._grounds.evidence

    @property
    def seen(self) -> str:
        """For a suggestion: its `evidence` without the sentence on its `record`. This is not saved."""
        return self._grounds.seen

    @property
    def record(self) -> pd.DataFrame:
        """For a suggestion: the `start` of each past window, and if it `held` when fitted without it."""
        return self._grounds.record()

    @property
    def exceptions(self) -> pd.DataFrame:
        """For a suggestion: what breaks it in its own data. A `row` is a position; a `start`, a window's."""
        return self._grounds.exceptions()

    @property
    def marks_rows(self) -> bool:
        """Whether it finds failing rows, and does not judge a batch as a whole."""
        return self._check.marks_rows

    @property
    def is_band(self) -> bool:
        """Whether it bounds a statistic of a batch, such as its mean or its usual size. See `Suite.bands`."""
        check = self._check
        return isinstance(check, BatchCheck) and (check.is_band or "per" in self._options)

    @property
    def reads_clock(self) -> bool:
        """Whether its result changes as time passes, even if the data does not."""
        return self._check.reads_clock

    @property
    def is_of_one_batch(self) -> bool:
        """Whether its bounds may be on a count or a sum, which several batches together would exceed."""
        return self._check.may_add_up and "per" not in self._options

    @property
    def outside_needs(self) -> list[str]:
        """In words, the other table, function or metric of the user's that it finds by name."""
        return self._check.outside_needs

    @property
    def takes_tolerance(self) -> bool:
        """Whether it can have a `max_share` or a `max_count`: it judges rows, groups or windows."""
        return self.marks_rows or self._is_segmented

    @property
    def has_tolerance(self) -> bool:
        """Whether it has a `max_share` or a `max_count`."""
        return bool(_TOLERANCES & self._options.keys())

    @property
    def warns_of_tolerated(self) -> bool:
        """Whether failing rows within its tolerance give a warning."""
        return "warn_tolerated" in self._options

    @property
    def spans_batches(self) -> bool:
        """Whether it is a key that, once accepted, also holds across batches."""
        return self._grounds.spans_batches

    @property
    def is_suggested(self) -> bool:
        """Whether it began as a suggestion, edited since or not."""
        return bool(self._grounds.stamp)

    @property
    def is_as_suggested(self) -> bool:
        """Whether it is a suggestion that has not been edited."""
        return self.is_suggested and self._grounds.stamp == self._stamp

    def replace(self, **changes: object) -> "Rule":
        """Make a copy with other arguments or options.

        Parameters
        ----------
        **changes
            New values for any of its `parameters`, whose names depend on its kind. None takes one away.

        Examples
        --------
        >>> dqlab.rules.between("age", 0, 120).replace(high=None, severity="warning")
        rules.between("age", low=0, severity="warning")
        """
        for one, other in (("max_share", "max_count"), ("max_count", "max_share")):
            if changes.get(one) is not None:
                changes.setdefault(other, None)
        if not any(map((self._options | changes).get, _TOLERANCES)):
            changes.setdefault("warn_tolerated", None)
        changed = make(self.kind, self._check.parameters | self._reach | self._options | changes)
        grounds = self._grounds
        if _without_labels(changed) != _without_labels(self):
            # What was seen speaks for the old bounds. With other columns it is another rule altogether.
            grounds = Rationale(stamp=grounds.stamp if changed._subject == self._subject else "")
        grounds = dataclasses.replace(grounds, spans_batches=changed._grounds.spans_batches)
        table = self._table if changed._check.topic == self._check.topic else None
        return dataclasses.replace(changed, _grounds=grounds, _table=table)

    @property
    def _reach(self) -> dict[str, str]:
        """It is spelled as an argument, though the check is the same without it."""
        return {"across_batches": ONCE_ACCEPTED} if self._grounds.spans_batches else {}

    @cached_property
    def _subject(self) -> str:
        """What every edited form of a rule has in common."""
        return repr((self.kind, self.columns, self._check.topic))

    @cached_property
    def _stamp(self) -> str:
        """A digest of what it checks, and after a hyphen one of its name and severity."""
        labels = self._options.get("name"), self.severity, self._grounds.spans_batches
        options = dict(sorted(_without_labels(self)._options.items()))
        digests = (
            xxhash.xxh32_hexdigest(text.encode(errors="backslashreplace"))
            for text in (code.call(self._check, options), repr(labels))
        )
        return "{}-{:.4}".format(*digests)

    @cached_property
    def _filter(self) -> where.Condition | None:
        return where.tree(self._options["where"]) if "where" in self._options else None

    @property
    def _per(self) -> segments.Per:
        return segments.Per(**self._options.get("per", {}))

    @property
    def _inputs(self) -> list[Hashable]:
        """Every column without which it cannot be checked."""
        filtered = self._filter.labels() if self._filter else ()
        return list(dict.fromkeys([*self.columns, *self._options.get("by", ()), *filtered]))

    @property
    def _labels_needed(self) -> list[Hashable]:
        """The columns that it names: its own, and those of its filter, groups and windows."""
        return [*self._inputs, self._per.time] if self._per.window else self._inputs

    @property
    def _stated_kinds(self) -> dict[Hashable, str]:
        """With a filter, it says nothing of a whole column."""
        return {} if "where" in self._options else self._check.stated_kinds

    @property
    def _scope(self) -> CheckScope:
        """That of its check, or the columns themselves if its options ask for more than that state holds."""
        scope, is_cut = self._check.scope, self._is_segmented
        needs_more = {
            # A tolerance holds in each group and window, so the totals are not enough.
            CheckScope.ROW: is_cut and self.has_tolerance,
            CheckScope.KEY: is_cut or bool(self._check.remembered_key),
            CheckScope.SUMMARY: is_cut or "where" in self._options,
        }
        return CheckScope.COLUMNS if needs_more.get(scope) else scope

    @property
    def _is_segmented(self) -> bool:
        """Whether it has groups or windows."""
        return "by" in self._options or self._per.window is not None

    def __str__(self) -> str:
        options, words = self._options, [self._check.sentence()]
        unit = "row" if self._check.marks_rows else "part"
        if "where" in options:
            words.append(f"where {where.spelled(options['where'])}")
        if "by" in options:
            words.append(f"for each {named(options['by'])}")
        if "per" in options:
            words.append(str(self._per))
        but = "with only a warning for up to" if self.warns_of_tolerated else "in all but"
        if "max_share" in options:
            words.append(f"{but} {100 * options['max_share']:.4g}% of the {unit}s")
        if "max_count" in options:
            words.append(f"{but} {display.count(options['max_count'], unit)}")
        return display.printable(", ".join(words))

    def __repr__(self) -> str:
        return self.code

    def __eq__(self, other: object) -> bool:
        def held(rule: Rule) -> tuple[object, ...]:
            # Not the check itself: from Python 3.13, a dataclass that holds the label NaN equals no other.
            return rule.kind, rule._check.parameters, rule._options

        try:
            return isinstance(other, Rule) and held(self) == held(other)
        except ValueError:  # A function's arguments may be two arrays.
            return False

    def __hash__(self) -> int:
        return hash((self.kind, self.columns))

    def __deepcopy__(self, _memo: object) -> "Rule":
        return self


def _without_labels(rule: Rule) -> Rule:
    options = {name: v for name, v in rule._options.items() if name not in ("name", "severity")}
    return Rule(rule._check, options)


def _may_span_batches(rule: Rule) -> bool:
    return rule._check.over_all_batches() is not None and not rule._options.keys() & {"where", "by", "per"}


def as_suggestion(rule: Rule, grounds: Rationale) -> Rule:
    grounds = dataclasses.replace(grounds, spans_batches=_may_span_batches(rule))
    stamp = dataclasses.replace(rule, _grounds=grounds)._stamp
    return dataclasses.replace(rule, _grounds=dataclasses.replace(grounds, stamp=stamp))


def with_own_record(edited: Rule, evidence: str, record: pd.DataFrame) -> Rule:
    """Its stamp vouches for the new evidence, and still tells that it was edited."""
    stamp = f"{edited._stamp.partition('-')[0]}-edited"
    grounds = dataclasses.replace(
        edited._grounds, evidence=evidence, seen="Edited.", record=record.copy, stamp=stamp
    )
    return dataclasses.replace(edited, _grounds=grounds)


def parsers_for(kind: object, names: Iterable[str]) -> dict[str, arguments.Parser]:
    """Those of a kind's arguments and of the options. Any other of the `names` is refused."""
    parsers = KINDS.find(kind).parsers() | OPTIONS
    for name in names:
        if name not in parsers:
            raise errors.BadType(str(errors.unknown(f"{kind} argument", name, list(parsers))))
    return parsers


def make(kind: str, given: Mapping[str, object]) -> Rule:
    """`given` has the arguments of the kind, and the options."""
    parsers_for(kind, given)
    parsed = {
        name: parse(given[name], name) for name, parse in OPTIONS.items() if given.get(name) is not None
    }
    options = {name: v for name, v in parsed.items() if v and (name, v) != ("severity", ERROR)}
    if "max_share" in options and "max_count" in options:
        raise errors.BadValue("Give max_share or max_count, not both.")
    own = {name: v for name, v in given.items() if name not in OPTIONS}
    if once_accepted := isinstance(own.get("across_batches"), str) and own["across_batches"] == ONCE_ACCEPTED:
        del own["across_batches"]
    check = KINDS[kind].built(own)
    check.check_options(options)
    if "warn_tolerated" in options and not (check.marks_rows and _TOLERANCES & options.keys()):
        raise errors.BadValue("warn_tolerated is for a rule of rows with a max_share or a max_count.")
    spans_batches = once_accepted and _may_span_batches(Rule(check, options))
    return Rule(check, options, Rationale(spans_batches=spans_batches))
