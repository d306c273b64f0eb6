import pyarrow as pa
import pytest
from databases import postgres_server, sandbox  # noqa: F401
from hypothesis import HealthCheck, settings

import dqlab
from dqlab.imputation import methods
from dqlab.state import users
from dqlab.validation.checks import functions

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1500)
settings.load_profile("seeded")

# `make test` limits the threads, and users' machines have several.
pa.set_cpu_count(2)


def pytest_collection_modifyitems(items):
    """Playwright keeps an event loop running in the main thread, which other tests must not meet."""
    items.sort(key=lambda item: item.path.parent.name == "browser")


@pytest.fixture(scope="session")
def all_flights():
    return dqlab.datasets.load("flights")


@pytest.fixture
def flights(all_flights):
    """Every seventh flight: three blocks of rows, over the whole year."""
    return all_flights.iloc[::7].reset_index(drop=True).copy()


@pytest.fixture
def weather():
    return dqlab.datasets.load("weather")


@pytest.fixture(autouse=True)
def _forget_defined_functions():
    yield
    users.DEFINED.clear()
    functions.DEFINED.clear()
    methods.DEFINED.clear()
