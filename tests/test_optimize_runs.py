"""Runs that are stepped, saved, interrupted, spread over workers or compiled."""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import LowLevelCallable

import steadfit as sf

BOX = [(-5, 5)] * 3
CASES = {
    "adaptive": (sf.DE(), {"bounds": BOX}),
    "classic": (sf.DE("rand1bin", updating="immediate"), {"bounds": BOX}),
    "reals": (sf.GA(), {"bounds": BOX}),
    "bits": (sf.GA(), {"bits": 70}),
}
every_case = pytest.mark.parametrize("case", CASES)
DOUBLES = ctypes.POINTER(ctypes.c_double)


def bowl(x):
    return ((x - 1.0) ** 2).sum(axis=-1)


def start(case, **options):
    search, space = CASES[case]
    return search.start(**space, max_evals=900, rng=5, **options)


def assert_same(result, expected):
    assert (result.fun, result.nfev, result.nit) == (expected.fun, expected.nfev, expected.nit)
    np.testing.assert_array_equal(result.x, expected.x)
    np.testing.assert_array_equal(result.history, expected.history)


@every_case
def test_ask_and_tell_with_a_pickle_at_every_step_equal_one_call(case):
    run = start(case)
    while not run.done:
        candidates = run.ask()
        run = pickle.loads(pickle.dumps(run))
        np.testing.assert_array_equal(run.ask(), candidates)
        run.tell(bowl(candidates))
        run = pickle.loads(pickle.dumps(run))
    assert_same(run.result, start(case).solve(bowl))
    assert len(run.ask()) > 0


@every_case
def test_a_checkpoint_from_a_callback_resumes(case):
    saved = []
    whole = start(case).solve(bowl, callback=lambda result: saved.append(pickle.dumps(result.run)))
    assert len(saved) == whole.nit
    assert_same(pickle.loads(saved[3]).solve(bowl), whole)


@every_case
@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("calls", [3, 333])
def test_an_interrupt_loses_no_evaluation(case, maximize, calls):
    values = []

    def f(x):
        if len(values) == calls:
            raise KeyboardInterrupt
        values.append(bowl(x))
        return values[-1]

    options = {"constraints": lambda x: 1.0 * x[0] - x[1] - 0.5}
    with pytest.raises(KeyboardInterrupt) as caught:
        start(case, maximize=maximize).solve(f, **options)
    result = caught.value.result
    assert (result.nfev, result.fun) == (calls, max(values) if maximize else min(values))
    with pytest.raises(ValueError, match="constraints"):
        result.run.solve(bowl)
    resumed = pickle.loads(pickle.dumps(result)).run.solve(bowl, **options)
    assert_same(resumed, start(case, maximize=maximize).solve(bowl, **options))


@every_case
@pytest.mark.parametrize("reader", ["objective", "signal handler", "thread"])
def test_a_checkpoint_made_during_solve_resumes(case, reader):
    run, saved, values = start(case), [], []

    def look(*_):
        assert not run.done and "best" in repr(run)
        assert run.result.fun == min(values[: run.result.nfev])
        saved.append(pickle.dumps(run))

    def f(x):
        if len(values) in (111, 555):
            if reader == "objective":
                look()
            elif reader == "signal handler":
                signal.raise_signal(signal.SIGTERM)
            else:
                with ThreadPoolExecutor(1) as executor:
                    executor.submit(look).result()
        values.append(bowl(x))
        return values[-1]

    previous = signal.signal(signal.SIGTERM, look)
    try:
        whole = run.solve(f)
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert_same(whole, start(case).solve(bowl))
    assert len(saved) == 2
    for checkpoint in saved:
        assert_same(pickle.loads(checkpoint).solve(bowl), whole)


@every_case
@pytest.mark.parametrize("compiled", [False, True])
def test_checkpoints_that_race_with_solve_all_resume(case, compiled):
    run, saved = start(case), set()
    with ThreadPoolExecutor(1) as executor:
        solving = executor.submit(run.solve, compiled_bowl if compiled else bowl)
        while not saved or not solving.done():
            saved.add(pickle.dumps(run))
            time.sleep(0)
    for checkpoint in sorted(saved)[:20]:
        assert_same(pickle.loads(checkpoint).solve(bowl), solving.result())


def test_a_run_cannot_be_changed_during_solve():
    run = start("adaptive")

    def f(x):
        for change in (run.ask, lambda: run.solve(bowl, constraints=bowl)):
            with pytest.raises(RuntimeError, match="being solved"):
                change()
        return bowl(x)

    assert_same(run.solve(f), start("adaptive").solve(bowl))
    assert_same(run.solve(bowl), run.result)


