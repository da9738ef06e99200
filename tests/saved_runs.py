"""Every kind of run that can be pickled, stopped at each kind of place.

`saved/run-kinds-0.1.pickle` holds `kinds()` as release 0.1 made it.
"""

import contextlib

import steadfit as sf

BOX = [(-5, 5), (2, 2), (0, 9), (-1, 3), (-4, 4)]
MIXED = {"bounds": BOX, "integrality": [0, 0, 1, 0, 0], "x0": [0.1, 2, 3, 0.2, 0.3]}
MUTANTS = ("rand1", "rand2", "best1", "best2", "currenttobest1", "randtobest1")


def cost(x):
    total = 0.0  # The rounding of `sum` changed in Python 3.12.
    for index, value in enumerate(x):
        total += abs(float(value) - 0.75) * (1 + index % 3)
    return total


def limit(x):
    return float(x[0]) - float(x[-1]) - 0.25


def outcome(result):
    return result.x.tolist(), result.fun, result.nfev, result.message, result.history.tolist()


def stepped(run, steps):
    for _ in range(steps):
        run.tell([cost(x) for x in run.ask()])
    return run


def interrupted(run, calls, **options):
    def f(x):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return cost(x)

    left = iter(range(calls))
    with contextlib.suppress(KeyboardInterrupt):
        run.solve(f, **options)
    return run


def kinds():
    """Runs by name. Those whose name ends in "constrained" go on under `limit`."""
    starts = {
        "adaptive": (sf.DE(population=8), MIXED),
        "fixed size": (sf.DE(population=5, generations=30), {"bounds": BOX[:1], "maximize": True}),
        "immediate": (sf.DE("best1exp", 5, updating="immediate"), MIXED | {"tol": 0.01}),
        "reals": (sf.GA(6, elites=1), MIXED | {"precision": 0.01, "patience": 20}),
        "bits": (sf.GA(7, mutation=0.01), {"bits": [3, 70, 1], "target": 40.0}),
    }
    runs = {}
    for name, (search, options) in starts.items():

        def start(search=search, options=options):
            return search.start(**options, max_evals=300, rng=3)

        runs[f"{name}, new"] = start()
        runs[f"{name}, told"] = stepped(start(), 7)
        runs[f"{name}, asked"] = stepped(start(), 7)
        runs[f"{name}, asked"].ask()
        runs[f"{name}, in the first batch"] = interrupted(start(), 2)
        runs[f"{name}, constrained"] = interrupted(start(), 23, constraints=limit)
        runs[f"{name}, done"] = start().solve(cost).run
    for index, mutant in enumerate(MUTANTS):
        search = sf.DE(mutant + ("bin", "exp")[index % 2], 6, mutation=(0.4, 0.9))
        runs[mutant] = stepped(search.start(BOX, max_evals=90, rng=index), 3)
    for name in ("due to restart", "restarted"):
        runs[name] = sf.DE(population=6).start(BOX, max_evals=200, rng=1)
        runs[name].tell([float("nan")] * len(runs[name].ask()))
    runs["restarted"].ask()
    runs["only copies"] = stepped(sf.GA(4, 9, crossover=0, mutation=0).start(bits=9, rng=0), 1)
    return runs


def finish(name, run):
    return outcome(run.solve(cost, constraints=limit if name.endswith("constrained") else None))
