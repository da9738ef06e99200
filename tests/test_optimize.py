"""`minimize` and `maximize`: what they find, when they stop, and what they refuse."""

import math
import pickle
import sys
import time
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen

import steadfit as sf
from steadfit.optimize._methods import CLASSIC
from steadfit.optimize._search import Options

BOX = [(-5, 5)] * 3
SEARCHES = [sf.DE(), sf.DE("rand1bin"), sf.DE("best1exp", updating="immediate"), sf.GA()]
every_search = pytest.mark.parametrize("search", SEARCHES, ids=repr)


def bowl(x):
    return ((x - 1) ** 2).sum(axis=-1)


def rastrigin(x):
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)


def schwefel(x):
    return (418.9828872724338 - 100 * x * np.sin(np.sqrt(abs(100 * x)))).sum(axis=-1)


class Recorder:
    def __init__(self, f):
        self.f, self.seen = f, []

    def __call__(self, x):
        self.seen.append(x)
        return self.f(x)


@pytest.mark.parametrize("f", [rastrigin, schwefel, lambda x: rosen(x.T), lambda x: (x + 5).sum(1)])
def test_the_default_solves_the_classic_functions(f):
    for seed in range(3):
        assert sf.DE().minimize(f, [(-5, 5)] * 6, vectorized=True, rng=seed).fun < 1e-6


@pytest.mark.parametrize("strategy", CLASSIC)
def test_every_classic_strategy_converges(strategy):
    result = sf.DE(strategy).minimize(bowl, BOX, vectorized=True, rng=0)
    np.testing.assert_allclose(result.x, 1, atol=1e-6)


def test_rand1bin_is_the_published_rule():
    """Each gene is the target's, a mutant's from three other members, or redrawn. Ties pass."""
    run = sf.DE("rand1bin", 6, mutation=0.9, recombination=0.6).start([(0, 1)] * 40, rng=3)
    members, crossed = run.ask(), []
    for _ in range(30):
        run.tell(np.zeros(6))
        trials = run.ask()
        p, q, r = np.indices((6, 6, 6)).reshape(3, -1)
        mutants = members[p] + 0.9 * (members[q] - members[r])
        redrawn = (mutants < 0) | (mutants > 1)
        for i, trial in enumerate(trials):
            explained = ((trial == members[i]) | (trial == mutants) | redrawn).all(axis=1)
            assert any(len({i, p[k], q[k], r[k]}) == 4 for k in np.flatnonzero(explained))
        crossed.append(trials != members)
        assert ((trials > 0) & (trials < 1)).all()
        members = trials
    assert np.mean(crossed) == pytest.approx(0.6 + 0.4 / 40, abs=0.02)


@pytest.mark.parametrize("rate", [0.002, 0.3, 1.0])
def test_the_ga_flips_bits_at_the_stated_rate(rate):
    search = sf.GA(population=200, crossover=0, mutation=rate, elites=0)
    run = search.start(bits=[700, 14, 1286], x0=np.zeros((200, 2000)), rng=0)
    run.tell(run.ask().sum(axis=1))
    assert run.ask().sum() / (200 * 2000) == pytest.approx(rate, rel=0.1)


def test_the_ga_solves_onemax_by_default():
    result = sf.GA().maximize(lambda rows: rows.sum(axis=1), bits=1000, vectorized=True, rng=0)
    assert result.fun == 1000 and result.x.dtype == bool and result.x.all()


@pytest.mark.parametrize("population", [2, 3, 7])
def test_one_bit_and_odd_populations_work(population):
    assert sf.GA(population).maximize(lambda bits: bits[0], bits=1, rng=0).x.tolist() == [True]


def test_a_ga_with_nothing_new_to_try_ends():
    result = sf.GA(mutation=0).maximize(np.sum, bits=20, max_evals=10**9, rng=0)
    assert "stopped improving" in result.message


