"""What is said about a name or a file that was typed wrongly."""

import pandas as pd
import pytest

import dqlab
from dqlab.common import errors
from dqlab.common.registry import Registry


@pytest.mark.parametrize(
    ("given", "meant"),
    [("sep", "separator"), ("seperator", "separator"), ("shet", "sheet"), ("enc", "encoding")],
)
def test_a_slip_or_a_short_form_leads_to_the_name(given, meant):
    said = errors.unknown("option", given, ["sheet", "separator", "encoding", "header"])
    assert f"Did you mean {meant!r}?" in str(said)


def test_a_single_choice_is_never_hidden():
    assert str(errors.unknown("number", "x", range(13))).endswith("11, 12.")
    assert str(errors.unknown("number", "x", range(14))).endswith("11 and 2 more.")


def test_the_choices_do_not_depend_on_the_order_of_imports():
    known = Registry("thing")
    known.update(b=1, a=2)
    assert str(known.unknown("z")).endswith("'a', 'b'.")


@pytest.mark.parametrize("steps", ["\n  step: filter\n  where: x > 1", " []", " filter"])
def test_steps_that_are_no_list_get_the_form_of_one(steps, tmp_path):
    (file := tmp_path / "job.yaml").write_text(f"version: 1\nsteps:{steps}\n")
    with pytest.raises(ValueError, match=r"line 2: steps must be a list.*'- step: filter'"):
        dqlab.Pipeline.load(file)


def test_a_pipeline_says_what_to_give_in_place_of_a_dask_frame(tmp_path):
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame({"x": [1]}), npartitions=1)
    with pytest.raises(TypeError, match=r"no Dask dataframe.*client="):
        dqlab.Pipeline([{"step": "filter", "where": "x > 0"}]).run(frame, output=tmp_path / "out")
