"""One column's case: what there is to fill, what must stay missing, and what the user should know."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dqlab.common import arguments, display
from dqlab.common.errors import naming_option
from dqlab.detectors.detect import wrong_values
from dqlab.imputation import masking
from dqlab.imputation.limits import GapLimit, checked_limit, default_limits, too_long
from dqlab.imputation.masking import MaskSampler
from dqlab.imputation.pool import Imputer
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace
from dqlab.state.state import State
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import SERIES

FEWEST_TO_FILL, FEWEST_TO_COMPARE = 2, 8
_MOSTLY_DISTINCT = 0.5


@dataclass(frozen=True)
class ImputeOptions:
    """The options that the calls share."""

    online: bool = False
    max_gap: GapLimit | None = None
    add_rows: bool = False
    seed: int = 0
    verifies: bool = True
    by_meaning: bool = False
    exclude: tuple[ColumnKey, ...] = ()

    @classmethod
    def checked(
        cls, *, online: bool = False, max_gap: object = None, add_rows: bool = False, seed: int = 0
    ) -> "ImputeOptions":
        online, add_rows = arguments.flag(online, "online"), arguments.flag(add_rows, "add_rows")
        return cls(online, checked_limit(max_gap), add_rows, arguments.seed(seed))


def why_not(state: State, space: Workspace, key: ColumnKey) -> str:
    """Why no imputer can work on a column, if none can."""
    if key in space.arrangement.layout.columns:
        return f"{key} places the rows in time or in groups, so it is not filled."
    if not state.schema.has_values(key):
        return state.schema.problems.get(key) or f"{key} has no observed values, so it stays missing."
    if key not in space.kinds:
        return (
            f"{key} is of kind {state.schema.kinds[key]}. Only numbers, durations and categories are filled."
        )
    if np.count_nonzero(~np.isnan(space.arranged(space.encoded(key).values))) < FEWEST_TO_FILL:
        return f"{key} has too few observed values to fill from, so it stays missing."
    return ""


def is_like_an_id(space: Workspace, key: ColumnKey) -> bool:
    encoded = space.encoded(key)
    return encoded.classes > max(_MOSTLY_DISTINCT * np.count_nonzero(~np.isnan(encoded.values)), 20)


def why_only_if_named(space: Workspace, key: ColumnKey) -> str:
    meaning = space.meaning(key)
    if meaning.name == meanings.TICK_BOX:
        return f"{key} is a tick box, in which a blank means no, so it is only filled if named."
    if meaning.name == meanings.KEY or is_like_an_id(space, key):
        return f"Nearly every value of {key} is different, so it is only filled if named."
    return ""


def prepare(space: Workspace, key: ColumnKey, named: Sequence[Imputer]) -> None:
    """An average of codes or flags is none of them, so methods that can do so fill them as categories."""
    is_label = key in space.kinds and space.meaning(key).name in (meanings.CODE, meanings.FLAG)
    if is_label and all(one.categories and not one.is_users for one in named):
        space.kinds[key] = kinds.CATEGORY


def gap_limits(space: Workspace, task: Task, named: Sequence[Imputer] = ()) -> tuple[GapLimit, ...]:
    """Outside a time series, rows that are missing side by side are no gap to a method that ignores order."""
    has_gaps = task.is_ordered
    if named:
        is_in_time = bool(task.step) and space.structure == SERIES
        has_gaps = is_in_time or any(one.uses_order for one in named)
    return default_limits(task) if has_gaps else ()


def fillable(
    task: Task, limits: Sequence[GapLimit], *, online: bool, key: ColumnKey
) -> tuple[Task, list[str]]:
    """The task without the rows that must stay missing, and why they must."""
    notes = []
    is_empty = task.wanted & (np.bincount(task.group, task.known, len(task.bounds))[task.group] == 0)
    if is_empty.any():
        groups = display.count(len(np.unique(task.group[is_empty])), "group")
        notes.append(f"{key} stays missing in {groups} with no observed value ({_rows(is_empty)}).")
    wanted = task.wanted & ~is_empty
    if online and (is_first := wanted & (task.previous < 0)).any():
        notes.append(f"{key} stays missing in {_rows(is_first)} with no earlier value.")
        wanted &= ~is_first
    for limit in limits:
        if (is_long := wanted & too_long(task, limit, online=online)).any():
            gaps = display.count(len(task.runs(is_long)[0]), "gap")
            bound = f"{limit:,.0f} values" if isinstance(limit, int | float) else str(limit)
            fact = f"{key} stays missing in {gaps} longer than {bound} ({_rows(is_long)}). "
            notes.append(naming_option(fact, "max_gap=", " sets that limit."))
            wanted &= ~is_long
    return replace(task, wanted=wanted), notes


def _rows(mask: np.ndarray) -> str:
    return display.count(int(mask.sum()), "row")


@dataclass(eq=False)
class Case:
    """`whole` wants every missing row, and `task` those that may be filled."""

    key: ColumnKey
    features: list[ColumnKey]
    whole: Task
    task: Task
    limits: tuple[GapLimit, ...]
    doubtful: np.ndarray
    unfilled: list[str]  # Why some rows stay missing.
    notes: list[str] = field(default_factory=list)
    caution: str = ""

    @classmethod
    def of(
        cls,
        state: State,
        space: Workspace,
        key: ColumnKey,
        options: ImputeOptions,
        named: Sequence[Imputer] = (),
    ) -> "Case":
        """Without `named` imputers, it is for those of the pool that suit it."""
        features = space.features_for(key)
        whole = space.task_to_fill(key, features, add_rows=options.add_rows)
        limits = gap_limits(space, whole, named) if options.max_gap is None else (options.max_gap,)
        task, unfilled = fillable(whole, limits, online=options.online, key=key)
        case = cls(key, features, whole, task, limits, _doubtful(state, space, key, whole), unfilled)
        if case.doubtful.any():
            count = display.count(int(case.doubtful.sum()), "value")
            case.notes.append(
                f"{key} has {count} that the findings call wrong. Blank such values before filling."
            )
        if causes := space.causes(task, features):
            case.caution = (
                f"Whether {key} is missing depends on {display.listing(list(map(str, causes)))}. Its missing "
                "values may be unlike the known ones, so the verified error may flatter."
            )
        return case

    @property
    def columns(self) -> list[ColumnKey]:
        return [self.key, *self.features]

    def sampler(self) -> MaskSampler:
        sampler = MaskSampler(self.task, self.doubtful)
        if not sampler.has_gaps:
            self.notes.append(f"{self.key} has no gaps to fill, so single values were hidden.")
        elif not self.task.is_ordered:
            return sampler
        elif sampler.is_crowded:
            self.notes.append(
                f"The known values of {self.key} are too scattered for holes like its gaps, so single ones "
                "were hidden. That widens the gaps, and the verified error may be too high."
            )
        elif (
            sampler.longest_real > (longest := masking.longest_hole(self.task))
            and self.task.known.sum() >= FEWEST_TO_COMPARE
        ):
            self.notes.append(
                f"The error of {self.key} was verified on gaps of up to {display.count(longest, 'value')}, "
                f"and it has one of {sampler.longest_real:,}."
            )
        return sampler


def _doubtful(state: State, space: Workspace, key: ColumnKey, task: Task) -> np.ndarray:
    found, values = np.zeros(len(task), dtype=bool), task.values + float(space.encoded(key).origin)
    for finding in wrong_values(state, key) if space.kinds[key] == kinds.NUMBER else ():
        if finding.placeholders or finding.severity == "error":
            found |= finding.marks(values)
    return found