def test_told_violations_act_as_constraints():
    run = start("adaptive")
    while not run.done:
        x = run.ask()
        run.tell(bowl(x), violations=x[:, 0])
    expected = start("adaptive").solve(bowl, constraints=lambda x: x[0])
    np.testing.assert_array_equal(run.result.x, expected.x)


def test_a_wrong_tell_changes_nothing():
    run = start("adaptive")
    with pytest.raises(ValueError, match="ask"):
        run.tell([1.0])
    with pytest.raises(ValueError, match="no result yet"):
        _ = run.result
    run.ask()
    with pytest.raises(ValueError, match="each of the"):
        run.tell([1.0, 2.0])
    assert_same(run.solve(bowl), start("adaptive").solve(bowl))


def test_runs_saved_by_the_first_release_still_open():
    runs = pickle.loads((Path(__file__).parent / "saved" / "runs-0.1.pickle").read_bytes())
    assert runs.keys() == CASES.keys()
    for run, fun in runs.values():
        assert run.result.fun == fun
        assert run.solve(bowl).fun < fun


def test_the_instruction_set_does_not_change_a_run():
    script = (
        "import steadfit as sf\n"
        "for s in sf.DE(), sf.DE('rand2exp'), sf.GA():\n"
        "    print(s.minimize(max, [(-1, 1)] * 11, max_evals=3000, rng=0).x.tolist())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"STEADFIT_SIMD": cap}
        )
        for cap in ("baseline", "")
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("vectorized", [False, True])
def test_workers_do_not_change_the_result(vectorized):
    shift = 0.5
    f = lambda x, scale: scale * ((x - shift) ** 2).sum(axis=-1)  # noqa: E731
    expected = start("adaptive").solve(f, args=(2,))
    with ThreadPoolExecutor(2) as executor:
        for workers in (2, map, executor):
            assert_same(
                start("adaptive").solve(f, args=(2,), vectorized=vectorized, workers=workers),
                expected,
            )


def test_a_workers_exception_and_a_wrong_map_come_through():
    with pytest.raises(ZeroDivisionError):
        sf.DE().minimize(lambda x: 1 // 0, BOX, workers=2)
    with pytest.raises(ValueError, match="one value a candidate"):
        sf.DE().minimize(bowl, BOX, workers=lambda f, xs: [1.0])


def test_a_dask_cluster_gives_the_same_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    search, f = sf.DE(population=8, generations=3), lambda x: (x**2).sum()
    place = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
        distributed.Client(cluster) as client,
    ):
        for workers in (client, client.get_executor()):
            assert_same(
                search.minimize(f, BOX, workers=workers, rng=0), search.minimize(f, BOX, rng=0)
            )


def test_searches_nest_and_run_side_by_side():
    expected = start("adaptive").solve(bowl)
    inner = []
    outer = start("adaptive").solve(
        bowl, callback=lambda _: inner.append(start("adaptive").solve(bowl, vectorized=True))
    )
    with ThreadPoolExecutor(3) as executor:
        side_by_side = list(executor.map(lambda _: start("adaptive").solve(bowl), range(3)))
    for result in (outer, *inner, *side_by_side):
        assert_same(result, expected)


@ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, DOUBLES, ctypes.c_void_p)
def compiled_bowl(n, x, data):
    centre = ctypes.cast(data, DOUBLES)[0] if data else 1.0
    value = ((np.array(x[:n]) - centre) ** 2).sum()
    x[0] = 99
    return value


@every_case
@pytest.mark.parametrize("threads", [1, 3])
def test_a_compiled_objective_gives_the_result_of_the_python_one(case, threads):
    assert_same(start(case).solve(compiled_bowl, threads=threads), start(case).solve(bowl))


def test_a_compiled_objective_gets_its_data_and_its_constraints():
    centre = ctypes.c_double(2.0)
    f = LowLevelCallable(compiled_bowl, ctypes.c_void_p(ctypes.addressof(centre)))
    result = sf.DE().minimize(
        f, BOX[:2], max_evals=2000, constraints=lambda x: x[0], workers=2, rng=0
    )
    np.testing.assert_allclose(result.x, [0, 2], atol=1e-3)


def test_a_compiled_objective_of_another_signature_is_refused():
    with pytest.raises(TypeError, match=r"double \(int, double \*\)"):
        sf.DE().minimize(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs), BOX)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX signal")
def test_ctrl_c_stops_a_numba_objective_on_threads():
    numba = pytest.importorskip("numba")

    @numba.cfunc("float64(intc, CPointer(float64))")
    def waves(n, x):
        return sum([np.sin(k * x[0]) for k in range(20_000)])

    # The timer's thread can run only if the search has let go of the interpreter.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt) as caught:
        sf.DE(population=50).minimize(waves, BOX, max_evals=10**9, max_time=20, threads=2)
    assert time.monotonic() - began < 10 and np.isfinite(caught.value.result.fun)
