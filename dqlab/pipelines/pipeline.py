"""Pipeline: a definition that can be saved, loaded and run."""

import copy
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import pandas as pd

from dqlab.common import arguments, display, errors, parallel
from dqlab.common.files import FileVersions, as_path
from dqlab.common.progress import ProgressBar, ProgressOption
from dqlab.common.secrets import plain_keys, secrets_in
from dqlab.common.types import FilePath
from dqlab.io.options import ReadKeywords
from dqlab.pipelines import definition, sources
from dqlab.pipelines.catalogue import Catalogue
from dqlab.pipelines.definition import PipelineDefinition
from dqlab.pipelines.execution.run import JobRun
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.job import Job
from dqlab.pipelines.kinds.base import WIRING, Step, blaming, checked_name
from dqlab.pipelines.manifest import Manifest
from dqlab.pipelines.sources import Source

if TYPE_CHECKING:
    from distributed import Client

    from dqlab.project.project import Project


StepLike: TypeAlias = Step | Mapping[str, object] | Callable[..., object]


class Pipeline(display.Result):
    """Steps over a stream of Arrow batches. A cycle or an unknown input is refused here.

    Parameters
    ----------
    steps
        Those of `dqlab.pipelines.steps`, or your own functions and classes.
    name
        The start of each job's key.
    format
        "parquet" or "ipc".
    batch_rows
        The rows in each written batch or row group.
    outputs
        The streams to write, the main one first. Left out, they are those that no step reads.
    max_quarantine_share
        A job that sets aside a larger share of its rows does not pass.

    Examples
    --------
    >>> import tempfile
    >>> from dqlab.pipelines import steps
    >>> late = Pipeline([steps.filter("delay > 15"), steps.derive({"hours": "delay / 60"})])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     late.run(pd.DataFrame({"delay": [5, 90]}), output=f"{folder}/late").account
    '2 rows in = 1 out + 1 filtered + 0 quarantined'
    """

    def __init__(
        self,
        steps: StepLike | Iterable[StepLike],
        *,
        name: str = "job",
        format: str = "parquet",
        batch_rows: int = definition.BATCH_ROWS,
        outputs: str | Sequence[str] | None = None,
        max_quarantine_share: float = definition.MAX_QUARANTINE_SHARE,
    ) -> None:
        self._definition = PipelineDefinition(
            Graph(definition.steps_in(steps), definition.checked_outputs(outputs)),
            checked_name(name, "name"),
            definition.checked_format(format),
            definition.checked_batch_rows(batch_rows),
            arguments.share(max_quarantine_share, "max_quarantine_share"),
        )
        # What a file says to read and write, and the folder from which its paths are read.
        self._defaults: dict[str, Any] = {}
        self._base, self._files = Path(), FileVersions()

    @classmethod
    def load(cls, path: FilePath) -> "Pipeline":
        """Read a pipeline from a YAML file. It runs no code, and an error names the line and the cause.

        Parameters
        ----------
        path
            The file. Paths in it are read from its folder.

        Examples
        --------
        >>> import tempfile, dqlab
        >>> late = dqlab.Pipeline([{"step": "filter", "where": "delay > 15"}], name="late")
        >>> late.save(path := f"{tempfile.mkdtemp()}/late.yaml")
        >>> dqlab.Pipeline.load(path).to_frame()["kind"].tolist()
        ['filter']
        """
        pipeline = cls.__new__(cls)
        pipeline._base, pipeline._files = definition.FILE.path(path).absolute().parent, FileVersions()
        pipeline._definition, pipeline._defaults = definition.load(path, pipeline._files)
        return pipeline

    def to_yaml(self) -> str:
        """The text of a file. Rules and fixes are written into it, and functions only named.

        A password or a token is refused, since such files are shared.
        """
        for step in self._definition.graph.steps:
            with blaming(step):
                if any(lookup.is_frame for lookup in step.lookups):
                    raise errors.BadValue("A file cannot hold a frame. Save the table, and give its path.")
                if not getattr(step, "label", "f").isidentifier():
                    raise errors.BadValue("A file names its functions. Give it a name with define_step.")
                given = step.user_arguments()
                if secrets_in(given, public=[name for own in given for name in plain_keys(own)]):
                    raise errors.BadValue(
                        "A file would show the password or token in its arguments. "
                        "Have your function take that from os.environ."
                    )
        defaults = self._defaults.copy()
        if secrets_in(defaults.get("source")):
            raise errors.BadValue(
                "A file would show the password or token in the source. Leave that out, and give it to run."
            )
        if (source := defaults.get("source")) and not re.match(r"(?i)\s*(select|with)\s", str(source)):
            defaults["source"] = sources.absolute(source, self._base)
        return self._definition.with_steps(Step.reloaded).to_yaml(defaults)

    def save(self, path: FilePath) -> None:
        """Write `to_yaml()` to a file, whole or not at all.

        Parameters
        ----------
        path
            A new file, or a pipeline file to replace. Its comments are kept.
        """
        definition.FILE.save(self.to_yaml(), path, self._files)

    def run(
        self,
        source: Source | None = None,
        *,
        output: FilePath | None = None,
        client: "Client | None" = None,
        progress: ProgressOption = True,
        resume: bool = True,
        catalogue: "bool | FilePath | Catalogue" = True,
        project: "Project | FilePath | None" = None,
        **options: Unpack[ReadKeywords],
    ) -> Job:
        """Run the steps on a source, and write the result and its manifest to a new folder.

        Parameters
        ----------
        source
            What `dqlab.read` takes, a frame, or an Arrow stream. The default is that of the pipeline's file.
        output
            A new or empty folder. The default is that of the pipeline's file.
        client
            A Dask client whose workers do the work. Without one, all cores here do.
        progress
            True for a bar, False for none, or a function of the share done and some words.
        resume
            Keep the partitions that a broken run finished.
        catalogue
            Where the job is listed: True for your own catalogue, False for none, or a folder.
        project
            A project, or the path of its config, whose store records the job's checks. The default is that
            of the pipeline's file.
        **options
            The reading options of `dqlab.read`.

        Examples
        --------
        >>> import tempfile, dqlab
        >>> late = dqlab.Pipeline([{"step": "filter", "where": "delay > 15"}], name="late")
        >>> job = late.run(pd.DataFrame({"delay": [5, 90]}), output=tempfile.mkdtemp(), catalogue=False)
        >>> job.rows["out"]
        1
        """
        reloaded = self._changed(Step.reloaded)
        return reloaded._run(source, output, client, progress, resume, catalogue, project, options)

    def _changed(self, change: Callable[[Step], Step]) -> "Pipeline":
        own = copy.copy(self)
        own._definition = self._definition.with_steps(change)
        return own

    def _run(
        self,
        source: object,
        output: object,
        client: "Client | None",
        progress: ProgressOption,
        resume: bool,
        catalogue: "bool | FilePath | Catalogue",
        project: "Project | FilePath | None",
        options: Mapping[str, object],
        earlier: Manifest | None = None,
    ) -> Job:
        for step in (step.name for step in self._definition.graph.steps if step.lacks_secret):
            raise errors.BadValue(
                f"A manifest holds no password or token, and the step {step!r} needs one. Run the pipeline's "
                f"own file, or give it again: job.rerun(output, arguments={{{step!r}: {{...}}}})."
            )
        if source is None:  # In a file, it is a query if there is a connection, and otherwise a path.
            source = self._defaults.get("source")
            source = source if options.get("connection") is not None else sources.absolute(source, self._base)
        output = self._defaults.get("output") if output is None else output
        for name, value in (("source", source), ("output", output)):
            if value is None:
                raise errors.BadValue(f"The job has no {name}. Give one, or add '{name}:' to its file.")
        if "://" in str(output):
            raise errors.BadValue(
                "The output comes into view by a rename, so it must be a folder, not a URL."
            )
        sources.check_options(options)
        options = (self._defaults.get("read", {}) if sources.is_named(source) else {}) | dict(options)
        if options.get("connection") is None:
            source = sources.absolute(source)
        if not isinstance(catalogue, Catalogue) and catalogue is not False:
            catalogue = Catalogue(None if catalogue is True else catalogue)
        folder, resume = as_path(output).resolve(), arguments.flag(resume, "resume")
        if catalogue is not False and catalogue._folder.resolve().is_relative_to(folder):
            raise errors.BadValue(
                f"The catalogue is inside the output {folder}. Give it a folder of its own."
            )
        client = parallel.checked_client(client)
        if (project := self._defaults.get("project") if project is None else project) is not None:
            from dqlab.pipelines import recording  # Other jobs need not load the code of projects.

            project = recording.opened(project)
        with ProgressBar(progress) as bar:
            held, was_there = JobRun(
                self._definition, source, options, folder, client, bar, resume, earlier
            )()
        job = Job(held, folder, self, was_there=was_there)
        try:
            if catalogue is not False:
                catalogue.add(job)
        except errors.FileProblem as problem:
            errors.warn(f"The job is done, but it is not in the catalogue. {problem}")
        try:
            if project is not None:
                recording.record(project, held, self._definition.graph)
        except errors.FileProblem as problem:
            errors.warn(f"The job is done, but its checks are not recorded. Run it again for that. {problem}")
        return job

    def to_frame(self) -> pd.DataFrame:
        """A row for each step, in the order in which they run."""
        rows = [
            (s.name, s.kind, tuple(s.inputs), s.output, s.shown_arguments())
            for s in self._definition.graph.steps
        ]
        return pd.DataFrame(rows, columns=["step", "kind", "inputs", "output", "arguments"])

    def _heading(self) -> str:
        own = self._definition
        steps, outputs = display.count(len(own.graph.steps), "step"), display.listing(own.graph.outputs)
        return f"Pipeline {own.name}: {steps}, writing {outputs} as {own.format}"

    def _table(self) -> pd.DataFrame:
        frame = self.to_frame()
        given = [
            ", ".join(f"{k}={v!r}" for k, v in own.items() if k not in WIRING) for own in frame["arguments"]
        ]
        return frame.assign(inputs=frame["inputs"].map(", ".join), arguments=given).map(display.cell)
