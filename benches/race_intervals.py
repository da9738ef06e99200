"""Races the two bands and the MLP against their peers. Ratios above 1 are wins.

python benches/race_intervals.py [coverage] [envelope] [mlp] [large]

`large` takes minutes, and runs only when named.
"""

import sys
from functools import partial

import genoxide as gx
import numpy as np
from interval_cases import evenly_spaced, measured, synthetic
from interval_peers import PEERS
from racing import best_times, data_dir, duration, header, row
from threadpoolctl import threadpool_limits

import steadfit as sf

HIDDEN, POPULATION = 5, 50


def race(title, ours, peers, seconds=0.5):
    contenders = {"one": partial(ours, 1), "two": partial(ours, 2)} | peers
    times = best_times(contenders, seconds)
    cells = (f"{duration(times[name])} ({times[name] / times['one']:.1f}x)" for name in peers)
    row(title, duration(times["one"]), duration(times["two"]), *cells)


def fit_band(X, y, threads):
    sf.IntervalRegressor(0.9, random_state=0, n_jobs=threads).fit(X, y)


def race_fits(cases):
    header("IntervalRegressor.fit, 20% outliers", "1 thread", "2 threads", *PEERS)
    for title, (X, y, *_) in cases.items():
        peers = {name: partial(fit, X, y, 0.9) for name, fit in PEERS.items()}
        race(title, partial(fit_band, X, y), peers)


def coverage():
    rng = np.random.default_rng(0)
    cases = {f"{rows:,} rows": synthetic(rng, rows, 0.2) for rows in (51, 500, 5000)}
    X, y, *_ = cases["5,000 rows"]
    cases["5,000 rows, sorted"] = X[np.argsort(y)], np.sort(y)
    cases["5,000 rows, tied"] = X.round(1), y.round(1)
    cases["2,000 rows, 10 features"] = synthetic(rng, 2000, 0.2, features=10)
    if folder := data_dir():
        cases |= {name: measured(rng, folder, name, 0.2) for name in ("mcycle", "concrete")}
    race_fits(cases)


def large():
    rng = np.random.default_rng(0)
    race_fits({f"50,000 x {d}": synthetic(rng, 50_000, 0.2, features=d) for d in (1, 10)})
    header("Too large for the peers", "1 thread", "2 threads")
    for features in 1, 10:
        X, y, *_ = synthetic(rng, 1_000_000, 0.2, features=features)
        race(f"1,000,000 x {features}", partial(fit_band, X, y), {})


def sigmoid(sums):
    """In place, as the fastest NumPy code would have it."""
    np.exp(np.negative(sums, out=sums), out=sums)
    sums += 1
    return np.reciprocal(sums, out=sums)


def numpy_mlp(params, inputs, activation):
    """`inputs` has one point a column, and ones in its last row."""
    nodes, layer = np.split(params, [HIDDEN * len(inputs)], axis=1)
    hidden = activation(nodes.reshape(-1, len(inputs)) @ inputs)
    hidden = hidden.reshape(len(params), HIDDEN, -1)
    return (layer[:, None, :-1] @ hidden)[:, 0] + layer[:, -1:]


def genoxide_envelope(X, y, generations, mutation):
    """Both bounds by genoxide's GA, with Hu's fitness of a whole generation in NumPy."""
    inputs = np.vstack([(X[:, 0] - X.mean()) / X.std(), np.ones(len(y))])
    y = (y - np.median(y)) / (3.5 * np.ptp(np.quantile(y, [0.25, 0.75])))
    n_weights = 3 * HIDDEN + 1
    places = 2.0 ** np.arange(14)

    def fitness(strings, y):
        codes, margins, marked = np.split(strings, [14 * n_weights, 14 * n_weights + 26], axis=1)
        weights = codes.reshape(-1, n_weights, 14) @ places * (10 / 16383) - 5
        below, above = (margins.reshape(-1, 2, 13) @ places[:13] * (0.5 / 8191)).T[:, :, None]
        low, high = y.min() - below, y.max() + above
        errors = y - low - (high - low) * sigmoid(numpy_mlp(weights, inputs, sigmoid))
        inside = errors <= 0
        factors = np.where(inside, 0.01, np.where(marked, 1e-8, 1))
        cost = np.einsum("ij,ij,ij->i", factors, errors, errors) / 2 * 51 / len(y)
        return 5 / (1 + cost) + inside.mean(axis=1)

    for side in (y, -y):
        gx.Ga(
            gx.Binary(14 * n_weights + 26 + len(y)),
            population_size=POPULATION,
            select=gx.Tournament(2),
            crossover=gx.PointCrossover(n_weights + 3),
            mutation=gx.BitFlip(rate=mutation),
            scheme=gx.Generational(2),
            seed=0,
        ).run(partial(fitness, y=side), generations=generations, batch=True)


def envelope():
    header("EnvelopeRegressor.fit", "1 thread", "2 threads", "genoxide and NumPy")
    for rows, generations in (51, 3000), (400, 500), (1000, 300), (10_000, 30):
        X, y, _ = evenly_spaced(np.random.default_rng(0), rows)
        search = sf.GA(POPULATION, generations, mutation=0.01)

        def ours(threads, X=X, y=y, search=search):
            sf.EnvelopeRegressor(search=search, random_state=0, n_jobs=threads).fit(X, y)

        peer = partial(genoxide_envelope, X, y, generations, search.mutation)
        race(f"{rows:,} rows, {generations:,} generations", ours, {"genoxide": peer})


def mlp():
    header("MLP.evaluate, candidates x rows x inputs", "1 thread", "2 threads", "NumPy")
    rng = np.random.default_rng(0)
    sizes = (1, 1000, 1), (50, 51, 1), (50, 1000, 1), (50, 10_000, 8), (1, 1_000_000, 1)
    for name, activation in ("sigmoid", sigmoid), ("tanh", lambda sums: np.tanh(sums, out=sums)):
        for candidates, rows, width in sizes:
            model, u = sf.MLP(HIDDEN, name), rng.normal(size=(rows, width))
            params = rng.normal(size=(candidates, HIDDEN * (width + 2) + 1))
            peer = partial(numpy_mlp, params, np.vstack([u.T, np.ones(rows)]), activation)
            np.testing.assert_allclose(model.evaluate(params, u), peer(), atol=1e-12)

            def ours(threads, model=model, params=params, u=u):
                model.evaluate(params, u, threads=threads)

            race(f"{name}, {candidates} x {rows:,} x {width}", ours, {"NumPy": peer}, 0.2)


if __name__ == "__main__":
    races = {"coverage": coverage, "envelope": envelope, "mlp": mlp, "large": large}
    with threadpool_limits(1):
        for name in sys.argv[1:] or ["coverage", "envelope", "mlp"]:
            races[name]()