def test_precision_sets_the_grid():
    f = Recorder(bowl)
    result = sf.GA().minimize(f, BOX, precision=1e-3, rng=0)
    codes = (np.array(f.seen) + 5) / 10 * (2**14 - 1)
    np.testing.assert_allclose(codes, codes.round(), atol=1e-9)
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


@every_search
def test_the_result_is_the_best_pair_ever_seen(search):
    f = Recorder(rastrigin)
    result = search.minimize(f, BOX, max_evals=1001, rng=1)
    values = rastrigin(np.array(f.seen))
    assert result.nfev == len(f.seen) == result.evaluations[-1] == 1001
    assert result.fun == rastrigin(result.x) == values.min()
    assert len(result.history) == result.nit + 1
    np.testing.assert_array_equal(
        result.history, np.minimum.accumulate(values)[result.evaluations - 1]
    )


@every_search
def test_vectorized_and_maximized_runs_match_the_plain_one(search):
    plain = search.minimize(bowl, BOX, max_evals=700, rng=2)
    mirrored = search.maximize(lambda x: -bowl(x), BOX, vectorized=True, max_evals=700, rng=2)
    np.testing.assert_array_equal(mirrored.x, plain.x)
    np.testing.assert_array_equal(mirrored.history, -plain.history)


@every_search
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_values_that_are_not_finite_rank_last(search, bad):
    with np.errstate(all="raise"):
        result = search.minimize(lambda x: np.where(x[:, 0] < 0, bad, bowl(x)), BOX, True, rng=0)
    assert 0 <= result.fun < 1e-6
    with pytest.raises(ValueError, match="no finite value"):
        search.maximize(lambda x: bad, BOX, max_evals=300)


@every_search
def test_candidates_stay_within_awkward_bounds(search):
    most = sys.float_info.max
    bounds = np.array([(1, 1), (0.1, 0.1), (-most, most), (0, 5e-324), (0.1, 0.2), (1e308, most)])
    f = Recorder(lambda x: abs(x[2]) * 1e-300 + x[4])
    search.minimize(f, bounds, max_evals=2000, rng=0)
    assert ((np.array(f.seen) >= bounds[:, 0]) & (np.array(f.seen) <= bounds[:, 1])).all()


def test_the_default_stop_ignores_offset_scale_and_a_wide_box():
    for f, width in (
        (lambda x: rosen(x.T) + 1e6, 5),
        (lambda x: rosen(x.T) * 1e-30, 5),
        (bowl, 1e9),
    ):
        result = sf.DE().minimize(f, [(-width, width)] * 5, vectorized=True, rng=0)
        np.testing.assert_allclose(result.x, 1, atol=1e-4)
        assert "converged" in result.message


@every_search
def test_x0_is_tried_as_it_is(search):
    assert search.minimize(lambda x: x[0], [(0.1, 0.2)], x0=[0.1], max_evals=1).x == [0.1]
    needle = [0.123, 2.5, -1.0]
    result = search.minimize(lambda x: float(x.tolist() != needle), BOX, x0=needle, max_evals=500)
    assert result.x.tolist() == needle


@every_search
def test_integer_variables_take_every_whole_value_and_no_other(search):
    f = Recorder(lambda x: bowl(x - 0.4))
    result = search.minimize(f, [(-2.5, 3.7), (-5, 5)], integrality=[True, False], rng=0)
    assert set(np.array(f.seen)[:, 0]) == {-2, -1, 0, 1, 2, 3}
    np.testing.assert_allclose(result.x, [1, 1.4], atol=1e-4)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "constraint",
    [
        lambda x: x.sum(axis=-1) - 1,
        [lambda x: x - 4, NonlinearConstraint(lambda x: x.sum(axis=-1), -3, 1)],
        LinearConstraint([[1, 1]], ub=1),
    ],
)
def test_the_objective_sees_only_feasible_points(constraint, vectorized):
    f = Recorder(bowl)
    result = sf.DE().minimize(f, BOX[:2], vectorized, 2500, constraints=constraint, rng=0)
    np.testing.assert_allclose(result.x, 0.5, atol=2e-3)
    assert (np.vstack(f.seen).sum(axis=1) <= 1).all() and result.nfev == len(np.vstack(f.seen))


