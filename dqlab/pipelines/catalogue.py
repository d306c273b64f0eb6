"""The jobs that were run, by key: a folder with a copy of each manifest."""

from pathlib import Path

import pandas as pd

from dqlab.common import display, errors
from dqlab.common.files import as_path, home
from dqlab.common.types import FilePath
from dqlab.pipelines import manifest, output
from dqlab.pipelines.job import Job, checked_job
from dqlab.pipelines.manifest import Manifest

_SHOWN = 30
_COUNTS = {"rows_in": "in", "rows_out": "out", "filtered": "filtered", "quarantined": "quarantined"}


class Catalogue(display.Result):
    """The jobs that were run, by key.

    Parameters
    ----------
    folder
        Where the entries are kept. The default is your own catalogue, to which every run adds.

    Examples
    --------
    >>> import tempfile, dqlab
    >>> late = dqlab.Pipeline([{"step": "filter", "where": "delay > 15"}], name="late")
    >>> job = late.run(pd.DataFrame({"delay": [5, 90]}), output=tempfile.mkdtemp(), catalogue=False)
    >>> catalogue = Catalogue(tempfile.mkdtemp())
    >>> catalogue.add(job)
    >>> catalogue.get("late").key == job.key
    True
    """

    def __init__(self, folder: FilePath | None = None) -> None:
        self._is_own = folder is None
        self._folder = (home() / "jobs" if folder is None else as_path(folder)).absolute()

    def add(self, job: Job) -> None:
        """Enter a job under its key, or note where it has moved to.

        Parameters
        ----------
        job
            From `Pipeline.run` or `Job.load`.
        """
        checked_job(job, "add")
        if Path(job.key).name != job.key:
            raise manifest.damaged(job.output / manifest.NAME, f"its key is {job.key!r}")
        held, entry = Manifest.model_validate(job.manifest), self._folder / f"{job.key}.json"
        held.provenance.folder = str(job.output)
        try:
            self._folder.mkdir(0o700 if self._is_own else 0o777, parents=True, exist_ok=True)
            if output.is_private(job.output):  # The file that replaces it keeps its mode.
                entry.touch(0o600)
        except OSError as cause:
            raise errors.file_problem("write to", self._folder, cause) from cause
        held.save(entry)

    def keys(self) -> list[str]:
        """The keys of all jobs, sorted."""
        return sorted(
            path.stem for path in self._folder.glob("*.json") if path.is_file() and path.stat().st_size
        )

    def get(self, key: str) -> Job:
        """Open a job of the catalogue.

        Parameters
        ----------
        key
            A job's key, or a pipeline's name for its latest run.
        """
        keys = self.keys()
        if key in keys:
            return Job.load(self._folder / f"{key}.json")
        if not (runs := [own for own in keys if own.rsplit("-", 3)[0] == key]):
            raise errors.unknown("job", key, keys)
        return max(map(self.get, runs), key=lambda job: job.manifest["provenance"]["started"])

    def to_frame(self) -> pd.DataFrame:
        """A row for each job, the latest first. An entry that cannot be read is warned about."""
        rows = []
        for key in self.keys():
            try:
                held = Manifest.load(self._folder / f"{key}.json")
            except errors.Error as problem:
                errors.warn(str(problem))
                continue
            made, job = held.provenance, Job(held, Path(held.provenance.folder))
            counts = [job.rows[name] for name in _COUNTS.values()]
            head = key, held.definition.name, pd.Timestamp(made.started), made.seconds
            rows.append((*head, *counts, job.passed, str(job.output), job.output_status))
        frame = pd.DataFrame(
            rows, columns=["key", "name", "started", "seconds", *_COUNTS, "passed", "output", "output_status"]
        )
        return frame.sort_values("started", ascending=False, ignore_index=True)

    def _heading(self) -> str:
        return display.printable(f"{display.count(len(self.keys()), 'job')} in {self._folder}")

    def _table(self) -> pd.DataFrame:
        frame = self.to_frame().head(_SHOWN)
        table = frame[["key"]].assign(
            **{name.replace("_", " "): frame[name].map("{:,}".format) for name in _COUNTS}
        )
        rules = frame["passed"].map({True: "passed", False: "failed"})
        gone = (" (" + frame["output_status"].astype(str) + ")").where(
            frame["output_status"] != "present", ""
        )
        return table.assign(rules=rules, output=frame["output"].astype(str) + gone).map(display.printable)

    def _notes(self) -> list[str]:
        return [f"The latest {_SHOWN} are shown; .to_frame() has all."] if len(self.keys()) > _SHOWN else []
