"""Jobs record their checks in a project's store."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from delivery_helpers import running_webhook

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.pipelines import recording, steps

SAMPLE = Path(__file__).parents[1] / "samples" / "pipeline-v4.yaml"
RULE = rules.between("qty", 1, 9)
GOOD, BAD = pd.DataFrame({"qty": [1, 2, 3]}), pd.DataFrame({"qty": [1, 20, 30]})


@pytest.fixture
def project(tmp_path):
    (tmp_path / "dqlab.yaml").write_text("version: 1\ntables: {nightly: {}}\n")
    return dqlab.Project.load(tmp_path)


def run(project, frame, output, *more):
    pipeline = dqlab.Pipeline([steps.validate(RULE), *more], name="nightly")
    return pipeline.run(frame, output=project.path.parent / output, project=project, progress=False)


def test_a_job_is_recorded_once_with_its_own_counts(project):
    job = run(project, BAD, "out")
    assert run(project, BAD, "out").key == job.key
    found, fields = project.results(), ["rule", "status", "tested", "failing", "message"]
    assert found[fields].to_dict("records") == job.checks()[fields].to_dict("records")
    assert found[["table", "batch", "fingerprint", "load_status"]].to_numpy().tolist() == [
        ["job:nightly", job.key, RULE.fingerprint, "failed"]
    ]
    assert project.check().passed  # The table of the same name is another.


def test_a_job_that_was_cut_off_before_its_record_gets_it_when_resumed(project, monkeypatch):
    def cut_off(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(recording, "record", cut_off)
        with pytest.raises(KeyboardInterrupt):
            run(project, GOOD, "out")
    assert project.results().empty
    run(project, GOOD, "out"), run(project, GOOD, "out")
    assert project.results()["status"].tolist() == ["passed"]


def test_each_validate_step_has_its_own_record_of_a_rule(project):
    run(project, GOOD, "out", steps.filter("qty > 1"), steps.validate(RULE, name="after"))
    found = project.results()
    assert found["tested"].tolist() == [3, 2]
    assert found["fingerprint"].is_unique
    assert found["rule"].iloc[1] == f"after: {RULE.name}"


def test_a_failed_job_is_told_and_so_is_the_next_that_passes(tmp_path, monkeypatch):
    with running_webhook(monkeypatch) as webhook:
        notify = f"notify: ['json://{webhook.place}']"
        (tmp_path / "dqlab.yaml").write_text(f"version: 1\ntables: {{t: {{}}}}\n{notify}\n")
        for output, frame in enumerate([BAD, BAD, GOOD, GOOD]):
            run(dqlab.Project.load(tmp_path), frame, str(output))
    assert [post["message"].split(",")[0] for post in webhook.posts] == [
        "FAILED: job:nightly",
        "CLEARED: job:nightly",
    ]


def test_the_sample_of_version_4_records_from_the_command(project, tmp_path):
    job = str(shutil.copy(SAMPLE, tmp_path))
    GOOD.to_csv(tmp_path / "orders.csv", index=False)
    assert CliRunner().invoke(main, ["run", job]).exit_code == 0
    assert project.results()["tested"].tolist() == [3]
    again = ["run", str(tmp_path / "clean"), "-o", str(tmp_path / "again"), "--project", str(project.path)]
    assert CliRunner().invoke(main, again).exit_code == 0
    assert project.results()["batch"].nunique() == 2
    saved = dqlab.Pipeline.load(job).to_yaml()
    assert (saved[:10], str(project.path) in saved) == ("version: 4", True)


def test_a_project_that_is_not_there_stops_the_job_before_it_starts(tmp_path):
    with pytest.raises(dqlab.Error, match="nowhere"):
        dqlab.Pipeline([steps.validate(RULE)]).run(
            GOOD, output=tmp_path / "out", project=tmp_path / "nowhere"
        )
    assert not (tmp_path / "out").exists()
