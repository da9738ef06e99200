"""The four plants of Majhi et al. (2012), with 50% outliers in ±20."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf

PAPER = sf.DE(strategy="rand1bin", population=30, generations=100, mutation=0.9, recombination=0.9)
PUBLISHED = {"search": PAPER, "bounds": (-2, 2), "refine": False}


def cubic(x):
    return x + 0.2 * x**2 - 0.1 * x**3


def draw(taps, bend, seed):
    rng = np.random.default_rng(seed)
    u, fresh = rng.uniform(-0.5, 0.5, (2, 100))
    y, truth = (bend(np.convolve(x, taps)[:100]) for x in (u, fresh))
    y[rng.choice(100, 50, replace=False)] += rng.uniform(-20, 20, 50)
    return u, y, fresh, truth


@pytest.mark.parametrize("taps", [(0.26, 0.93, 0.26), (0.304, 0.903, 0.304)])
@pytest.mark.parametrize(
    ("bend", "limits"), [(np.tanh, (0.02, 0.06, 2e-4)), (cubic, (0.12, 0.2, 1e-8))]
)
def test_sum_of_squared_errors_on_fresh_input(taps, bend, limits):
    def errors(model, **settings):
        for seed in range(40):
            u, y, fresh, truth = draw(taps, bend, seed)
            fit = sf.identify(u, y, model, rng=seed, **settings)
            yield np.sum((fit.simulate(fresh) - truth) ** 2)

    published = np.median(list(errors(sf.FIR(3), **PUBLISHED)))
    assert published <= limits[0]
    assert np.median(list(errors(sf.FIR(3), cost="squared", **PUBLISHED))) >= 50 * published
    assert max(errors(sf.FIR(3))) <= limits[1]
    assert np.median(list(errors(sf.FIR(3) >> sf.Polynomial(3)))) <= limits[2]


def plain_cost(name, errors):
    scores = np.sqrt(12) * (np.arange(1, len(errors) + 1) / (len(errors) + 1) - 0.5)
    return {
        "wilcoxon": np.sort(errors) @ scores,
        "squared": errors @ errors,
        "absolute": np.abs(errors).sum(),
    }[name]


@pytest.mark.parametrize("cost", ["wilcoxon", "squared", "absolute"])
@pytest.mark.parametrize("model", [sf.FIR(3), sf.FIR(3) >> sf.Tanh(), sf.OE(2, 1)], ids=repr)
def test_the_search_alone_adds_nothing(model, cost):
    u, y, _, _ = draw((0.26, 0.93, 0.26), np.tanh, 0)
    y[17] = np.nan
    fit = sf.identify(u, y + 3, model, cost, rng=0, **PUBLISHED)
    residuals = y + 3 - model.evaluate(fit.params, u)
    assert_allclose(fit.residuals, residuals, atol=1e-12)
    assert_allclose(fit.simulate(u), model.evaluate(fit.params, u), atol=1e-12)
    assert fit.cost == pytest.approx(plain_cost(cost, np.delete(residuals, 17)), rel=1e-12)
    assert fit.offset == 0 and not fit.outliers.any()
    assert len(fit.history) == 101 and fit.history[-1] == fit.cost
    assert (np.diff(fit.history) <= 0).all()


@pytest.mark.parametrize("refine", [False, True])
def test_the_genetic_algorithm_can_do_the_search(refine):
    u, y, _, _ = draw((0.26, 0.93, 0.26), lambda x: x, 1)
    fit = sf.identify(
        u, y, sf.FIR(3), search=sf.GA(generations=300), bounds=(-2, 2), refine=refine, rng=0
    )
    assert_allclose(fit.params, [0.26, 0.93, 0.26], atol=1e-9 if refine else 0.1)