def test_a_tiny_feasible_region_is_found_and_an_empty_one_is_reported():
    tiny = sf.DE().maximize(bowl, BOX, True, constraints=lambda x: bowl(x - 2) - 1e-6, rng=0)
    assert tiny.success and np.allclose(tiny.x, 3, atol=1e-3)
    with pytest.warns(RuntimeWarning, match="no feasible point"):
        empty = sf.DE().minimize(bowl, BOX, True, constraints=lambda x: bowl(x) + 2, rng=0)
    assert not empty.success and empty.violation == pytest.approx(2)


def test_each_stop_ends_the_run_and_says_so():
    solve = lambda f=bowl, **options: sf.DE().minimize(f, BOX, rng=0, **options)  # noqa: E731
    assert 1e-6 < solve(target=1e-2).fun <= 1e-2
    assert sf.GA().maximize(np.sum, bits=50, target=40, rng=0).history[-2] < 40
    assert solve(lambda x: 1.0, patience=7).nit == 7
    assert solve(tol=1e-2).nfev < solve(tol=1e-6).nfev
    seen = []
    stopped = solve(callback=lambda result: seen.append(result) or result.nit == 4)
    assert [len(result.history) for result in seen] == [
        2,
        3,
        4,
        5,
    ] and "callback" in stopped.message
    slow = solve(lambda x: time.sleep(0.02) or bowl(x), max_time=0.05)
    assert 1 <= slow.nfev <= 3 and "time" in slow.message
    for search in (sf.DE(population=30, generations=400), sf.GA(generations=400)):
        assert search.minimize(lambda x: np.ones(len(x)), BOX, vectorized=True).nit == 400


def test_the_objectives_own_exception_comes_through():
    def broken(x):
        raise ValueError("mine")

    with pytest.raises(ValueError, match=r"^mine$") as caught:
        sf.DE().minimize(broken, BOX)
    assert caught.traceback[-1].name == "broken"


@pytest.mark.parametrize(
    "meddle",
    [
        lambda x: x.fill(9),
        lambda x: x.setflags(write=False),
        lambda x: x.resize(7, refcheck=False),
        lambda x: x.resize((3, 1), refcheck=False),
        weakref.ref,
        lambda x: x[1:],
    ],
)
def test_the_objective_may_keep_or_change_its_argument(meddle):
    kept = []

    def f(x):
        assert x.shape == (3,) and x.flags.writeable
        value = bowl(x)
        kept.append(meddle(x))
        return value

    plain = Recorder(bowl)
    assert (
        sf.DE().minimize(f, BOX, max_evals=99, rng=0).fun
        == sf.DE().minimize(plain, BOX, max_evals=99, rng=0).fun
    )
    if isinstance(kept[0], np.ndarray):
        np.testing.assert_array_equal(kept, np.array(plain.seen)[:, 1:])


