"""What could end the whole process: its exit under a daemon thread, and a lack of memory."""

import subprocess
import sys

import pytest

DAEMON = """
import ctypes, threading, time
import numpy as np, steadfit as sf

def bowl(x):
    busy.set()
    time.sleep(0)
    return x[0] ** 2

def line(x, a, b):
    return a * x + b + 0 * bowl([1])

def stepped():
    run = sf.DE(population=5000).start(BOX)
    while True:
        bowl(run.ask())

def fit(search):
    sf.identify(x, np.sin(9 * x), sf.FIR(3), search=search, refine=False)

def spin():
    while True:
        {call}

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)

busy, BOX, x = threading.Event(), [(-1, 1)] * 9, np.linspace(0, 1, 5000)
prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, ctypes.POINTER(ctypes.c_double))
compiled = prototype(lambda n, x: bowl(x))
endless = sf.DE("rand1bin", population=30, generations=10**7)
threading.Thread(target=spin, daemon=True).start()
assert busy.wait(60)
time.sleep(0.1)
# Keeps the interpreter shutting down for long enough that the thread must meet it.
time.slow = Slow()
"""
CALLS = {
    "objective": "endless.minimize(bowl, BOX)",
    "constraint": "endless.minimize(compiled, BOX, constraints=bowl, threads=1)",
    "map": "endless.minimize(bowl, BOX, workers=map)",
    "callback on threads": "endless.minimize(compiled, BOX, threads=3)",
    "ask": "stepped()",
    "curve": "sf.fit_curve(line, x, x)",
    "fit": "fit(sf.DE(generations=1)); busy.set(); fit(endless)",
}


def python(script):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("call", CALLS)
def test_a_daemon_thread_lets_the_process_exit(call):
    done = python(DAEMON.format(call=CALLS[call]))
    assert (done.returncode, done.stderr) == (0, "")


WITH_SPARE = """
import pickle, resource
import numpy.random  # To load a library takes memory too.
import numpy as np, steadfit as sf

def with_spare(megabytes, call):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), before[1]))
    try:
        call()
        return True
    except MemoryError:
        return False
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
"""
SEARCH = """
def first(rows):
    return rows[:, 0] + 0.0

def start():
    return sf.{search}.start({space}, rng=0)

run = start()
saved = pickle.dumps(run)
calls = {{
    "start": start,
    "save": lambda: pickle.dumps(run),
    "open": lambda: pickle.loads(saved),
    "step": lambda: run.tell(first(run.ask())),
    "solve": lambda: start().solve(first, vectorized=True, constraints=lambda x: first(x) - 9),
}}
for name, call in calls.items():
    assert any(with_spare(int(2 * 1.3**step), call) for step in range(25)), name
print(with_spare(2, lambda: sf.DE(population=10**6).start([(0, 1)] * 20)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize(
    ("search", "space"),
    [
        ("DE(population=100_000, generations=2)", "[(0, 1)] * 9"),
        ("DE(population=200_000, generations=2)", "[(0, 1)]"),
        ("DE('rand1bin', 4, 2)", "np.tile([0.0, 1.0], (300_000, 1))"),
        ("GA(100_000, 2)", "[(0, 1)] * 17"),
        ("GA(200_000, 2)", "bits=200"),
    ],
)
def test_a_search_raises_memory_error_until_there_is_enough(search, space):
    done = python(WITH_SPARE + SEARCH.format(search=search, space=space))
    assert (done.returncode, done.stdout, done.stderr) == (0, "False\n", "")


FIT = """
x = np.random.default_rng(0).normal(size=1_000_000)
y = 2 * x + x[::-1] + 30 * (np.arange(len(x)) % 9 == 0)

def fit(x, y):
    {call}

fit(x[:200], y[:200])
print(next(step > 0 for step in range(25) if with_spare(int(2 * 1.3**step), lambda: fit(x, y))))
"""
FITS = {
    "identify": "sf.identify(x, y, sf.OE(2, 1), rng=0, threads=1).simulate(x, y[:9])",
    "published": "sf.identify(x, y, sf.FIR(2), search=sf.DE(generations=1), refine=False, "
    "threads=1)",
    "rank": "sf.RankRegressor(n_jobs=1).fit(x[:, None], y)",
    "curve": "sf.fit_curve(lambda x, a, b: a * x + b, x, y, rng=0)",
    "band": "sf.IntervalRegressor(n_jobs=1).fit(x[:, None], y).predict_interval(x[:, None])",
}


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize("name", FITS)
def test_a_fit_raises_memory_error_until_there_is_enough(name):
    done = python(WITH_SPARE + FIT.format(call=FITS[name]))
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")
