"""A class's name says which class it is."""

import re
from collections import Counter
from pathlib import Path

import dqlab


def test_at_most_five_names_are_used_twice():
    files = Path(dqlab.__file__).parent.rglob("*.py")
    names = Counter(name for file in files for name in re.findall(rb"(?m)^class (\w+)", file.read_bytes()))
    assert len(repeated := [name for name, count in names.items() if count > 1]) <= 5, repeated
