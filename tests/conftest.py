import matplotlib as mpl
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

mpl.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Test processes run side by side."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)

    with threadpool_limits(1):
        yield
