"""Job: a finished run, as its manifest tells it."""

import copy
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.files import as_path
from dqlab.common.progress import ProgressOption
from dqlab.common.types import FilePath
from dqlab.io.options import ReadKeywords
from dqlab.pipelines import definition, frames, manifest
from dqlab.pipelines import output as folders
from dqlab.pipelines.manifest import FileRecord, Manifest, StepRecord
from dqlab.pipelines.sources import Source
from dqlab.quality import DataQuality, load
from dqlab.validation.results import outcome

if TYPE_CHECKING:
    from distributed import Client

    from dqlab.pipelines.catalogue import Catalogue
    from dqlab.pipelines.pipeline import Pipeline
    from dqlab.project.project import Project


class Job(display.Shown, display.Result):
    """A finished run of a pipeline: its output, its row counts, its checks and its provenance.

    It is made by `Pipeline.run`, `Job.load` and `Catalogue.get`.

    Examples
    --------
    >>> import tempfile, dqlab
    >>> late = dqlab.Pipeline([{"step": "filter", "where": "delay > 15"}], name="late")
    >>> job = late.run(pd.DataFrame({"delay": [5, 90]}), output=tempfile.mkdtemp(), catalogue=False)
    >>> Job.load(job.output).account
    '2 rows in = 1 out + 1 filtered + 0 quarantined'
    """

    _view = "job:JobExplorer"

    def __init__(
        self,
        held: Manifest,
        output: Path,
        pipeline: "Pipeline | None" = None,
        *,
        was_there: bool = False,
    ) -> None:
        self._held, self._output, self._pipeline, self._was_there = held, output, pipeline, was_there
        self._steps = {own.name: own for own in held.summary.steps}
        self._dq: DataQuality | None = None

    @classmethod
    def load(cls, path: FilePath) -> "Job":
        """Open a finished job. It runs no code.

        Parameters
        ----------
        path
            An output folder, or the manifest in it.
        """
        file = as_path(path).resolve()
        file = file / manifest.NAME if file.is_dir() else file
        held = Manifest.load(file)
        return cls(held, file.parent if file.name == manifest.NAME else Path(held.provenance.folder))

    @property
    def manifest(self) -> dict[str, Any]:
        """A copy of what `_manifest.json` holds."""
        return copy.deepcopy(self._held.to_plain())

    @property
    def key(self) -> str:
        """The pipeline's name, the start in UTC and a random ending. The catalogue knows the job by it."""
        return self._held.key

    @property
    def output(self) -> Path:
        """The folder that the job wrote."""
        return self._output

    @property
    def output_status(self) -> str:
        """What has become of the output: "present", "missing", "damaged", or "replaced" by another job's."""
        return self._state().status

    def _state(self) -> folders.OutputStatus:
        return folders.state_of(self._output, self.key, self._held.files)

    def _require(self, files: list[FileRecord], *, by_digest: bool) -> None:
        """Nothing is read from the folder unless it is this job's."""
        state = folders.state_of(self._output, self.key, files, by_digest=by_digest)
        if state.message:
            kind = errors.MissingFile if state.status == "missing" else errors.FileProblem
            raise kind(display.printable(state.message))

    @property
    def rows(self) -> dict[str, int]:
        """From the source to the main output: in + added = out + filtered + quarantined + merged."""
        return dict(self._held.summary.accounts[0].rows)

    @property
    def account(self) -> str:
        """`rows` as a sentence."""
        return _account(self.rows)

    @property
    def passed(self) -> bool:
        """As for a suite, except that quarantine cures broken rows up to `max_quarantine_share`."""
        return self._held.summary.passed

    @property
    def notes(self) -> tuple[str, ...]:
        """First any loss of the output. Then failed rules, further outputs, resuming and steps' remarks."""
        loss = filter(None, [self._state().message])
        return (*loss, *self._remarks())

    def _remarks(self) -> Iterator[str]:
        summary, inputs = self._held.summary, self._held.provenance.inputs
        if (quarantine := summary.quarantine) and quarantine.share > quarantine.limit:
            yield (
                f"Failed: {display.percent(quarantine.share)} of the rows were quarantined, which is more "
                f"than max_quarantine_share={quarantine.limit:g}. See the reasons, or raise that."
            )
        if manifest.deciding_statuses(summary.steps) == {outcome.NOT_EVALUATED}:
            yield outcome.NOTHING_JUDGED
        if self._was_there:
            yield "This job was in the folder already, so nothing was run."
        for check in (check for step in summary.steps for check in step.checks):
            if check.status in (outcome.FAILED, outcome.ERROR, outcome.WARNED):
                yield f"{check.status.capitalize()}: {check.rule}. {check.message}"
        yield from (f"_outputs/{other.output}: {_account(other.rows)}." for other in summary.accounts[1:])
        if resumed := sum(own.resumed for own in inputs):
            yield f"An earlier run had finished {resumed:,} of {display.count(len(inputs), 'partition')}."
        yield from (f"{step.name}: {note}" for step in summary.steps for note in step.notes)

    @property
    def dq(self) -> DataQuality:
        """The summaries of the main output: from a profile step that saw it, or else from a scan."""
        if self._dq is None or self.output_status == "replaced":
            self._dq = self._summaries()
        return self._dq

    def _summaries(self) -> DataQuality:
        makers = {own.output: own for own in self._steps.values()}

        def origin(stream: str) -> str:
            is_watched = makers[stream].kind in ("profile", "histogram")
            return origin(makers[stream].inputs[0]) if is_watched else stream

        main = self._held.provenance.outputs[0]
        for name, own in self._steps.items():
            if own.state and origin(own.output) == origin(main.name):
                return self.profile(name)
        from dqlab.quality.scan import scan

        self._require(main.files, by_digest=True)
        return scan([str(own.inside(self._output)) for own in main.files])

    def profile(self, step: str) -> DataQuality:
        """The summaries that a profile step made.

        Parameters
        ----------
        step
            The name of a profile step.
        """
        states = {name: own.state for name, own in self._steps.items() if own.state}
        if step not in states:
            raise errors.unknown("profile step", step, states)
        self._require([states[step]], by_digest=True)
        return load(states[step].inside(self._output))

    def results(self, step: str) -> list[object]:
        """What the `finish` hook of a user's step returned, for each partition.

        Parameters
        ----------
        step
            The name of a function step.
        """
        return copy.deepcopy(self._entry(step).results)

    def _entry(self, step: str) -> StepRecord:
        if step not in self._steps:
            raise errors.unknown("step", step, self._steps)
        return self._steps[step]

    def to_frame(self) -> pd.DataFrame:
        """The graph, with a row for each `step` in the order in which they ran, and first "source".

        An edge runs from the step whose `output` is among another's `inputs`. `written` marks the outputs
        that are datasets. Then come `rows_in`, `rows_out`, `filtered`, `quarantined`, `merged`, `added`,
        the `seconds` over all threads, and a `note`.
        """
        return frames.steps(self._held)

    def histograms(self) -> pd.DataFrame:
        """A row for each bin: `step`, `measure`, `column`, `low`, `high`, `label` and `count`.

        The measure "values" is a histogram step's, of its `column`. A bin has edges, or else a label: a
        value, "(missing)" or "(outside)". The others count batches, in bins that double: each step's
        "seconds", "batch_rows" and "errors" (rows quarantined), and the source's "batch_bytes" and
        "memory_bytes" (held by Arrow). "partition_bytes" counts partitions.
        """
        return frames.histograms(self._held)

    def reasons(self) -> pd.DataFrame:
        """Why rows were quarantined: `step`, `reason` and `rows`. A row may have several reasons."""
        return frames.of_steps(self._held, "reasons", {"reason": str, "rows": int})

    def checks(self) -> pd.DataFrame:
        """A row for each rule: `step`, `rule`, `status`, `tested`, `failing` and `message`.

        The status is a report's, or "quarantined" if setting the rows aside dealt with it.
        """
        types = {"rule": str, "status": str, "tested": int, "failing": int, "message": str}
        return frames.of_steps(self._held, "checks", types)

    def quarantine(self, step: str | None = None, *, limit: int | None = None) -> pd.DataFrame:
        """The rows that a step, or any, set aside, as they reached it.

        First come `_step`, `_reasons`, `_input` (the partition) and `_row` (the position there, from 0).

        Parameters
        ----------
        step
            The name of a step. The default is all steps.
        limit
            The most rows to read.
        """
        entries = list(self._steps.values()) if step is None else [self._entry(step)]
        if files := [file for own in entries for file in own.quarantine]:
            self._require(files, by_digest=limit is None)
        return frames.quarantine(entries, self._output, arguments.optional_count(limit, "limit"))

    def compare(self, other: "Job") -> pd.DataFrame:
        """The facts of two runs: `section`, `name`, `measure`, `this`, `other`, `change` and `same`.

        The sections are "rows" (of each output), "time", "step" (its rows), "quarantine", "check",
        "definition", "code", "input", "column", "output", "version" and "folder" (`output_status`).
        `change` is this less the other.

        Parameters
        ----------
        other
            The job to compare this one with.
        """
        checked_job(other, "compare")
        return frames.comparison(self._held, other._held, (self.output_status, other.output_status))

    @property
    def pipeline(self) -> "Pipeline":
        """The steps that it ran. The user's functions are looked up by name when it is run."""
        from dqlab.pipelines.pipeline import Pipeline

        if self._pipeline is None:
            held = json.loads(
                json.dumps(self._held.definition.to_plain()), object_hook=manifest.float_from_json
            )
            steps = [definition.step_from(own, self._output) for own in held["steps"]]
            for step in steps:
                step.lacks_secret = any(own.step == step.name for own in self._held.provenance.secrets)
            self._pipeline = Pipeline(steps, **{key: held[key] for key in definition.SETTINGS if key in held})
        return self._pipeline

    def rerun(
        self,
        output: FilePath,
        *,
        source: Source | None = None,
        arguments: Mapping[str, Mapping[str, object]] | None = None,
        client: "Client | None" = None,
        progress: ProgressOption = True,
        catalogue: "bool | FilePath | Catalogue" = True,
        project: "Project | FilePath | None" = None,
        **options: Unpack[ReadKeywords],
    ) -> "Job":
        """The same job into a new folder. It refuses inputs that changed, and warns if the output differs.

        Parameters
        ----------
        output
            A new or empty folder.
        source
            Needed if that was a frame, has moved, or is a URL with credentials.
        arguments
            The passwords and tokens that a manifest leaves out, by step: `{"geocode": {"api_key": key}}`.
        client, progress, catalogue, project
            As for `Pipeline.run`.
        **options
            The reading options that JSON cannot hold, such as `connection`.
        """
        made = self._held.provenance
        lacking = ["source"] if source is None and made.source is None else []
        if lacking := [*lacking, *(name for name in made.omitted if name not in options)]:
            raise errors.BadValue(
                f"A manifest cannot hold this job's {lacking[0]}. Give {lacking[0]}= again."
            )
        source, read = made.source if source is None else source, {**made.read, **options}
        given, names = arguments or {}, [own["name"] for own in self._held.definition.steps]
        for name in given.keys() - names:
            raise errors.unknown("step", name, names)
        pipeline = self.pipeline._changed(
            lambda s: s.with_user_arguments(given[s.name]) if s.name in given else s
        )
        job = pipeline._run(source, output, client, progress, True, catalogue, project, read, self._held)
        differing = job.compare(self).query("not same")
        if (differing["section"] == "output").any():
            named = [
                str(own.name) if own.section == "input" else f"the {own.section} of {own.name}"
                for own in differing[differing["section"].isin(["code", "input", "version"])].itertuples()
            ]
            why = f"What changed is {display.listing(named)}." if named else "A step may not be repeatable."
            errors.warn(f"The files of {job.output} differ from those of {self.key}. {why}")
        return job

    def explore(self, *, against: "Job | None" = None) -> Any:
        """The Job view, for a notebook.

        Parameters
        ----------
        against
            Another job to compare this one with.
        """
        return self._shown(None if against is None else checked_job(against, "against"))

    def widget(self, *, against: "Job | None" = None) -> Any:
        """The Job view as an ipywidget.

        Parameters
        ----------
        against
            Another job to compare this one with.
        """
        return self.explore(against=against)._widget()

    def _heading(self) -> str:
        return display.printable(f"Job {self.key}, in {self._output}: {self.account}.")

    def _table(self) -> pd.DataFrame:
        frame = self.to_frame()
        flows = [name for name in manifest.FLOWS if name in ("filtered", "quarantined") or frame[name].any()]
        shown = frame[["step", "kind"]].assign(input=frame["inputs"].map(", ".join))
        counts = {
            name.replace("_", " "): frame[name].map("{:,}".format) for name in ("rows_in", "rows_out", *flows)
        }
        return shown.assign(**counts, seconds=frame["seconds"].map("{:.2f}".format)).map(display.printable)

    def _notes(self) -> list[str]:
        return list(self.notes)


def _account(rows: dict[str, int]) -> str:
    came = [f"{display.count(rows['in'], 'row')} in"]
    went = [f"{rows[name]:,} {name}" for name in ("out", "filtered", "quarantined")]
    if rows["added"]:
        came.append(f"{rows['added']:,} added")
    if rows["merged"]:
        went.append(f"{rows['merged']:,} merged into groups")
    return f"{' + '.join(came)} = {' + '.join(went)}"


def checked_job(given: object, taker: str) -> Job:
    if not isinstance(given, Job):
        raise errors.BadType(
            f"{taker} takes a Job, not {type(given).__name__}. Open one with Job.load or Catalogue.get."
        )
    return given
