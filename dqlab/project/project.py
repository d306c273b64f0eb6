"""Project, the public face of a dqlab.yaml. Its methods only delegate."""

from __future__ import annotations  # help() then shows the types by their short names.

from collections.abc import Hashable, Iterator
from pathlib import Path

import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.types import FilePath, TableLike, TimeLike
from dqlab.project import config, deciding, running, summaries
from dqlab.project.config import ProjectConfig
from dqlab.project.notices import send_due
from dqlab.project.report import RunReport
from dqlab.project.status import ProjectStatus
from dqlab.project.store import FILE_NAME, Load, Store
from dqlab.project.suggesting.revision import RuleRevision
from dqlab.quality import DataQuality


class Project(display.Served):
    """Tables whose loads are checked as they come, with the results kept from run to run.

    Open one with `Project.load`. Its store is the file dqlab.db beside the config.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {shops: {source: shops.csv, rules: s.yaml}}}")
    >>> _ = Path("shops.csv").write_text("id,city\\n1,Oslo\\n2,Rome\\n")
    >>> dqlab.Suite(dqlab.rules.unique("id")).save("s.yaml")
    >>> dqlab.Project.load("dqlab.yaml").check().passed
    True
    """

    _view = "status:StatusExplorer"

    def __init__(self, path: Path, settings: ProjectConfig) -> None:
        self.path, self.config = path, settings
        self.config_time = path.stat().st_mtime_ns
        # Two configs in one folder may both have a table "orders".
        self.store = Store(path.with_name(FILE_NAME if path.name == config.NAME else f"{path.name}.db"))

    @classmethod
    def load(cls, path: FilePath = config.NAME) -> Project:
        """Read a project's config. An error names its line. The rule files are read at each check.

        Parameters
        ----------
        path
            A dqlab.yaml, or its folder. The paths in it are relative to that folder.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {source: orders/*.csv}}}")
        >>> dqlab.Project.load("dqlab.yaml").tables
        ('orders',)
        """
        file = config.located(path)
        return cls(file, config.load(file))

    @classmethod
    def init(cls, source: FilePath = ".", path: FilePath = config.NAME) -> Project:
        """Write a config and a short rule file for each table of a folder or a database, with their keys.

        If there is a config, it gets the tables that it lacks. No rule file is overwritten, and no password
        is written. A warning tells what was left out or guessed.

        Parameters
        ----------
        source
            A folder, a database's URL, or a SQLite or DuckDB file.
        path
            The config to write, or its folder.

        Examples
        --------
        >>> from pathlib import Path
        >>> Path("data").mkdir()
        >>> _ = Path("data/shops.csv").write_text("id,city\\n1,Oslo\\n2,Rome\\n")
        >>> _ = Path("data/sales.csv").write_text("id,shop_id\\n1,2\\n2,2\\n3,1\\n")
        >>> dqlab.Project.init("data").check().passed
        True
        >>> [rule.kind for rule in dqlab.Suite.load("rules/sales.yaml")][:2]
        ['primary_key', 'foreign_key']
        """
        from dqlab.project.suggesting.starting import start

        started = start(source, path)
        for note in started.notes:
            errors.warn(display.printable(note))
        return cls.load(started.path)

    @property
    def tables(self) -> tuple[str, ...]:
        """The names of the tables, in the config's order."""
        return tuple(self.config.tables)

    def check(
        self,
        table: str | None = None,
        data: TableLike | None = None,
        *,
        batch_id: Hashable = None,
        now: TimeLike | None = None,
    ) -> RunReport:
        """Judge the new loads by their rules, their history and the other tables; store and tell the results.

        Parameters
        ----------
        table
            The one table to check. Without it, all are checked, parents first.
        data
            A load of that table, in place of those of its source: a pandas or polars frame, or a stream.
        batch_id
            The name of that load. Under a known name the same rows are ignored, and other rows correct it.
            Without one, it is named by the number of the run.
        now
            The time that `max_age` and freshness rules count to.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {rules: orders.yaml}}}")
        >>> dqlab.Suite(dqlab.rules.unique("id")).save("orders.yaml")
        >>> project = dqlab.Project.load()
        >>> project.check("orders", pd.DataFrame({"id": [1, 2]}), batch_id="2026-01-05").passed
        True
        >>> project.check("orders", pd.DataFrame({"id": [2, 3]}), batch_id="2026-01-06").passed
        False
        """
        if data is None and batch_id is not None:
            raise errors.BadValue(
                "batch_id names the load that is passed, as in check('orders', frame, ...)."
            )
        if table is not None or data is not None:
            self._known(table)
        given = None if data is None else running.arrival_of(data, batch_id)
        return running.run(self.config, self.path.parent, self.store, table, given, now)

    def approve(self, table: str, batch_id: Hashable | Load = None) -> str:
        """Accept a failed load that was right after all, and learn from it. It gives the load's name.

        Parameters
        ----------
        table
            The table's name.
        batch_id
            The load's name, as the run shows it. It may be left out if only one has failed.
            A load from `status` is refused if it has been judged again since.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {rules: orders.yaml}}}")
        >>> dqlab.Suite(dqlab.rules.between("qty", 1, 9)).save("orders.yaml")
        >>> project = dqlab.Project.load()
        >>> _ = project.check("orders", pd.DataFrame({"qty": [2, 40]}), batch_id="monday")
        >>> project.approve("orders", "monday")
        'monday'
        """
        batch = batch_id if isinstance(batch_id, Load) else running.batch_name(batch_id)
        load = deciding.approve(self.store, self._known(table), batch)
        self._notify()
        return load.batch

    def discard(self, table: str, batch_id: Hashable = None) -> str:
        """Give up a failed load that will not be corrected. It teaches nothing, and fails no more runs.

        Parameters
        ----------
        table
            The table's name.
        batch_id
            The load's name, as the run shows it. It may be left out if only one has failed.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {rules: orders.yaml}}}")
        >>> dqlab.Suite(dqlab.rules.between("qty", 1, 9)).save("orders.yaml")
        >>> project = dqlab.Project.load()
        >>> _ = project.check("orders", pd.DataFrame({"qty": [2, 40]}), batch_id="monday")
        >>> project.discard("orders"), project.check().passed
        ('monday', True)
        """
        load = deciding.discard(self.store, self._known(table), running.batch_name(batch_id))
        self._notify()
        return load.batch

    def suggest(self, table: str | None = None, *, write: bool = False) -> RuleRevision:
        """The rules to add, loosen or drop, learned from the loads that passed or were approved.

        Rules that you wrote or edited are left alone, and those that you deleted stay out.

        Parameters
        ----------
        table
            Only this table's.
        write
            Whether to change the rule files at once. `RuleRevision.write` does it later.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {shops: shops.csv}}")
        >>> _ = Path("shops.csv").write_text("id\\n1\\n2\\n3\\n")
        >>> project = dqlab.Project.load()
        >>> _ = project.check()
        >>> project.suggest(write=True).to_frame()["change"].tolist()
        ['add']
        """
        from dqlab.project.suggesting.revising import revision

        found = revision(self.path, self.store, None if table is None else self._known(table), self._reload)
        if arguments.flag(write, "write"):
            found.write()
        return found

    def results(self, table: str | None = None) -> pd.DataFrame:
        """The stored results, oldest first: a row for each run, table, batch and rule.

        Parameters
        ----------
        table
            Only this table's.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> dqlab.Project.load().results().columns[:6].tolist()
        ['run', 'time', 'table', 'batch', 'rule', 'status']
        """
        if table is not None and table not in self.config.tables and table not in self.store.tables():
            raise errors.unknown("table", table, self.tables)
        return self.store.results(table)

    def status(self) -> ProjectStatus:
        """How the tables stand now, and how they fared night by night. It checks nothing.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> dqlab.Project.load().status().tables
        {'orders': 'no loads'}
        """
        return ProjectStatus(self.config, self.store)

    def export(self, path: FilePath, *, values: bool = True) -> None:
        """Write the status page as one HTML file that needs no network.

        Parameters
        ----------
        path
            The file to write.
        values
            If false, the page shows no cell's value.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {orders: {}}}")
        >>> dqlab.Project.load().export("status.html")
        """
        display.view("exported:export_status")(self, path, values=values)

    def __getitem__(self, table: str) -> DataQuality:
        """The summaries of the loads that passed or were approved. Changing it leaves the project alone."""
        with self.store.writing(self._known(table)):
            return summaries.merged(self.store, table)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __repr__(self) -> str:
        return display.printable(f"<Project {self.path}: {display.listing(list(self.tables), 10)}>")

    def _known(self, table: object) -> str:
        if not isinstance(table, str):
            raise errors.BadType("Name the table first, as in check('orders', frame, batch_id='2026-01-05').")
        if table not in self.config.tables:
            raise errors.unknown("table", table, self.tables)
        return table

    def _reload(self) -> None:
        self.config = config.load(self.path)

    def _notify(self) -> None:
        for problem in send_due(self.store, self.config.notify):
            errors.warn(problem)
