"""A job stores and shows no password, and opens no private folder to others."""

import functools
import os
import stat
import traceback

import pandas as pd
import pytest
from pipeline_helpers import frame_of, run, write_parts  # noqa: F401

import dqlab
from dqlab import rules
from dqlab.pipelines import Catalogue, Job, define_step, steps

# ruff: noqa: F811
FRAME = pd.DataFrame({"n": range(30)})
SECRET = "".join(["hunter", "2"])
GIVEN = [
    f"postgresql://etl:{SECRET}@db.invalid/shop",
    f"https://api.invalid/v1?token={SECRET}",
    f"host=db password={SECRET}",
    {"servers": [{"api_key": SECRET}]},
]


def leaks(folder):
    return [path for path in folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("given", GIVEN)
def test_a_secret_argument_reaches_the_code_and_nothing_else(tmp_path, given):
    class Echo:
        def __init__(self, where):
            self.where = where

        def __call__(self, batch):
            assert self.where == given
            if batch["n"][0].as_py() >= 20 and (tmp_path / "broken").exists():
                raise OSError(f"Login with {SECRET} failed")
            return batch

        def finish(self):
            return {"asked": self.where}

    rule = rules.satisfies(lambda n, where: n >= 0, "n", arguments={"where": given})
    listed = [steps.function(Echo, arguments={"where": given}), steps.validate([rule], per_batch=True)]
    pipeline, source = dqlab.Pipeline(listed), write_parts(FRAME, tmp_path / "in", [10, 20])
    (tmp_path / "broken").touch()
    with pytest.raises(dqlab.Error, match=r"Login with \*\*\* failed") as caught:
        pipeline.run(source, output=tmp_path / "out")
    assert not leaks(tmp_path)
    (tmp_path / "broken").unlink()
    job = pipeline.run(source, output=tmp_path / "out", catalogue=tmp_path / "jobs")
    shown = [*listed, pipeline, pipeline.to_frame().to_dict(), job, job.manifest]
    assert SECRET not in repr([*shown, traceback.format_exception(caught.value)])
    assert not leaks(tmp_path)


def test_a_job_from_its_manifest_asks_for_the_secret_and_keeps_a_key_that_is_a_column(run, tmp_path):
    @define_step
    def scaled(batch, key, token=""):
        return batch.to_pandas()[[key]] * (len(token) or 1)

    plain = Job.load(run([steps.function(scaled, arguments={"key": "n"})], FRAME).output)
    assert frame_of(plain.rerun(tmp_path / "a"))["n"].max() == 29
    job = Job.load(run([steps.function(scaled, arguments={"key": "n", "token": SECRET})], FRAME).output)
    with pytest.raises(dqlab.Error, match="'scaled' needs one"):
        job.rerun(tmp_path / "b")
    again = job.rerun(tmp_path / "b", arguments={"scaled": {"token": SECRET}})
    assert frame_of(again)["n"].max() == 29 * 7


@pytest.mark.skipif(os.name != "posix", reason="Modes are POSIX's.")
@pytest.mark.parametrize("mode", [0o700, 0o750, 0o2770])
def test_the_output_its_work_and_its_entry_are_as_private_as_the_folder(tmp_path, mode):
    (output := tmp_path / "out").mkdir()
    output.chmod(mode)
    seen = set()

    def watch(*_):
        seen.update(stat.S_IMODE(own.stat().st_mode) for own in tmp_path.glob(".out.*"))

    job = dqlab.Pipeline([steps.profile()]).run(FRAME, output=output, progress=watch)
    assert seen == {stat.S_IMODE(output.stat().st_mode)} == {mode}
    entry = Catalogue()._folder / f"{job.key}.json"
    assert [stat.S_IMODE(own.stat().st_mode) for own in (entry, entry.parent)] == [0o600, 0o700]


def test_a_secret_that_is_bound_to_a_function_is_not_stored_as_its_name(tmp_path):
    def asking(batch, url):
        return batch

    pipeline = dqlab.Pipeline([functools.partial(asking, url=GIVEN[0])])
    job = pipeline.run(FRAME, output=tmp_path / "out")
    assert SECRET not in repr([pipeline, job, job.manifest])


@pytest.mark.parametrize("given", [*({"where": own} for own in GIVEN), {"api_key": "letters"}])
def test_a_pipeline_file_is_not_written_with_a_secret(tmp_path, given):
    with pytest.raises(dqlab.Error, match=r"os\.environ"):
        dqlab.Pipeline([steps.function("asking", arguments=given)]).save(tmp_path / "job.yaml")
    assert not list(tmp_path.iterdir())
    assert "order_id" in dqlab.Pipeline([steps.function("asking", arguments={"key": "order_id"})]).to_yaml()


def test_a_password_from_the_environment_is_in_no_message(tmp_path, monkeypatch):
    def asking(batch):
        raise OSError(f"Login with {os.environ['SHOP_PASSWORD']} failed")

    monkeypatch.setenv("SHOP_PASSWORD", SECRET)
    with pytest.raises(dqlab.Error, match=r"Login with \*\*\* failed"):
        dqlab.Pipeline([asking]).run(FRAME, output=tmp_path / "out")
