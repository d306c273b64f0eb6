"""However rows are split into blocks, a stream gives the values that `read` gives, and sets none aside."""

import json
import random

import pytest
from file_helpers import put, through_a_job

from dqlab.io import opening, whole

NUMBERS = [None, 0, -7, 2.5, 2**60 + 1, 2**64 - 1]
KINDS = {
    "numbers": NUMBERS,
    "members": [None, {}, *({name: value} for name in "ab" for value in NUMBERS[:5])],
    "lists": [None, [], *([value] for value in NUMBERS[:5])],
}


def plain(value):
    """What is left of a value, whether it came as JSON text or with its absent members as nulls."""
    value = json.loads(value) if isinstance(value, str) else value
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 15, 104])
@pytest.mark.parametrize("kind", KINDS)
def test_no_row_and_no_digit_is_lost_to_a_type(tmp_path, monkeypatch, kind, seed):
    draw = random.Random(seed)
    values = [value for value in draw.choices(KINDS[kind], k=4) for _ in range(draw.randint(1, 25))]
    path = put(tmp_path, "".join(json.dumps({"k": 1, "v": value}) + "\n" for value in values), "in.jsonl")
    monkeypatch.setattr(opening, "BLOCK", draw.randint(60, 300))
    for found in (
        whole.load(opening.Opened(path, {})).table["v"].to_pylist(),
        through_a_job(path, tmp_path)["v"],
    ):
        assert list(map(plain, found)) == list(map(plain, values))
