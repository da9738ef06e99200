"""Races `identify` on measured plants, against an expert's SciPy and Numba and against SysIdentPy.

Usage: python benches/race_plants.py [named] [accuracy] [tanks] [long] [blocks] [sizes]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import itertools
import resource
import sys
import time
import warnings
from functools import partial

import numba
import numpy as np
from plants import MODELS, Record
from racing import best_times, data_dir, duration, header, row
from scipy.optimize import differential_evolution, least_squares
from scipy.signal import lfilter

import steadfit as sf

CUBIC_TERMS = np.array(list(itertools.combinations_with_replacement(range(6), 3)))


@numba.njit(fastmath=True)
def cubic_narx(coefficients, u):
    """Variable 0 is the constant 1, so that every term has three factors."""
    y, x = np.zeros(len(u)), np.ones(6)
    for k in range(2, len(u)):
        x[1], x[2], x[3], x[4], x[5] = y[k - 1], y[k - 2], u[k], u[k - 1], u[k - 2]
        total = 0.0
        for t in range(len(CUBIC_TERMS)):
            total += (
                coefficients[t] * x[CUBIC_TERMS[t, 0]] * x[CUBIC_TERMS[t, 1]] * x[CUBIC_TERMS[t, 2]]
            )
        y[k] = min(max(total, -1e3), 1e3)
    return y


def denominator(reflections):
    f = np.ones(1)
    for k in reflections:
        f = np.append(f, 0) + k * np.append(0, f[::-1])
    return f


def expert(name, u, y):
    """SciPy's DE for the poles, then `least_squares(loss="cauchy")` on a compiled simulator."""
    nb, nf, delay = {
        "silverbox": (3, 2, 0),
        "tanks": (2, 2, 1),
        "drives": (3, 3, 1),
        "dryer": (3, 2, 2),
    }[name]
    level, spread = np.median(y), 1.48 * np.median(np.abs(y - np.median(y))) or 1.0
    mean, deviation = u.mean(), u.std()
    u, y = (u - mean) / deviation, (y - level) / spread

    def numerator(reflections):
        x = lfilter([1], denominator(reflections), u)
        lags = [np.append(np.zeros(lag), x[: len(x) - lag]) for lag in range(delay, delay + nb)]
        columns, errors = np.column_stack([*lags, np.ones(len(x))]), y
        for _ in range(3):
            weighted = columns.T / (1 + errors**2)
            solution = np.linalg.lstsq(weighted @ columns, weighted @ y)[0]
            errors = y - columns @ solution
        return solution, np.log1p(errors**2).sum()

    poles = differential_evolution(
        lambda k: numerator(k)[1], [(-0.9999, 0.9999)] * nf, polish=False, rng=0
    ).x
    *b, offset = numerator(poles)[0]
    knots = np.linspace(-2, 2, 5)

    def simulate(p, u):
        if name == "silverbox":
            return cubic_narx(p, u)
        x = lfilter(np.append(np.zeros(delay), p[:nb]), denominator(np.tanh(p[nb : nb + nf])), u)
        rest = p[nb + nf :]
        if name == "drives":
            return np.interp(x, np.sort(rest[:5]), rest[5:])
        return np.polyval(rest, x) if name == "tanks" else x + rest[0]

    extra = {"tanks": [0, 0, 1, offset], "drives": [*knots, *(knots + offset)]}.get(name, [offset])
    start = np.r_[b, np.arctanh(poles), extra]
    if name == "silverbox":
        start = np.r_[offset, -denominator(poles)[1:], b, np.zeros(50)]
    scale = 1.48 * np.median(np.abs(y - simulate(start, u))) or 1e-9
    found = least_squares(lambda p: y - simulate(p, u), start, loss="cauchy", f_scale=scale).x
    return lambda new, _: level + spread * simulate(found, (new - mean) / deviation)


def sysidentpy(name, u, y):
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    basis = Polynomial(degree=1 if name == "dryer" else 3)
    model = FROLS(ylag=3, xlag=4, n_info_values=9, estimator=LeastSquares(), basis_function=basis)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X=u[:, None], y=y[:, None])

    def simulate(new, y0):
        first = np.full(model.max_lag, np.median(y)) if y0 is None else y0[: model.max_lag]
        return model.predict(X=new[:, None], y=first[:, None]).ravel()

    return simulate


def ours(name, u, y, threads=1):
    return sf.identify(u, y, MODELS[name], rng=0, threads=threads).simulate


def named(records):
    header(
        "Record, 30% outliers",
        "steadfit",
        "2 threads",
        "Expert",
        "Ratio",
        "SysIdentPy",
        "Test RMSE: steadfit, expert, SysIdentPy",
    )
    cubic_narx(np.zeros(56), np.zeros(9))
    for record in records:
        fitters = {
            "one": ours,
            "two": partial(ours, threads=2),
            "expert": expert,
            "frols": sysidentpy,
        }
        calls = {
            key: partial(fit, record.name, record.u, record.spoilt(0))
            for key, fit in fitters.items()
        }
        times = best_times(calls)
        errors = ", ".join(
            f"{record.error(calls[key]()):.3g}" for key in ("one", "expert", "frols")
        )
        one, two, peer, frols = map(duration, times.values())
        row(record.name, one, two, peer, f"{times['expert'] / times['one']:.1f}x", frols, errors)


