"""Compiled objectives that fail, have another integer type, or need a deep stack."""

import ctypes
import itertools
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from saved_runs import outcome
from scipy import LowLevelCallable

import steadfit as sf

BOX = [(-5, 5)] * 2
DOUBLES = ctypes.POINTER(ctypes.c_double)
callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, DOUBLES)
any_threads = pytest.mark.parametrize("threads", [1, 3])


def bowl(x):
    return 5 + x[0] * x[0] + x[1] * x[1]


def start():
    return sf.DE().start(BOX, max_evals=400, rng=0)


@pytest.fixture(autouse=True)
def ignored(monkeypatch):
    """The exceptions that reach the user's own hook, which must be back in place afterwards."""
    seen = []

    def hook(report):
        seen.append(report.exc_type)

    monkeypatch.setattr(sys, "unraisablehook", hook)
    yield seen
    assert sys.unraisablehook is hook


@any_threads
@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt, SystemExit])
def test_a_ctypes_objectives_exception_is_raised_and_spoils_nothing(threads, error, ignored):
    calls, run = itertools.count(), start()

    @callback
    def failing(n, x):
        if next(calls) == 50:
            raise error("mine")
        return bowl(x)

    with pytest.raises(error, match="mine") as caught:
        run.solve(failing, threads=threads)
    assert caught.traceback[-1].name == "failing" and not ignored
    assert outcome(run.solve(bowl)) == outcome(start().solve(bowl))


def test_ctrl_c_inside_a_ctypes_objective_keeps_the_best_point():
    values = []

    @callback
    def f(n, x):
        if len(values) == 50:
            signal.raise_signal(signal.SIGINT)
        values.append(bowl(x))
        return values[-1]

    with pytest.raises(KeyboardInterrupt) as caught:
        start().solve(f, threads=1)
    assert (caught.value.result.fun, caught.value.result.nfev) == (min(values), 50)


def test_a_ctypes_objective_that_returns_no_number_fails():
    with pytest.raises(TypeError):
        start().solve(callback(lambda n, x: None))


@any_threads
def test_a_numba_objectives_exception_is_raised(threads):
    numba = pytest.importorskip("numba")
    inverse = numba.cfunc("float64(intc, CPointer(float64))")(lambda n, x: 1 / x[0])
    with pytest.raises(ZeroDivisionError):
        sf.DE().minimize(inverse, [(0, 3)], integrality=True, threads=threads, rng=0)


@pytest.mark.parametrize("objective", [bowl, callback(lambda n, x: bowl(x))])
def test_a_compiled_constraints_exception_is_raised(objective):
    limit = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: 1 // 0)
    with pytest.raises(ZeroDivisionError):
        start().solve(objective, constraints=lambda x: limit(x[0]))


def test_errors_that_are_not_the_objectives_go_to_the_users_hook(ignored):
    class Litter:
        def __del__(self):
            raise OSError

    elsewhere = ctypes.CFUNCTYPE(None)(lambda: 1 // 0)

    @callback
    def f(n, x):
        Litter()
        executor.submit(elsewhere).result()
        return bowl(x)

    with ThreadPoolExecutor(1) as executor:
        assert outcome(start().solve(f, threads=1)) == outcome(start().solve(bowl))
    assert ignored == [OSError, ZeroDivisionError] * 400


def test_searches_side_by_side_each_get_their_own_exception():
    def search(index):
        f = callback(lambda n, x: {}[index] if index % 2 and bowl(x) < 5.01 else bowl(x))
        try:
            return start().solve(f, threads=2).fun
        except KeyError as error:
            return error.args

    best = start().solve(bowl).fun
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(search, range(4))) == [best, (1,), best, (3,)]


def test_a_deadline_on_threads_leaves_no_candidate_unscored():
    slow, run = callback(lambda n, x: time.sleep(0.002) or bowl(x)), start()
    run.solve(slow, threads=2, max_time=0.005)
    assert outcome(run.solve(bowl)) == outcome(start().solve(bowl))


@pytest.mark.parametrize("data", [(), (ctypes.c_void_p,)])
def test_the_count_may_be_a_long_as_every_int_is_on_windows(data):
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_long, DOUBLES, *data)
    f = LowLevelCallable(prototype(lambda n, x, *_: bowl(x) + (n - 2)))
    assert f.signature.startswith("double (long, double *")
    assert outcome(start().solve(f)) == outcome(start().solve(bowl))


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs cc on Linux")
@pytest.mark.parametrize(("megabytes", "setting"), [(6, 8 << 20), (40, 48 << 20)])
def test_every_thread_has_the_stack_of_a_python_thread(megabytes, setting, tmp_path):
    source = f"""double deep(int n, double *x) {{
        volatile double work[{megabytes << 17}];
        for (int i = {megabytes << 17}; i--;) work[i] = x[0] * x[0];
        return work[n];
    }}"""
    library = tmp_path / "deep.so"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(build, input=source, text=True, check=True)
    script = f"""
import ctypes, threading, steadfit as sf
f = ctypes.CDLL({str(library)!r}).deep
f.restype, f.argtypes = ctypes.c_double, [ctypes.c_int, ctypes.POINTER(ctypes.c_double)]
def search():
    result = sf.DE().minimize(f, [(-1, 1)], max_evals=20, threads=2, rng=0)
    print(result.x[0] ** 2, result.fun, threading.stack_size())
threading.stack_size({setting})
thread = threading.Thread(target=search)
thread.start()
thread.join()
"""
    square, fun, kept = subprocess.check_output([sys.executable, "-c", script]).split()
    np.testing.assert_allclose(float(fun), float(square))
    assert int(kept) == setting
