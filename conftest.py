"""What all tests and doctests share."""

import atexit
import os
import shutil
import tempfile

import pandas as pd
import pytest

import dqlab

# No test, and no process that one starts, touches the user's own history.
os.environ["DQLAB_HOME"] = tempfile.mkdtemp(prefix="dqlab-tests-")
os.environ.pop("DQLAB_HISTORY", None)
atexit.register(shutil.rmtree, os.environ["DQLAB_HOME"], ignore_errors=True)


@pytest.fixture(autouse=True)
def _doctest_session(request):
    """An example in a docstring takes `pd` and `dqlab` as imported, and writes into a folder of its own."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace").update(pd=pd, dqlab=dqlab)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