@pytest.mark.parametrize(
    "dress",
    [list, np.float32, lambda v: v[:, None], lambda v: v.astype(">f8"), np.int64, np.ma.array],
)
def test_values_may_come_in_any_numeric_form(dress):
    solve = lambda f: sf.DE().minimize(f, BOX, True, 300, rng=0).history  # noqa: E731
    np.testing.assert_array_equal(
        solve(lambda x: dress(bowl(x).round())), solve(lambda x: bowl(x).round())
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sf.DE("rand1"), "rand1bin"),
        (lambda: sf.DE(mutation=0.5), "would ignore mutation"),
        (lambda: sf.DE("rand2bin", population=5), "population"),
        (lambda: sf.GA(population=4, elites=4), "elites"),
        (lambda: sf.DE().minimize(bowl), "bounds"),
        (lambda: sf.DE().minimize(bowl, [(0, 1), (2, 1)]), r"bounds\[1\]"),
        (lambda: sf.DE().minimize(bowl, [(0, math.nan)]), r"bounds\[0\]"),
        (lambda: sf.DE().minimize(bowl, BOX, maxiter=3), "max_evals"),
        (lambda: sf.DE().minimize(bowl, BOX, x0=[0, 0, 6]), "variable 2"),
        (lambda: sf.DE().minimize(bowl, BOX, precision=0.1), "precision"),
        (lambda: sf.DE().minimize(bowl, BOX, threads=2), "workers"),
        (lambda: sf.DE().minimize(bowl, BOX, integrality=[0, 2]), "integrality"),
        (lambda: sf.DE().minimize(bowl, [(0.2, 0.8)], integrality=True), "no integer"),
        (lambda: sf.DE().minimize(bowl, bits=4), "GA"),
        (lambda: sf.GA().minimize(bowl, BOX, precision=3), "decimal"),
        (lambda: sf.GA().minimize(bowl, BOX, precision=1e-20), "coarser"),
        (lambda: sf.GA().minimize(bowl, BOX, tol=0.1), "tol"),
        (lambda: sf.GA().minimize(bowl, bits=10**12), "bits"),
        (lambda: sf.DE(population=10**6).start([(0, 1)] * 1000), "too large"),
        (lambda: sf.DE().minimize(lambda x: None, BOX), "return statement"),
        (lambda: sf.DE().minimize(lambda x: "1", BOX), "text"),
        (lambda: sf.DE().minimize(lambda x: x[0] * 1j, BOX), "complex"),
        (lambda: sf.DE().minimize(lambda x: x, BOX), "one number"),
        (lambda: sf.DE().minimize(np.sum, BOX, vectorized=True), "each of the"),
        (lambda: sf.DE().minimize(bowl, BOX, constraints=lambda x: x[0] > 0), "<= 0"),
        (lambda: sf.DE().minimize(bowl, BOX, constraints={"type": "ineq"}), "constraint"),
    ],
)
def test_mistakes_get_errors_that_name_them(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


@every_search
def test_settings_are_values(search):
    copy = pickle.loads(pickle.dumps(search))
    assert copy == search == eval(repr(search), {"DE": sf.DE, "GA": sf.GA}) and hash(copy) == hash(
        search
    )
    assert (
        copy.minimize(bowl, BOX, max_evals=50, rng=0).fun
        == search.minimize(bowl, BOX, max_evals=50, rng=0).fun
    )
    with pytest.raises(AttributeError):
        search.population = 9


def test_the_plot_and_the_bar_show_the_run(capsys):
    result = sf.DE().minimize(bowl, BOX, progress=True, rng=0)
    assert "searching" in capsys.readouterr().err
    ax = result.plot()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result.history)
    assert ax.get_yscale() == "log"
    sys.modules["matplotlib.pyplot"].close(ax.figure)


numbers = st.floats() | st.sampled_from([0, 1, -1, 1e300, -1e300, 1e-300])
odd = (
    st.none() | numbers | st.integers(-2, 40) | st.text(max_size=2) | st.lists(numbers, max_size=3)
)
OPTIONS = [*sorted(Options.__optional_keys__ - {"progress"}), "vectorized", "rng"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(SEARCHES),
    st.lists(st.tuples(numbers, numbers).map(sorted), min_size=1, max_size=3) | odd,
    st.dictionaries(st.sampled_from(OPTIONS), odd, max_size=2),
    st.lists(numbers, min_size=1, max_size=9),
)
def test_any_call_gives_its_best_point_or_a_clear_error(search, bounds, options, values):
    f = Recorder(lambda x: values[len(f.seen) % len(values)])
    try:
        result = search.minimize(f, bounds, max_evals=150, **options)
    except (ValueError, TypeError):
        return
    given = [values[count % len(values)] for count in range(1, len(f.seen) + 1)]
    assert result.fun == min(filter(math.isfinite, given))
    if bounds is not None:
        low, high = np.transpose(bounds)
        assert ((np.array(f.seen) >= low) & (np.array(f.seen) <= high)).all()
