"""Threads, processes, interrupts, instruction sets and memory, across the library."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from synthetic import log

import steadfit as sf

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
WIENER = sf.OE(2, 2, 1) >> sf.Polynomial(2)


def every_kind_of_fit(threads):
    """Each is large enough to be spread over threads."""
    u, y, _ = log(length=3000)
    x = np.column_stack([u, np.roll(u, 1), np.roll(u, 2)])
    alone = {"search": sf.DE("rand1bin", 24, 5), "refine": False, "rng": 0, "threads": threads}
    return np.concatenate([
        sf.identify(u, y, sf.FIR(8), **alone).history,
        sf.identify(u, y, WIENER, **alone).params,
        sf.identify(u, y, WIENER, rng=0, threads=threads).params,
        sf.IntervalRegressor(random_state=0, n_jobs=threads).fit(x[:600], y[:600]).predict(x[:9]),
        sf.RankRegressor(n_jobs=threads).fit(x, y).coef_,
    ])  # fmt: skip


@pytest.fixture(scope="module")
def expected():
    return every_kind_of_fit(1)


def run(code, **variables):
    tests = str(Path(__file__).parent)
    script = f"import sys; sys.path.insert(0, {tests!r})\nimport numpy as np, steadfit as sf\n"
    command = [sys.executable, "-c", script + textwrap.dedent(code)]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("threads", [2, 5])
def test_a_seed_gives_the_same_bits_on_any_thread_count(expected, threads):
    assert_array_equal(every_kind_of_fit(threads), expected)


def test_the_chosen_model_does_not_depend_on_threads():
    one, three = (sf.identify(*log(length=100)[:2], rng=0, threads=threads) for threads in (1, 3))
    assert one.ranking == three.ranking
    assert_array_equal(one.params, three.params)


def test_fits_from_several_python_threads(expected):
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(every_kind_of_fit, [2] * 3)), [expected] * 3)


def test_fits_inside_joblib(expected):
    results = joblib.Parallel(2)(joblib.delayed(every_kind_of_fit)(None) for _ in range(2))
    assert_array_equal(results, [expected] * 2)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_hang(expected):
    every_kind_of_fit(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(every_kind_of_fit, [2]).get(timeout=120), expected)


def test_fits_inside_an_objective_and_a_callback(expected):
    results = []

    def fit(_):
        results.append(every_kind_of_fit(2))

    def objective(rows):
        fit(rows)
        return rows[:, 0]

    sf.DE(population=5, generations=1).minimize(
        objective, [(0, 1)], vectorized=True, callback=fit, rng=0
    )
    assert len(results) >= 3
    assert_array_equal(results, [expected] * len(results))


def test_instruction_sets_agree():
    code = """
        from synthetic import log
        u, y, _ = log(length=700)
        for model in (sf.FIR(5), sf.OE(2, 2) >> sf.Tanh(), sf.NARX(1, 1, f=sf.MLP(2))):
            for length in (90, 700):
                search = sf.DE("rand1bin", 20, 10)
                data = u[:length], y[:length]
                print(sf.identify(*data, model, search=search, refine=False, rng=0).cost)
    """
    best, avx2, baseline = (
        run(code, STEADFIT_SIMD=name).stdout for name in ("", "avx2", "baseline")
    )
    assert best == avx2
    assert np.allclose(np.loadtxt(best.split()), np.loadtxt(baseline.split()), rtol=1e-9)


@posix
def test_ctrl_c_stops_fits_that_would_run_for_hours():
    run("""
        import os, signal, threading
        from synthetic import log
        u, y, _ = log(length=200_000)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless = sf.DE("rand1bin", 30, 10**7)
        for model in (sf.FIR(3), sf.NARX(2, 3)):
            for threads in (1, 2):
                threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
                try:
                    sf.identify(u, y, model, search=endless, refine=False, threads=threads)
                    sys.exit("it was not stopped")
                except KeyboardInterrupt:
                    pass
    """)


def test_a_bar_shows_only_when_someone_is_watching():
    code = "from synthetic import log; sf.identify(*log(length=200)[:2], rng=0, progress={})"
    assert run(code.format(None)).stderr == ""
    assert "identify:" in run(code.format(True)).stderr


@linux
def test_memory_stays_flat_over_10_000_fits():
    growth = run("""
        from synthetic import log
        u, y, _ = log(length=40)
        def fits(count):
            for seed in range(count // 2):
                sf.identify(u, y, sf.FIR(2), rng=seed)
                sf.identify(u, y, sf.FIR(2), search=sf.DE("rand1bin", 8, 3), refine=False, rng=seed)
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        before = fits(500)
        print(fits(10_000) - before)
    """)
    assert int(growth.stdout) < 1e6


@linux
def test_memory_does_not_grow_with_the_population_and_limits_refuse_at_once():
    run("""
        import resource
        u = np.random.default_rng(0).normal(size=500_000)
        sf.identify(u[:99], u[:99], sf.FIR(1))
        size = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (size + 300 * 2**20,) * 2)
        sf.identify(u, u, sf.FIR(3), search=sf.DE("rand1bin", 200, 0), refine=False, threads=1)
        endless = np.broadcast_to(1.0, 10**10)
        for call in (
            lambda: sf.identify(endless, endless, sf.FIR(3)),
            lambda: sf.wilcoxon_norm(endless),
            lambda: sf.FIR(3).evaluate(np.ones((10**5, 3)), u),
            lambda: sf.identify(u, u, sf.NARX(30, 30, f=sf.Polynomial(9))),
            lambda: sf.identify(u, u, sf.FIR(4000), search=sf.DE(population=10**6), refine=False),
            lambda: sf.DE(population=10**6).minimize(sum, [(0, 1)] * 10**4),
            lambda: sf.GA().maximize(sum, bits=10**12),
        ):
            try:
                call()
                sys.exit("it was not refused")
            except ValueError:
                pass
    """)


def test_importing_loads_only_numpy():
    loaded = run("sf.identify, sf.DE, sf.fit_curve; print(*sys.modules)").stdout.split()
    assert not {"scipy", "sklearn", "matplotlib", "tqdm", "pandas"} & set(loaded)
