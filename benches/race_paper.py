"""Races the published search, `wilcoxon_norm` and `evaluate` against their peers.

Usage: python benches/race_paper.py [identify] [norm] [evaluate] [models]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
from functools import partial

import genoxide
import numpy as np
from racing import best_times, duration, header, row
from scipy.optimize import differential_evolution

import steadfit as sf
from steadfit._core.kernels import instruction_set

F = CR = 0.9
LOW, HIGH = -2.0, 2.0
#: Samples, taps, population and generations.
JOBS = [
    (20, 3, 30, 100),
    (100, 3, 30, 100),
    (300, 3, 30, 100),
    (1000, 3, 30, 100),
    (10_000, 3, 30, 100),
    (100, 16, 64, 50),
    (300, 16, 64, 50),
    (1000, 16, 64, 50),
    (10_000, 16, 64, 50),
    (100_000, 8, 40, 20),
    (1_000_000, 3, 30, 8),
]
ERRORS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "5 values": lambda rng, shape: rng.integers(5, size=shape).astype(float),
    "100 values": lambda rng, shape: rng.integers(100, size=shape).astype(float),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape)),
    "constant": lambda rng, shape: np.ones(shape),
}


def scores(count):
    return np.sqrt(12) * (np.arange(1, count + 1) / (count + 1) - 0.5)


def lags(u, taps):
    """Row `j` is `u` delayed by `j` samples."""
    return np.array([np.r_[np.zeros(j), u[: len(u) - j]] for j in range(taps)])


def record(samples, taps):
    """A FIR and a tanh, with noise and 30% outliers."""
    rng = np.random.default_rng(samples + taps)
    u = rng.uniform(-0.5, 0.5, samples)
    y = np.tanh(rng.uniform(-1, 1, taps) @ lags(u, taps)) + rng.normal(0, 0.03, samples)
    return u, y + (rng.random(samples) < 0.3) * rng.uniform(-20, 20, samples)


def batched_cost(u, y, taps, population):
    regressors, weights = lags(u, taps), scores(len(y))
    room = np.empty((population, len(y)))

    def cost(candidates):
        errors = np.matmul(candidates, regressors, out=room[: len(candidates)])
        np.subtract(y, errors, out=errors)
        errors.sort(axis=1)
        return errors @ weights

    return cost


def with_steadfit(u, y, taps, population, generations, threads):
    search = sf.DE("rand1bin", population, generations, mutation=F, recombination=CR)
    settings = {"search": search, "bounds": (LOW, HIGH), "rng": 0, "threads": threads}
    return sf.identify(u, y, sf.FIR(taps), refine=False, **settings).cost


def with_genoxide(u, y, taps, population, generations):
    search = genoxide.De(
        genoxide.Real([(LOW, HIGH)] * taps),
        population_size=population,
        strategy="rand1",
        control={"f": F, "cr": CR},
        restarts="never",
        objective="minimize",
        seed=0,
    )
    return search.run(batched_cost(u, y, taps, population), generations=generations, batch=True)


def with_scipy(u, y, taps, population, generations):
    cost = batched_cost(u, y, taps, population)
    return differential_evolution(
        lambda columns: cost(columns.T),
        [(LOW, HIGH)] * taps,
        strategy="rand1bin",
        init=np.random.default_rng(0).uniform(LOW, HIGH, (population, taps)),
        maxiter=generations,
        mutation=F,
        recombination=CR,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
    )


def with_numpy(u, y, taps, population, generations):
    rng, cost = np.random.default_rng(0), batched_cost(u, y, taps, population)
    members = rng.uniform(LOW, HIGH, (population, taps))
    costs = cost(members)
    draws = (generations, population, taps)
    donors = rng.integers(population, size=(generations, 3, population))
    crossings, redraws = rng.random(draws) < CR, rng.uniform(LOW, HIGH, draws)
    for donor, crossed, redrawn in zip(donors, crossings, redraws, strict=True):
        base, plus, minus = members[donor]
        trials = np.where(crossed, base + F * (plus - minus), members)
        trials = np.where(np.abs(trials) > HIGH, redrawn, trials)
        trial_costs = cost(trials)
        wins = trial_costs <= costs
        members[wins], costs[wins] = trials[wins], trial_costs[wins]
    return costs.min()


def race_identify():
    peers = {"genoxide": with_genoxide, "NumPy": with_numpy, "SciPy": with_scipy}
    sizes = ("Samples", "Taps", "Population", "Generations")
    header(*sizes, "steadfit", *peers, "Two threads: steadfit", "Two threads: genoxide")
    for samples, *settings in JOBS:
        job = (*record(samples, settings[0]), *settings)
        contenders = {threads: partial(with_steadfit, *job, threads) for threads in (1, 2)}
        contenders |= {name: partial(peer, *job) for name, peer in peers.items()}
        times = best_times(contenders)
        ratios = [f"{times[name] / times[1]:.1f}x" for name in peers]
        two = duration(times[2]), f"{times['genoxide'] / times[2]:.1f}x"
        row(f"{samples:,}", *settings, duration(times[1]), *ratios, *two)


def sort_and_dot(errors, weights):
    return np.sort(errors) @ weights


def race_norm():
    header("`wilcoxon_norm` of", "steadfit", *ERRORS, "normal, two threads")
    shapes = [(10**power,) for power in range(1, 8)]
    for shape in [*shapes, (10_000, 10), (30, 100), (300, 300), (100, 1000)]:
        ratios, weights = [], scores(shape[-1])
        for kind, threads in [*((kind, 1) for kind in ERRORS), ("normal", 2)]:
            errors = ERRORS[kind](np.random.default_rng(0), shape)
            contenders = {
                "ours": partial(sf.wilcoxon_norm, errors, threads=threads),
                "peer": partial(sort_and_dot, errors, weights),
            }
            times = best_times(contenders, 0.05)
            if not ratios:
                ratios.append(duration(times["ours"]))
            ratios.append(f"{times['peer'] / times['ours']:.1f}x")
        row(" x ".join(f"{side:,}" for side in shape), *ratios)


def convolve(params, u):
    return np.convolve(u, params)[: len(u)]


def lagged_product(params, u):
    taps = params.shape[1]
    padded = np.concatenate([np.zeros(taps - 1), u])
    return params @ np.lib.stride_tricks.sliding_window_view(padded, len(u))[::-1].copy()


def race_evaluate():
    cases = [(taps, candidates) for candidates in (1, 30) for taps in (3, 16, 64)]
    header("`FIR.evaluate`, samples", *(f"{t} taps x {c}" for t, c in cases))
    rng = np.random.default_rng(0)
    for samples in (10**power for power in range(1, 8)):
        ratios, u = [], rng.normal(size=samples)
        for taps, candidates in cases:
            if candidates > 1 and samples > 10**5:
                ratios.append("")
                continue
            params = rng.normal(size=(candidates, taps) if candidates > 1 else taps)
            contenders = {
                "ours": partial(sf.FIR(taps).evaluate, params, u, threads=1),
                "peer": partial(lagged_product if candidates > 1 else convolve, params, u),
            }
            times = best_times(contenders, 0.05)
            ratios.append(f"{times['peer'] / times['ours']:.1f}x")
        row(f"{samples:,}", *ratios)


if __name__ == "__main__":
    races = {"identify": race_identify, "norm": race_norm, "evaluate": race_evaluate}
    print(f"Kernels: {instruction_set()}. A ratio is the peer's time over steadfit's.")
    for name in sys.argv[1:] or races:
        races[name]()
