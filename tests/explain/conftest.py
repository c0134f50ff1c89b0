import matplotlib as mpl
import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def _figures_off_screen():
    mpl.use("agg")
    yield
    pyplot.close("all")