def accuracy(records):
    header(
        "Record",
        "Clean",
        "Clean, squared cost",
        "Two-sided",
        "One-sided",
        "No model, two-sided",
        "No model, one-sided",
        "Longest fit",
    )
    for record in records:
        model, longest = MODELS[record.name], 0.0
        errors = [
            record.error(sf.identify(record.u, record.y, model, cost, rng=0).simulate)
            for cost in ("wilcoxon", "squared")
        ]
        for given, one_sided in itertools.product((model, None), (False, True)):
            errors.append(0.0)
            for seed in range(5):
                start = time.perf_counter()
                fit = sf.identify(record.u, record.spoilt(seed, one_sided), given, rng=seed)
                longest = max(longest, time.perf_counter() - start)
                errors[-1] = max(errors[-1], record.error(fit.simulate))
        row(record.name, *(f"{error:.3f}" for error in errors), duration(longest))


def tanks(records):
    record = next(each for each in records if each.name == "tanks")
    model = sf.OE(1, 1, 1) >> sf.NARX(1, 1, 1, sf.MLP(3))
    header("Clean tanks", "Test RMSE of 5 seeds")
    fits = (sf.identify(record.u, record.y, model, rng=seed) for seed in range(5))
    errors = sorted(record.error(fit.simulate) for fit in fits)
    row(f"`{model!r}`", ", ".join(f"{error:.3f}" for error in errors))


def sizes():
    costs = ("wilcoxon", "squared", "absolute")
    header("`OE(3, 2, 2)`, against the expert", "Samples", "Expert", *costs, "wilcoxon, 2 threads")
    rng = np.random.default_rng(0)
    kinds = {
        "noisy": lambda y: y,
        "5 levels": lambda y: np.clip(y / 4, -2, 2).round(),
        "constant": np.ones_like,
    }
    for kind, samples in [
        ("noisy", 30),
        ("noisy", 1000),
        ("noisy", 10_000),
        ("5 levels", 1000),
        ("constant", 1000),
    ]:
        u = rng.normal(size=samples)
        y = kinds[kind](lfilter([0, 0, 1, 0.5], [1, -1.5, 0.7], u) + rng.normal(0, 0.1, samples))
        y += (rng.random(samples) < 0.3) * rng.uniform(-40, 40, samples)
        fit = partial(sf.identify, u, y, MODELS["dryer"], rng=0)
        calls = {cost: partial(fit, cost, threads=1) for cost in costs}
        calls |= {"two": partial(fit, threads=2), "expert": partial(expert, "dryer", u, y)}
        *times, peer = best_times(calls).values()
        row(kind, f"{samples:,}", duration(peer), *(f"{peer / own:.1f}x" for own in times))


def long_records():
    header("Samples, 30% outliers", "OE(2, 2, 1) >> Polynomial(3)", "Peak memory of the process")
    for samples in (10**4, 10**5, 10**6):
        rng = np.random.default_rng(0)
        u = rng.normal(size=samples)
        y = np.polyval([-0.002, 0.05, 1, 0], lfilter([0, 1, 0.5], [1, -1.5, 0.7], u))
        y += rng.normal(0, 0.1, samples) + (rng.random(samples) < 0.3) * rng.uniform(
            -40, 40, samples
        )
        fit = partial(sf.identify, u, y, sf.OE(2, 2, 1) >> sf.Polynomial(3), rng=0, threads=1)
        elapsed = best_times({"fit": fit})["fit"]
        row(
            f"{samples:,}",
            duration(elapsed),
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB",
        )


def blocks():
    def filtered(p, u):
        return lfilter(p[:3], [1, *p[3:5]], u)

    peers = {
        sf.OE(3, 2): filtered,
        sf.OE(3, 2) >> sf.Tanh(): lambda p, u: np.tanh(filtered(p, u)),
        sf.Polynomial(3): lambda p, u: np.polyval(p[::-1], u),
        sf.PiecewiseLinear(5): lambda p, u: np.interp(u, p[:5], p[5:]),
        sf.NARX(2, 3): cubic_narx,
    }
    cubic_narx(np.zeros(56), np.zeros(9))
    shapes = [(1, 20), (1, 1000), (1, 100_000), (32, 1000), (32, 10_000)]
    header("`evaluate`, against SciPy, NumPy or Numba", *(f"{c} x {k:,}" for c, k in shapes))
    rng = np.random.default_rng(0)
    for model, peer in peers.items():
        ratios = []
        for candidates, samples in shapes:
            params = np.sort(rng.uniform(-0.02, 0.02, (candidates, len(model.param_names()))))
            u = rng.uniform(-0.02, 0.02, samples)
            given = params[0] if candidates == 1 else params
            calls = {
                "ours": partial(model.evaluate, given, u, threads=1),
                "peer": lambda p=params, u=u, peer=peer: [peer(each, u) for each in p],
            }
            times = best_times(calls, 0.1)
            ratios.append(f"{times['peer'] / times['ours']:.1f}x")
        row(f"`{model!r}`", *ratios)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["long", "blocks", "sizes", "named"]
    for name, race in (("long", long_records), ("blocks", blocks), ("sizes", sizes)):
        if name in parts:
            race()
    for name, race in (("named", named), ("accuracy", accuracy), ("tanks", tanks)):
        if name in parts and (folder := data_dir()):
            race([Record.read(folder, record) for record in MODELS])
