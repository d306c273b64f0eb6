"""The view as an output, and its snapshot for the first moment and for saved notebooks."""

import functools
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING

from dqlab.views import markup, theme
from dqlab.views.job import comparison, graph, quarantine, summary
from dqlab.views.output import Output

if TYPE_CHECKING:
    from panel.viewable import Viewable

    from dqlab.pipelines.job import Job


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

    def _picture(self) -> str:
        job, other = self._subject, self._other
        parts = [
            lambda: summary.html(job),
            lambda: graph.html(job.to_frame()),
            lambda: markup.heading("Quarantine") + quarantine.reasons(job),
        ]
        if other is not None:
            parts.append(lambda: markup.heading("Compared with", other.key) + comparison.html(job, other))
        style = f"<style>{theme.asset('job/look.css')}</style>"
        return f'{style}<div class="dq-job">{"".join(map(markup.guarded, parts))}</div>'


def _start(other: "Job | None", job: "Job", _lock: threading.RLock, _teardown: ExitStack) -> "Viewable":
    from dqlab.views.job.page import JobPage

    return JobPage(job, other).board
