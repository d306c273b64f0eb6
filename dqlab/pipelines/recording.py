"""A job's checks in a project's store. A job is one load of the table `job:` and its pipeline's name."""

import pandas as pd

from dqlab.common import display, errors
from dqlab.common.types import FilePath
from dqlab.pipelines import manifest
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.kinds.validate import Validate
from dqlab.pipelines.manifest import Manifest
from dqlab.project.notices import send_due
from dqlab.project.project import Project
from dqlab.project.store import OPEN, CheckResult, LoadStatus, NewLoad
from dqlab.validation.results import outcome
from dqlab.validation.results.formats import as_json

ORIGIN = "pipeline"


def opened(project: Project | FilePath) -> Project:
    """Before the job, so that a wrong path or a store that cannot be used costs no work."""
    found = project if isinstance(project, Project) else Project.load(project)
    found.store.runs(last=1)
    return found


def record(project: Project, held: Manifest, graph: Graph) -> None:
    """Once for a job's key, so a job that was cut off before this is recorded when it is run again.

    A later job of the pipeline takes the place of one that failed.
    """
    store, table = project.store, f"job:{held.definition.name}"
    started, results = pd.Timestamp(held.provenance.started), _results(held, graph)
    status: LoadStatus = "failed" if not held.summary.passed else "passed" if results else "unguarded"
    load = NewLoad(
        batch=held.key,
        status=status,
        night=started.date(),
        rows=held.summary.accounts[0].rows["in"],
        message=_message(held),
        details={"output": held.provenance.folder},
    )
    with store.writing(table) as writer:
        if not store.loads(table, batch=held.key):
            earlier = [one.id for one in store.loads(table, statuses=OPEN) if one.time <= started]
            run = store.start_run(started, ORIGIN)
            writer.save(run, load, results, replaces=earlier)
            store.finish_run(run, 0 if held.summary.passed else 1)
    for problem in send_due(store, project.config.notify):
        errors.warn(problem)


def _results(held: Manifest, graph: Graph) -> list[CheckResult]:
    """With several validate steps, each has its own record of a rule."""
    rules = {step.name: step.rules for step in graph.steps if isinstance(step, Validate)}
    return [
        CheckResult(
            fingerprint=f"{step.name}:{rule.fingerprint}" if len(rules) > 1 else rule.fingerprint,
            rule=f"{step.name}: {check.rule}" if len(rules) > 1 else check.rule,
            kind=rule.kind,
            columns=[as_json(label) for label in rule.columns],
            severity=rule.severity,
            status=check.status,
            tested=check.tested,
            failing=check.failing,
            observed=None,
            message=check.message,
        )
        for step in held.summary.steps
        for rule, check in zip(rules.get(step.name, ()), step.checks, strict=True)
    ]


def _message(held: Manifest) -> str:
    """Why a job did not pass, where no rule need say so."""
    if (quarantine := held.summary.quarantine) and quarantine.share > quarantine.limit:
        share, limit = map(display.percent, (quarantine.share, quarantine.limit))
        return f"{share} of the rows were quarantined, and {limit} may be."
    is_unjudged = manifest.deciding_statuses(held.summary.steps) == {outcome.NOT_EVALUATED}
    return outcome.NOTHING_JUDGED if is_unjudged else ""
