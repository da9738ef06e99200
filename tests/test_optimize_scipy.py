"""`differential_evolution`: SciPy's interface, without its known faults."""

import inspect
import sys
from functools import partial

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds, NonlinearConstraint, minimize, rosen

import steadfit as sf

solve = sf.differential_evolution
BOX = [(0, 2)] * 2


def bowl(x):
    return ((x - 1) ** 2).sum(axis=0)


def test_the_signature_and_the_result_are_scipys():
    ours, theirs = (
        inspect.signature(f).parameters for f in (solve, scipy.optimize.differential_evolution)
    )
    for name, parameter in theirs.items():
        assert name == "tol" or ours[name].default == parameter.default
    result, reference = (
        solve(bowl, BOX, seed=1),
        scipy.optimize.differential_evolution(bowl, BOX, seed=1),
    )
    assert type(result) is type(reference) and result.keys() >= reference.keys() - {"jac"}
    assert result.success and result.message == reference.message


@pytest.mark.parametrize("updating", ["immediate", "deferred"])
@pytest.mark.parametrize(
    "strategy",
    ["best1bin", "best2exp", "rand1exp", "rand2bin", "currenttobest1bin", "randtobest1exp"],
)
def test_each_strategy_converges_at_scipys_rate(strategy, updating):
    options = {"maxiter": 25, "popsize": 5, "tol": 0, "polish": False, "updating": updating}

    def digits(solver, seeds):
        results = [
            solver(bowl, [(-5, 5)] * 4, strategy=strategy, seed=s, **options) for s in range(seeds)
        ]
        assert all(result.nfev == 26 * 20 for result in results)
        if "population_energies" not in results[0]:
            pytest.skip("this release of SciPy does not return its population")
        return np.mean([np.log10(result.population_energies).mean() for result in results])

    assert digits(solve, 20) == pytest.approx(
        digits(scipy.optimize.differential_evolution, 4), abs=0.7
    )


@pytest.mark.parametrize("polish", [False, True])
def test_the_default_stop_ignores_an_added_constant(polish):
    result = solve(
        lambda x: rosen(x) + 1e6,
        [(0, 2)] * 5,
        polish=polish,
        vectorized=True,
        updating="deferred",
        rng=0,
    )
    np.testing.assert_allclose(result.x, 1, atol=1e-4)


def test_the_default_is_as_exact_as_scipys_where_the_minimum_is_zero():
    np.testing.assert_allclose(solve(rosen, [(0, 2)] * 3, rng=0).x, 1, atol=1e-7)
    assert solve(lambda x: abs(x - 1).sum(), [(-9, 9)] * 5, rng=0).fun < 1e-8


def test_a_run_cut_short_far_from_a_minimum_is_no_success():
    waves = lambda x: (x * x - 10 * np.cos(6 * x)).sum()  # noqa: E731
    assert not solve(waves, [(-5, 5)] * 8, maxiter=40, rng=0).success


def test_an_explicit_tol_stops_by_scipys_rule():
    ratios = []

    def note(intermediate_result):
        values = intermediate_result.population_energies
        ratios.append(values.std() / (1e-3 + 0.01 * values.mean()))

    assert solve(lambda x: rosen(x) + 3, BOX, tol=0.01, atol=1e-3, callback=note, rng=0).success
    assert ratios[-1] <= 1 < min(ratios[:-1])


@pytest.mark.parametrize("constraints", [(), NonlinearConstraint(lambda x: x[1] + x[2], -1, 9)])
@pytest.mark.filterwarnings("ignore:Singular Jacobian")
def test_the_polish_stays_within_the_bounds(constraints):
    bounds = np.array([(1, 1), (0.1, 0.2), (0, 2)])

    def f(x):
        assert ((x >= bounds[:, 0]) & (x <= bounds[:, 1])).all()
        return x[1] + np.sqrt(x[2])

    result = solve(f, bounds, x0=[1, 0.1, 2], maxiter=3, constraints=constraints, rng=0)
    assert result.fun == f(result.x)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_rank_last(bad):
    with np.errstate(all="raise"):
        result = solve(
            lambda x: bad if x[0] > 0.9 else bowl(x), BOX, callback=lambda *_: None, rng=0
        )
    np.testing.assert_allclose(result.x, [0.9, 1], atol=1e-3)
    with pytest.raises(ValueError, match="no finite value"):
        solve(lambda x: bad, BOX, maxiter=3)


@pytest.mark.parametrize("init", ["latinhypercube", "sobol", "halton", "random"])
def test_the_widest_bounds_give_finite_candidates(init):
    def f(x):
        assert np.isfinite(x).all()
        return abs(x[0])

    with np.errstate(all="raise"):
        result = solve(f, [(-sys.float_info.max, sys.float_info.max)], init=init, maxiter=20, rng=0)
    assert result.fun < 1e306


