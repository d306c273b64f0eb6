"""The result of a project's run."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from dqlab.common import display, errors
from dqlab.project.checks import UNCHECKED
from dqlab.project.store import OPEN, CheckResult, Load, ProjectRun, StoredSample
from dqlab.validation.results import formats
from dqlab.validation.results.outcome import ERROR, FAILED, WARNED

VERSION = 1
_SHOWN_LOADS, _SHOWN_RULES, _SHOWN_ROWS = 10, 10, 5
_NOTEWORTHY = (FAILED, ERROR, WARNED)
_COLUMNS = {"table": str, "batch": str, "rule": str, "status": str, "tested": int, "failing": int}
_COLUMNS |= {"observed": object, "message": str, "kind": str, "severity": str, "is_new": bool}
_UNGUARDED = {"batch": "", "rule": "", "status": "unguarded", "tested": 0, "failing": 0, "observed": None}
_UNGUARDED |= {"message": "The table has no rules.", "kind": "", "severity": ""}


class JudgedLoad(NamedTuple):
    load: Load
    results: Sequence[CheckResult]


class TableReport(NamedTuple):
    """`loads` are those of this run, and the earlier ones that are still failed."""

    is_guarded: bool
    loads: Sequence[JudgedLoad]

    @property
    def status(self) -> str:
        found = {load.status for load, _ in self.loads}
        worst = next((status for status in ("failed", "missing", "error") if status in found), None)
        return worst or ("unguarded" if not self.is_guarded else "passed" if found else "nothing new")


class RunReport(display.Result):
    """What `Project.check` found: the loads that it judged, and those that are still failed.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
    >>> dqlab.Project.load().check("orders", pd.DataFrame({"id": [1]}), batch_id="monday").tables
    {'orders': 'unguarded'}
    """

    def __init__(self, run: ProjectRun, tables: Mapping[str, TableReport], notes: Sequence[str] = ()) -> None:
        self._run, self._tables, self._remarks = run, dict(tables), list(notes)

    @property
    def tables(self) -> dict[str, str]:
        """Each table's status: "passed", "failed", "missing", "error", "unguarded" or "nothing new"."""
        return {name: table.status for name, table in self._tables.items()}

    @property
    def exit_status(self) -> int:
        """0 if it passed, 1 if a load is failed or overdue, and else 2: something could not be judged."""
        found = set(self.tables.values())
        return 1 if found & {"failed", "missing"} else 2 if "error" in found else 0

    @property
    def passed(self) -> bool:
        """No load is failed, overdue or unreadable, whether of this run or of an earlier one."""
        return not self.exit_status

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule and load, and one for each table that is "unguarded".

        `is_new` is false for a load that is still failed from an earlier run.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> dqlab.Project.load().check().to_frame().columns[:4].tolist()
        ['table', 'batch', 'rule', 'status']
        """
        rows = [
            {"table": load.table, "batch": load.batch, "is_new": self._is_new(load), **result._asdict()}
            for load, results in self._loads()
            for result in results
        ]
        rows += [
            {"table": name, "is_new": True, **_UNGUARDED}
            for name, table in self._tables.items()
            if not table.is_guarded
        ]
        return pd.DataFrame(
            {name: pd.Series([row[name] for row in rows], dtype=dtype) for name, dtype in _COLUMNS.items()}
        )

    def to_json(self) -> str:
        """The verdict, and each table's loads and results, as strict JSON. It holds no whole rows.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> '"passed": true' in dqlab.Project.load().check().to_json()
        True
        """
        tables = [
            {"table": name, "status": table.status, "loads": list(map(self._plain, table.loads))}
            for name, table in self._tables.items()
        ]
        content: dict[str, object] = {"version": VERSION, "passed": self.passed, "run": self._run.id}
        content |= {"time": self._run.time.isoformat(), "tables": tables}
        return json.dumps(content, indent=2, allow_nan=False) + "\n"

    def to_junit(self) -> str:
        """JUnit XML for a CI server, with a test for each rule and load, and the table as its class.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> 'failures="0"' in dqlab.Project.load().check().to_junit()
        True
        """
        return formats.junit_of(list(self._cases()))

    def raise_for_failure(self) -> None:
        """Raise a `dqlab.Error` unless the run passed. The error has it as `.report`.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> dqlab.Project.load().check().raise_for_failure()
        """
        if not self.passed:
            failure = errors.ValidationFailed(repr(self))
            failure.report = self
            raise failure

    def _loads(self) -> list[JudgedLoad]:
        return [one for table in self._tables.values() for one in table.loads]

    def _is_new(self, load: Load) -> bool:
        return load.run == self._run.id

    def _plain(self, judged: JudgedLoad) -> dict[str, object]:
        load, rules = judged.load, []
        for one in judged.results:
            found = {name: value for name, value in one._asdict().items() if name != "sample"}
            sample = one.sample or StoredSample([], [], [], [])
            positions = sample.positions if sample.key is None else []
            rules.append(found | {"values": sample.values, "positions": positions, "keys": sample.row_keys()})
        own = {"batch": load.batch, "status": load.status, "night": load.night.isoformat(), "rows": load.rows}
        return own | {"is_new": self._is_new(load), "rules": rules}

    def _cases(self) -> Iterator[tuple[str, str, str, str]]:
        for name, table in self._tables.items():
            if not any(results for _, results in table.loads):
                status = "passed" if table.is_guarded else "not evaluated"
                yield name, "no load is failed or overdue", status, table.status.capitalize() + "."
            for load, results in table.loads:
                for one in results:
                    yield (
                        name,
                        f"{load.batch}: {one.rule}" if load.batch else one.rule,
                        one.status,
                        _told(one),
                    )

    def _heading(self) -> str:
        counts = Counter(self.tables.values())
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
        new = sum(self._is_new(load) and bool(load.batch) for load, _ in self._loads())
        size = f"{display.count(new, 'new load')} in {display.count(len(self._tables), 'table')}"
        return f"{'Passed' if self.passed else 'Not passed'}: {size} ({tally})"

    def _findings(self, table: TableReport) -> Iterator[tuple[str, str, str, str]]:
        """The batch, status, rule and message of what is worth telling: the worst and newest loads first."""
        loads = [one for one in table.loads if any(result.status in _NOTEWORTHY for result in one.results)]
        loads.sort(key=lambda one: (one.load.status not in OPEN, -one.load.id))
        for load, results in loads[:_SHOWN_LOADS]:
            batch = (
                load.batch if self._is_new(load) or not load.batch else f"{load.batch} (of an earlier run)"
            )
            found = [one for status in _NOTEWORTHY for one in results if one.status == status]
            yield from ((batch, one.status, one.rule, _told(one)) for one in found[:_SHOWN_RULES])
            if len(found) > _SHOWN_RULES:
                yield batch, "", f"and {len(found) - _SHOWN_RULES:,} more", ""
        if len(loads) > _SHOWN_LOADS:
            yield f"and {display.count(len(loads) - _SHOWN_LOADS, 'more load')}", "", "", ""

    def _size(self, table: TableReport) -> str:
        new = [load for load, _ in table.loads if self._is_new(load) and load.batch]
        rows = display.count(sum(load.rows for load in new), "row")
        return f"{display.count(len(new), 'new load')}, {rows}" if new else ""

    def _table(self) -> pd.DataFrame:
        rows = []
        for name, table in self._tables.items():
            rows.append((name, table.status, "", "", self._size(table)))
            rows += [("", status, batch, rule, told) for batch, status, rule, told in self._findings(table)]
        return pd.DataFrame(rows, columns=["table", "status", "load", "rule", "message"]).map(
            display.printable
        )

    def _notes(self) -> list[str]:
        unchecked = (
            f"Not checked in {load.table}: {one.rule}"
            for load, results in self._loads()
            for one in results
            if one.kind == UNCHECKED
        )
        remarks = [*dict.fromkeys(unchecked), *self._remarks]
        if not any(load.status == "failed" for load, _ in self._loads()):
            return remarks
        advice = "A load stays failed until it is corrected. If it is right, use {}; to forget it, {}."
        note = errors.Note(
            advice.format("project.approve(table, batch_id)", "project.discard"),
            command=advice.format("dqlab approve TABLE LOAD", "dqlab discard"),
        )
        return [*remarks, note]

    def _as_text(self, worded: Callable[[str], str]) -> str:
        width, lines = max(map(len, self._tables), default=0) + 2, [self._heading()]
        for name, table in self._tables.items():
            lines.append(f"{name:<{width}}{table.status:<13}{self._size(table)}")
            shown = None
            for batch, status, rule, told in self._findings(table):
                lines += [f"  {batch}"] if batch and batch != shown else []
                lines += [f"    {status:<8}{rule}"] if rule else []
                lines += [f"    {'':<8}{told}"] if told else []
                shown = batch
        return "\n".join(display.printable(line.rstrip()) for line in [*lines, *map(worded, self._notes())])


def _told(result: CheckResult) -> str:
    """Its message, with the first offending values and rows. Positions count from 0, as in a frame."""
    if (sample := result.sample) is None:
        return result.message
    keys = [" and ".join(f"{name} = {value}" for name, value in key.items()) for key in sample.row_keys()]
    named = list(map(str, sample.positions)) if sample.key is None else keys
    more = ", …" if result.failing > _SHOWN_ROWS else ""
    rows = f" Rows: {', '.join(named[:_SHOWN_ROWS])}{more}" if named else ""
    own = [name for name in sample.columns if name in map(str, result.columns)]
    lead = f"Values of {', '.join(own)}" if len(own) > 1 else "Values"
    values = f" {lead}: {'; '.join(sample.values)}." if any(sample.values) else ""
    return f"{result.message}{values}{rows}"
