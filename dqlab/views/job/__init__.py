"""The Job view: a run's graph, its histograms, its quarantine, and how it differs from another run."""

import functools
from typing import TYPE_CHECKING

from markupsafe import Markup

from dqlab.views.job import comparison
from dqlab.views.job.macros import HTML
from dqlab.views.output import Output

if TYPE_CHECKING:
    from dqlab.pipelines.job import Job
    from dqlab.views.component import Component
    from dqlab.views.scheduler import Scheduler


class JobExplorer(Output):
    """A view of a Job, beside an `other` run if one is given. Display it in a notebook."""

    def __init__(self, job: "Job", other: "Job | None" = None) -> None:
        super().__init__(job)
        self._other = other
        self._start = functools.partial(_start, other)  # type: ignore[method-assign, assignment]

    def __repr__(self) -> str:
        lines = [repr(self._subject)]
        if self._other is not None:
            lines += [f"Against {self._other.key}:", *comparison.verdict(self._subject, self._other)]
        return "\n".join(lines)

    def _picture(self) -> Markup:
        return HTML.picture(self._subject, self._other)


def _start(other: "Job | None", job: "Job", scheduler: "Scheduler") -> "Component":
    from dqlab.views.job.page import JobPage

    return JobPage(scheduler, job, other)
