"""No test or doctest, and no process that one starts, touches the user's own history."""

import atexit
import os
import shutil
import tempfile

os.environ["DQLAB_HOME"] = tempfile.mkdtemp(prefix="dqlab-tests-")
os.environ.pop("DQLAB_HISTORY", None)
atexit.register(shutil.rmtree, os.environ["DQLAB_HOME"], ignore_errors=True)
