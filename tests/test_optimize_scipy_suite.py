"""SciPy's own tests of `differential_evolution`, run in place against ours."""

import inspect

import numpy as np
import pytest
import scipy

import steadfit as sf

theirs = pytest.importorskip("scipy.optimize.tests.test__differential_evolution")
Suite = theirs.TestDifferentialEvolutionSolver


def uses_only_the_public_function(test):
    source = inspect.getsource(test)
    private = ("DifferentialEvolutionSolver", "dummy_solver")
    return "differential_evolution(" in source and not any(name in source for name in private)


NAMES = [
    n for n, test in vars(Suite).items() if n[:4] == "test" and uses_only_the_public_function(test)
]
#: Older releases' forms of these tests hang on SciPy's own wording or random stream.
ONCE_TIED_TO_SCIPY = {
    "test_callback_terminates",
    "test_constraint_violation_error_message",
    "test_L4",
}


@pytest.mark.parametrize("name", NAMES)
def test_scipys_test_passes(name, monkeypatch):
    if name in ONCE_TIED_TO_SCIPY and np.lib.NumpyVersion(scipy.__version__) < "1.17.0":
        pytest.skip("this release's form of the test depends on its wording or its random stream")
    monkeypatch.setattr(theirs, "differential_evolution", sf.differential_evolution)
    suite = Suite()
    suite.setup_method()
    try:
        getattr(suite, name)()
    finally:
        suite.teardown_method()
