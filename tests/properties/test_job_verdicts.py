"""A job passes when its suite does, or when quarantine cures the rest within the limit."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pipeline_helpers import run, write_parts  # noqa: F401

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.pipelines import Job, steps

# ruff: noqa: F811
HUNDRED = pd.DataFrame({"n": np.arange(100), "blank": np.nan})
RULES = [
    rules.not_null("x"),
    rules.between("x", 0, 9),
    rules.between("x", 0, 7, max_share=0.4),
    rules.between("x", 0, 8, max_count=1, by="group"),
    rules.between("x", 0, 3, severity="warning"),
    rules.between("blank", 0, 1),
    rules.one_of("group", [0, 1], where="x > 100"),
    rules.unique("id"),
    rules.satisfies(lambda values: ~values.duplicated(), "id"),
    rules.satisfies(lambda values: values < values.mean() + 5, "x"),
    rules.metric("mean", "x", high=5),
    rules.row_count(low=40),
    rules.schema({"x": "number", "group": "number"}),
]


@pytest.mark.parametrize("seed", range(25))
def test_with_no_cure_a_job_gives_the_verdicts_and_rows_of_its_suite(run, seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(20, 80))
    frame = pd.DataFrame(
        {
            "id": np.arange(size) % random.choice([50, 1000]),
            "x": np.where(
                random.random(size) < random.choice([0, 0.1]), np.nan, random.integers(0, 10, size)
            ),
            "group": random.integers(0, 3, size),
            "blank": np.nan,
        }
    )
    suite = dqlab.Suite([RULES[at] for at in random.choice(len(RULES), random.integers(1, 4), replace=False)])
    report, cuts = suite.validate(frame), sorted(random.integers(0, size, 2))
    job = run([steps.validate(suite)], frame, cuts=cuts, batch=9, max_quarantine_share=0)
    assert job.passed == report.passed
    assert job.rows["quarantined"] == len(report.split()[1])
    expected = report.to_frame().set_index("rule")
    for own in job.checks().itertuples():
        status = "passed" if own.status == "quarantined" else own.status
        assert [status, own.tested, own.failing] == expected.loc[
            own.rule, ["status", "tested", "failing"]
        ].tolist()


def fails_from(least):
    def fragile(batch):
        assert max(batch["n"].to_pylist()) < least
        return batch

    return steps.function(fragile, on_error="quarantine")


@pytest.mark.parametrize("lost", [10, 11])
@pytest.mark.parametrize(
    "way", ["rule", "cast", "function", "join", "two steps", "after a filter", "reading"]
)
def test_a_tenth_of_the_rows_may_be_set_aside_in_any_way(run, tmp_path, way, lost):
    kept, data = 100 - lost, HUNDRED
    rule = steps.validate([rules.between("n", high=kept - 1)])
    listed = {
        "rule": [rule],
        "cast": [steps.derive({"n": f"n + {128 - kept}"}), steps.cast({"n": "int8"})],
        "function": [fails_from(kept)],
        "join": [steps.join(HUNDRED[:kept][["n"]], on="n", unmatched="quarantine")],
        "two steps": [fails_from(95), rule],
        "after a filter": [steps.filter("n >= 0"), rule],
        "reading": [steps.select(["n"])],
    }[way]
    if way == "after a filter":
        data = pd.DataFrame({"n": np.arange(-900, 100)})
    if way == "reading":
        (tmp_path / "in.csv").write_text("n\n" + "1\n" * kept + "one\n" * lost)
        job = dqlab.Pipeline(listed).run(
            tmp_path / "in.csv", output=tmp_path / "out", schema={"n": "integer"}
        )
    else:
        job = run(listed, data)
    assert (job.rows["quarantined"], job.passed) == (lost, lost == 10)
    assert ("11% of the rows were quarantined" in repr(job).replace(".0%", "%")) == (lost == 11)
    assert set(job.checks()["status"]) <= {"quarantined" if job.passed else "failed"}


def test_the_limit_is_saved_and_decides_the_exit_status(tmp_path):
    source = write_parts(HUNDRED, tmp_path / "in")
    for at, (rule, limit, status) in enumerate(
        [(rules.between("n", high=69), 0.3, 0), (rules.between("n", high=69), 0.29, 1), (RULES[5], 1, 1)]
    ):
        dqlab.Pipeline([steps.validate([rule])], max_quarantine_share=limit).save(tmp_path / f"{at}.yaml")
        words = ["run", tmp_path / f"{at}.yaml", source, "-o", tmp_path / f"out{at}"]
        assert CliRunner().invoke(main, list(map(str, words))).exit_code == status
        assert Job.load(tmp_path / f"out{at}").rerun(tmp_path / f"again{at}").passed == (status == 0)
    with pytest.raises(dqlab.Error, match="share from 0 to 1"):
        dqlab.Pipeline([steps.profile()], max_quarantine_share=10)
