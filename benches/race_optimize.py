"""Races the searches on a Python objective against genoxide and SciPy.

Times are for the whole call, divided by the evaluations that it made.
"""

import ctypes
from functools import partial

import genoxide as gx
import numba
import numpy as np
import scipy.optimize
from racing import best_times, duration, header, row

import steadfit as sf

RAND1 = {"strategy": "rand1bin", "mutation": 0.5, "recombination": 0.9}


def sphere(x):
    return x @ x


def spheres(rows):
    return np.einsum("ij,ij->i", rows, rows)


def ones(rows):
    return np.count_nonzero(rows, axis=1)


def ones_by_bytes(rows):
    return rows.view(np.uint8).sum(axis=1, dtype=np.uint16)


def race(title, ours, theirs):
    """Each contender returns its number of evaluations."""
    times = best_times({"ours": ours, "theirs": theirs}, seconds=1)
    each = times["ours"] / ours(), times["theirs"] / theirs()
    row(title, *map(duration, each), f"{each[1] / each[0]:.1f}x")


def de_race(title, f, dimension, population, generations, classic=False):
    bounds, batch = [(-5.0, 5.0)] * dimension, f is not sphere
    search = sf.DE(population=population, generations=generations, **(RAND1 if classic else {}))
    fixed = {"strategy": "rand1", "control": {"f": 0.5, "cr": 0.9}} if classic else {}

    def theirs():
        de = gx.De(
            gx.Real(bounds), population_size=population, objective="minimize", seed=1, **fixed
        )
        return de.run(f, generations=generations, batch=batch).evaluations

    title = f"{title}, D = {dimension}, {population} x {generations}{', rand1bin' * classic}"
    race(title, lambda: search.minimize(f, bounds, batch, rng=1).nfev, theirs)


def ga_race(title, f, bits, population, generations):
    search = sf.GA(population, generations, mutation=1 / bits)

    def theirs():
        ga = gx.Ga(
            gx.Binary(bits),
            population_size=population,
            select=gx.Tournament(2),
            crossover=gx.PointCrossover(1),
            mutation=gx.BitFlip(rate=1 / bits),
            seed=1,
        )
        return ga.run(f, generations=generations, batch=True).evaluations

    title = f"{title}, {bits:,} bits, {population} x {generations}"
    race(title, lambda: search.maximize(f, bits=bits, vectorized=True, rng=1).nfev, theirs)


def against_genoxide():
    header("Objective, population x generations", "steadfit", "genoxide", "Ratio")
    for classic in (False, True):
        for dimension in (10, 100):
            de_race("vectorized sphere", spheres, dimension, 100, 200, classic)
        de_race("scalar sphere", sphere, 10, 100, 200, classic)
    de_race("vectorized sphere", spheres, 2, 10, 20)
    de_race("vectorized sphere", spheres, 1000, 100, 50)
    de_race("vectorized sphere", spheres, 10, 1000, 200)
    de_race("vectorized, all tied", lambda rows: np.zeros(len(rows)), 10, 100, 200)
    ga_race("OneMax by count_nonzero", ones, 1000, 100, 200)
    for size in ((1000, 100, 200), (20, 10, 20), (10_000, 100, 200)):
        ga_race("OneMax by bytes", ones_by_bytes, *size)


def against_scipy():
    header("`differential_evolution`", "steadfit", "SciPy", "Ratio")
    columns = {"vectorized": True, "updating": "deferred"}
    for dimension in (2, 10, 100):
        for title, f, options in (
            ("scalar", sphere, {}),
            ("vectorized", lambda x: np.einsum("ij,ij->j", x, x), columns),
        ):
            # A negative tolerance keeps both going for all their generations.
            fixed = {"maxiter": 300 // dimension, "tol": -1, "polish": False, "seed": 1, **options}

            def run(solver, f=f, bounds=[(-5, 5)] * dimension, fixed=fixed):
                result = solver(f, bounds, **fixed)
                return (result.nit + 1) * len(result.population)

            solvers = sf.differential_evolution, scipy.optimize.differential_evolution
            race(f"{title} sphere, D = {dimension}", *(partial(run, solver) for solver in solvers))


def compiled():
    @numba.cfunc(
        numba.float64(numba.intc, numba.types.CPointer(numba.float64), numba.types.voidptr)
    )
    def waves(n, x, data):
        total = 0.0
        for harmonic in range(1, numba.carray(data, 1, np.int64)[0] + 1):
            for i in range(n):
                total += np.sin(harmonic * x[i]) ** 2
        return total

    header("Compiled objective, D = 10, 100 x 50", "One thread", "Two threads", "Ratio")
    for harmonics in (1, 10, 100):
        data = ctypes.c_int64(harmonics)
        f = scipy.LowLevelCallable(waves.ctypes, ctypes.c_void_p(ctypes.addressof(data)))
        call = partial(sf.DE(population=100, generations=50).minimize, f, [(-5, 5)] * 10, rng=1)
        times = best_times({n: partial(call, threads=n) for n in (1, 2)})
        each = [times[n] / 5100 for n in (1, 2)]
        row(f"{10 * harmonics} sines", *map(duration, each), f"{each[0] / each[1]:.1f}x")


if __name__ == "__main__":
    against_genoxide()
    against_scipy()
    compiled()
