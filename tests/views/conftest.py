import pytest
from view_helpers import SESSIONS

from dqlab.views import libraries


@pytest.fixture(autouse=True)
def orderly_pages(caplog):
    """Charts are drawn at once, no page outlives its test, and none fails out of sight."""
    libraries.load_altair()
    yield
    for session in list(SESSIONS):
        session.close()
    assert [one.exc_text for one in caplog.get_records("call") if one.name.startswith("dqlab.views")] == []