def test_the_first_population_is_a_latin_hypercube_or_the_one_given():
    members = solve(bowl, BOX, maxiter=0, polish=False).population
    np.testing.assert_array_equal(np.sort(members * 15 // 1, axis=0).T, [np.arange(30)] * 2)
    given = np.linspace([0, 0], [3, 1], 7)
    members = solve(bowl, BOX, maxiter=0, polish=False, init=given).population
    np.testing.assert_array_equal(np.sort(members, axis=0), given.clip(0, 2))


@pytest.mark.parametrize("updating", ["immediate", "deferred"])
def test_a_custom_strategy_sees_the_best_member_first(updating):
    def halfway(candidate, population, rng=None):
        assert bowl(population[0]) == bowl(population.T).min()
        return (population[0] + population[candidate]) / 2 + rng.normal(0, 0.01, 2)

    result = solve(bowl, BOX, strategy=halfway, maxiter=12, updating=updating, polish=False, rng=0)
    assert result.nfev == 13 * 30 and result.population_energies.max() < 0.01
    with pytest.raises(RuntimeError, match="strategy must have signature"):
        solve(bowl, BOX, strategy=lambda *_, rng: np.zeros(3))


def test_a_closure_runs_on_workers_and_the_objectives_error_is_its_own():
    options = {"updating": "deferred", "maxiter": 5, "args": (0.5,), "rng": 0}
    f = lambda x, centre: ((x - centre) ** 2).sum()  # noqa: E731
    np.testing.assert_array_equal(solve(f, BOX, workers=2, **options).x, solve(f, BOX, **options).x)
    with pytest.raises(ValueError, match="could not convert"):
        solve(lambda x: float("x"), BOX)


def test_bounds_as_a_constraint_and_an_interrupt():
    limit = Bounds([0, 0], [0.5, 2])
    assert solve(bowl, BOX, constraints=limit, maxiter=30, rng=0).x == pytest.approx(
        [0.5, 1], abs=1e-3
    )

    def interrupt(xk, convergence):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        solve(bowl, BOX, callback=interrupt)
    assert caught.value.result.fun == bowl(caught.value.result.x)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("scale", [1, 1e4])
def test_the_polish_ends_on_an_active_constraint_and_inside_it(seed, scale):
    ball = NonlinearConstraint(lambda x: scale * (x @ x), -np.inf, 3 * scale)
    result = solve(np.sum, [(-2, 2)] * 3, constraints=ball, maxiter=60, rng=seed)
    assert result.maxcv == 0 and result.fun == pytest.approx(-3, abs=2e-11)
    np.testing.assert_allclose(result.x, -1, atol=1e-5)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("polish", [partial(minimize, args=(0.5,)), minimize])
def test_a_custom_polish_gets_args_or_passes_its_own(polish, vectorized):
    options = {"args": (0.5,), "vectorized": vectorized, "updating": "deferred", "rng": 0}
    result = solve(lambda x, shift: bowl(x + shift), BOX, maxiter=1, polish=polish, **options)
    np.testing.assert_allclose(result.x, 0.5, atol=1e-6)


@pytest.mark.filterwarnings("ignore:Singular Jacobian")
@pytest.mark.parametrize("polish", [False, True])
def test_a_constraint_with_limits_may_be_boolean(polish):
    holds = NonlinearConstraint(lambda x: x[0] > x[1] + 1, 1, 1)
    result = solve(bowl, BOX, constraints=holds, maxiter=100, polish=polish, rng=0)
    assert result.x[0] > result.x[1] + 1 and result.fun == pytest.approx(0.5, abs=1e-3)


def test_a_vectorized_constraint_always_gets_columns():
    below = NonlinearConstraint(lambda x: x[0, :] + x[1, :], -np.inf, 1)
    options = {"vectorized": True, "updating": "deferred", "maxiter": 30, "rng": 0}
    np.testing.assert_allclose(solve(bowl, BOX, constraints=below, **options).x, 0.5, atol=1e-6)


@pytest.mark.parametrize("f", [bowl, lambda x: 0.0])
@pytest.mark.parametrize("name", ["tol", "atol"])
def test_an_infinite_tolerance_stops_after_one_generation(f, name):
    result = solve(f, BOX, callback=lambda *_: None, rng=0, **{name: np.inf})
    assert result.success and result.nit == 1


def test_flags_and_rates_are_read_as_loosely_as_scipy_reads_them():
    loose = solve(rosen, BOX, integrality=[2, 0], recombination=1.2, maxiter=5, rng=0)
    exact = solve(rosen, BOX, integrality=[True, False], recombination=1, maxiter=5, rng=0)
    np.testing.assert_array_equal(loose.population, exact.population)


NAMES = (
    "strategy popsize tol mutation recombination rng init atol updating x0 integrality constraints"
)
odd = (
    st.none()
    | st.floats()
    | st.integers(-2, 9)
    | st.text(max_size=2)
    | st.lists(st.floats(), max_size=3)
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(st.sampled_from(NAMES.split()), odd, max_size=2))
def test_any_setting_gives_a_true_result_or_a_clear_error(options):
    try:
        result = solve(bowl, BOX, maxiter=3, **options)
    except (ValueError, TypeError):
        return
    assert result.fun == bowl(result.x)
