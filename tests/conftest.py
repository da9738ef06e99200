import os
import signal
import sys
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
# A background job inherits an ignored SIGINT, under which the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which the repository does not hold."""
    folder = os.environ.get("STEADFIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set STEADFIT_DATA to the folder of public data sets")
    return Path(folder)


@pytest.fixture(autouse=True)
def no_figures_left_open():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
