"""Running a job again: onto its own folder, or from its manifest into a new one."""

import datetime as dt
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dqlab.common import display, errors, parallel
from dqlab.io import Input
from dqlab.pipelines import manifest, output_folder
from dqlab.pipelines.provenance import Provenance
from dqlab.pipelines.records import Manifest


def finished_job(output: Path, provenance: Provenance, resume: bool, found: Input) -> Manifest:
    """The manifest in `output`, if it is this job's. That job may have been killed in its last moment."""
    held = manifest.read(output / manifest.NAME)
    then, why = held["provenance"], provenance.difference(held)
    if not why and not resume and then["functions"]:
        why = "code whose earlier results resume=False rules out"
    inputs = [(own["name"], own["digest"]) for own in then["inputs"]]
    if why or inputs != list(zip((part.name for part in found.parts), _digests(found), strict=True)):
        raise errors.BadValue(
            f"{output} holds the job {held['key']}, which had {why or 'other inputs'}. "
            "An output is written once, so name a new folder. A job that recurs needs one for each run, "
            f"as in --output {output.name}-{dt.datetime.now(dt.UTC):%Y-%m-%d}."
        )
    state = output_folder.state_of(output, held["key"], output_folder.files_of(held), by_digest=True)
    if state.message:
        raise errors.FileProblem(state.message)
    return held


def as_before(found: Input, earlier: Manifest, provenance: Provenance) -> Input:
    """Only the partitions that the earlier job read, and only if they are as they were."""
    then = earlier["provenance"]
    parts = {part.name: part for part in found.parts}
    if {*(names := [own["name"] for own in then["inputs"]])} <= parts.keys():
        found = replace(found, parts=[parts[name] for name in names])
    digests = [*_digests(found), *(own["digest"] for own in provenance.facts["tables"])]
    changed = [own["name"] for own in [*then["inputs"], *then["tables"]] if own["digest"] not in digests]
    # What the code only names may not bear on it. If it does, the files differ, and a warning tells.
    changed += provenance.dependencies.changed(own for own in then.get("dependencies", ()) if own["opened"])
    if changed:
        raise errors.BadValue(
            f"The job cannot give the same output again: {display.listing(changed)} changed or went. "
            "To run its steps on today's data, use job.pipeline.run."
        )
    if digests[: len(found.parts)] != [own["digest"] for own in then["inputs"]]:
        raise errors.BadValue("The job cannot give the same output again: the source has other partitions.")
    return found


def why_files_differ(facts: pd.DataFrame) -> str | None:
    """From `Job.compare`. None if they are the same."""
    differing = facts[~facts["same"]]
    if not (differing["section"] == "output").any():
        return None
    named = [
        str(own.name) if own.section == "input" else f"the {own.section} of {own.name}"
        for own in differing[differing["section"].isin(["code", "input", "version"])].itertuples()
    ]
    return f"What changed is {display.listing(named)}." if named else "A step may not be repeatable."


def _digests(found: Input) -> list[str | None]:
    digests = dict(parallel.each(lambda part: part.digest(), found.parts))
    return [digests[at] for at in range(len(found.parts))]
