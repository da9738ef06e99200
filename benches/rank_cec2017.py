"""Ranks the default DE among minionpy's LSRTDE, jSO and ARRDE on the CEC 2017 suite.

Each function ranks the four by their mean error over the seeds, and errors under 1e-8 count as
zero, as in the competition. Function 2 is left out, as it was there.
"""

import argparse
import json
from pathlib import Path

import minionpy
import numpy as np
from racing import header, row
from scipy.stats import rankdata

import steadfit as sf

PEERS = ("LSRTDE", "jSO", "ARRDE")
FUNCTIONS = (1, *range(3, 31))


def error(name, number, dimension, budget, seed):
    f = minionpy.CEC2017Functions(number, dimension)
    if name in PEERS:
        result = getattr(minionpy, name)(f, f.bounds, maxevals=budget, seed=seed).optimize()
    else:
        result = sf.DE().minimize(
            lambda x: f(x.tolist()), f.bounds, vectorized=True, max_evals=budget, rng=seed
        )
    return result.fun - f.f_opt if result.fun - f.f_opt > 1e-8 else 0.0


def errors(name, dimension, budget, seed, cache=None):
    """One error a function. The peers' are kept in the folder `cache`."""
    if cache is None or name not in PEERS:
        return [error(name, number, dimension, budget, seed) for number in FUNCTIONS]
    file = cache / f"{name}-{minionpy.__version__}-{dimension}-{budget}-{seed}.json"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(errors(name, dimension, budget, seed)))
    return json.loads(file.read_text())


def mean_ranks(mean_errors):
    """Errors that agree to six digits tie: they are the same local minimum."""
    rounded = [[float(f"{value:.5e}") for value in means] for means in mean_errors]
    return rankdata(rounded, axis=0).mean(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, nargs="+", default=[10])
    parser.add_argument("--budgets", type=int, nargs="+", default=[1000], help="for each variable")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="a folder for the peers' results")
    options = parser.parse_args()
    names = ("steadfit", *PEERS)
    header("D", "Evaluations", "Seeds", *names)
    for dimension in options.dimensions:
        for budget in (dimension * each for each in options.budgets):
            seeds = range(1, options.seeds + 1)
            runs = [[errors(n, dimension, budget, s, options.cache) for s in seeds] for n in names]
            ranks = mean_ranks(np.mean(runs, axis=1))
            row(dimension, f"{budget:,}", options.seeds, *(f"{rank:.2f}" for rank in ranks))


if __name__ == "__main__":
    main()
