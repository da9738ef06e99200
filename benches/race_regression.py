"""Races RankRegressor and fit_curve against their peers.

python benches/race_regression.py [rank] [shapes] [curve] [nist] [accuracy]

The last two give accuracy, not speed, and run only when named.
"""

import json
import sys
import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from racing import best_times, data_dir, duration, header, row
from scipy.optimize import curve_fit, differential_evolution

import steadfit as sf


def table(n, p, outliers=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = X.sum(axis=1) + rng.normal(size=n)
    y[: int(outliers * n)] += rng.uniform(-20, 20, int(outliers * n))
    return X, y


def rank_fit(X, y, scores="wilcoxon", high_breakdown=False, n_jobs=1):
    return sf.RankRegressor(scores, high_breakdown=high_breakdown, n_jobs=n_jobs).fit(X, y)


def rlm_fit(X, y):
    return sm.RLM(y, sm.add_constant(X)).fit().bse


def rank():
    print("\nFits with standard errors, 10% outliers. Ratios to RLM above 1 are wins.")
    titles = "all rows", "over lstsq", "RLM over it", "default", "RLM over it", "default, 2 threads"
    header("n", "p", *titles)
    for n, p in (20, 2), (200, 5), (2000, 10), (2000, 100), (100_000, 10), (1_000_000, 10):
        X, y = table(n, p)
        contenders = {
            "all": partial(rank_fit, X, y),
            "default": partial(rank_fit, X, y, high_breakdown=True),
            "two": partial(rank_fit, X, y, high_breakdown=True, n_jobs=2),
            "lstsq": partial(np.linalg.lstsq, sm.add_constant(X), y, rcond=None),
            "rlm": partial(rlm_fit, X, y),
        }
        t = best_times(contenders)
        all_rows = duration(t["all"]), f"{t['all'] / t['lstsq']:.2f}", f"{t['rlm'] / t['all']:.1f}"
        default = duration(t["default"]), f"{t['rlm'] / t['default']:.1f}", duration(t["two"])
        row(f"{n:,}", p, *all_rows, *default)


def shapes():
    X, y = table(20_000, 10)
    order = np.argsort(y)
    cases = {
        "sorted": (X[order], y[order], "wilcoxon"),
        "tied": (X.round(), (y / 2).round(), "wilcoxon"),
        "constant y": (X, np.ones_like(y), "wilcoxon"),
        "exact but for outliers": (X, X.sum(axis=1) + 9 * (np.abs(y) > 6), "wilcoxon"),
        "normal scores": (X, y, "normal"),
        "bent scores": (X, y, "bent"),
        "sign scores, against QuantReg": (X, y, "sign"),
    }
    header("n = 20,000, p = 10", "all rows", "peer over it", "default", "peer over it")
    for name, (X, y, scores) in cases.items():
        median_fit = sm.QuantReg(y, sm.add_constant(X)).fit
        contenders = {
            "all": partial(rank_fit, X, y, scores),
            "default": partial(rank_fit, X, y, scores, high_breakdown=True),
            "peer": median_fit if scores == "sign" else partial(rlm_fit, X, y),
        }
        t = best_times(contenders, 0.2)
        cells = [(duration(t[key]), f"{t['peer'] / t[key]:.1f}") for key in ("all", "default")]
        row(name, *cells[0], *cells[1])


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def peak(x, a, center, width, c):
    return a * np.exp(-0.5 * ((x - center) / width) ** 2) + c


def scipy_from_guess(f, x, y, p0):
    return curve_fit(f, x, y, p0, method="trf", loss="soft_l1", f_scale=0.05)[0]


def scipy_from_bounds(f, x, y, bounds):
    def cost(params):
        return np.abs(y - f(x, *params)).sum()

    return scipy_from_guess(f, x, y, differential_evolution(cost, bounds, polish=False).x)


def steadfit_from(f, x, y, **start):
    return sf.fit_curve(f, x, y, rng=0, **start).params


def calls_of(fit, f):
    calls = []
    fit(lambda x, *params: calls.append(0) or f(x, *params))
    return len(calls)


def curve():
    print("\nThe peer is curve_fit with a soft L1 loss, after differential_evolution if no p0.")
    header("model", "n", "given", "time", "peer over it", "calls of f", "peer's calls")
    for f, truth, guess, bounds in (
        (decay, [3, 0.8, 0.5], [1, 1, 0], [(0, 20), (0, 10), (-5, 5)]),
        (peak, [3, 6, 0.7, 0.5], [2, 5, 1, 0], [(0, 20), (0, 10), (0.05, 5), (-5, 5)]),
    ):
        for n in 20, 200, 2000, 100_000:
            rng = np.random.default_rng(n)
            x = np.linspace(0, 10, n)
            y = f(x, *truth) + 0.05 * rng.normal(size=n)
            y[rng.choice(n, n // 10, replace=False)] += rng.uniform(-3, 3, n // 10)
            for given, start, peer in (
                ("p0", guess, scipy_from_guess),
                ("bounds", bounds, scipy_from_bounds),
            ):
                fits = [partial(fit, x=x, y=y, **{given: start}) for fit in (steadfit_from, peer)]
                t = best_times({"ours": partial(fits[0], f), "peer": partial(fits[1], f)}, 0.2)
                ratio, calls = f"{t['peer'] / t['ours']:.1f}", [calls_of(fit, f) for fit in fits]
                row(f.__name__, f"{n:,}", given, duration(t["ours"]), ratio, *calls)


def nist_problems(folder):
    """Each problem's function, x, y, box and published record."""
    for record in json.loads((folder / "nist_strd.json").read_text()):
        names = ",".join(f"b{j + 1}" for j in range(len(record["certified"])))
        formula = record["numpy_expr"].replace("x1", "x[:, 0]").replace("x2", "x[:, 1]")
        f = eval(f"lambda x, {names}: {formula}", dict(vars(np)))
        y = np.array(record["y"]) if record["response"] == "y" else np.log(record["y"])
        points = np.array([record[key] for key in ("start1", "start2", "certified")])
        margin = np.ptp(points, axis=0) / 2
        box = np.column_stack([points.min(axis=0) - margin, points.max(axis=0) + margin])
        yield f, np.array(record["x"]), y, box, record


def nist_solved(f, x, y, box, record, seed):
    """Whether each of five tasks is solved."""
    for start in {"bounds": box}, {"p0": record["start1"]}, {}:
        curve = sf.fit_curve(f, x, y, cost="squared", rng=seed, **start)
        yield curve.cost <= record["rss"] * (1 + 1e-6) + 1e-24
    rng = np.random.default_rng(seed)
    for deviation in y.std(), record["residual_sd"]:
        dirty, hit = y.copy(), rng.choice(len(y), round(len(y) / 5), replace=False)
        dirty[hit] += deviation * rng.uniform(-10, 10, len(hit))
        curve = sf.fit_curve(f, x, dirty, bounds=box, rng=seed)
        gap = curve.predict(x) - f(x, *record["certified"])
        yield np.sqrt(np.mean(gap**2)) <= 2 * record["residual_sd"]


def nist():
    if folder := data_dir():
        tasks = "bounds", "first start", "nothing", "outliers, sd of y", "outliers, residual sd"
        header("seed", *tasks)
        for seed in range(4):
            solved = [list(nist_solved(*problem, seed)) for problem in nist_problems(folder)]
            row(seed, *np.sum(solved, axis=0))


def accuracy(draws=2000):
    header("n", "p", "outliers", "high_breakdown", "efficiency", "coverage of 95% intervals")
    for n, p in (30, 3), (100, 3), (500, 10):
        for outliers in 0, 0.1:
            sets = [table(n, p, outliers, seed) for seed in range(draws * 3 // p)]
            # The yardstick is least squares on the rows that are known to be clean.
            clean = slice(int(outliers * n), None)
            ideal = [np.linalg.lstsq(sm.add_constant(X[clean]), y[clean], None) for X, y in sets]
            ideal_error = np.mean([(fit[0][1:] - 1) ** 2 for fit in ideal])
            for high_breakdown in True, False:
                fits = [rank_fit(X, y, high_breakdown=high_breakdown) for X, y in sets]
                efficiency = ideal_error / np.mean([(fit.coef_ - 1) ** 2 for fit in fits])
                coverage = np.mean([np.prod(fit.conf_int() - 1, axis=1) < 0 for fit in fits])
                row(n, p, f"{outliers:.0%}", high_breakdown, f"{efficiency:.0%}", f"{coverage:.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    races = {race.__name__: race for race in (rank, shapes, curve, nist, accuracy)}
    for name in sys.argv[1:] or ["rank", "shapes", "curve"]:
        races[name]()
