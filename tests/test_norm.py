import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import steadfit as sf
from steadfit._core import kernels

SHAPES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "ties": lambda rng, shape: rng.integers(-2, 3, shape).astype(float),
    "mostly zero": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.02),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape)),
    "reversed": lambda rng, shape: -np.sort(rng.normal(size=shape)),
    "constant": lambda rng, shape: np.full(shape, 0.1),
}


def by_definition(errors):
    ordered = np.sort(errors, axis=-1)
    count = ordered.shape[-1]
    scores = np.sqrt(12) * (np.arange(1, count + 1) / (count + 1) - 0.5)
    return (ordered - ordered[..., [count // 2]]) @ scores


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("shape", [(1,), (2,), (7,), (19, 10), (19, 513), (3, 5000), (300_001,)])
def test_matches_the_definition(kind, shape):
    errors = SHAPES[kind](np.random.default_rng(0), shape)
    before = errors.copy()
    np.testing.assert_allclose(sf.wilcoxon_norm(errors), by_definition(errors), rtol=1e-12)
    np.testing.assert_array_equal(errors, before)


@pytest.mark.parametrize("count", [5, 100, 3000])
def test_a_large_offset_costs_no_digits(count):
    errors = 1e15 + np.random.default_rng(1).normal(0, 100, count)
    exact = sum((2 * i + 1 - count) * Fraction(e) for i, e in enumerate(np.sort(errors)))
    assert sf.wilcoxon_norm(errors) == pytest.approx(exact * 3**0.5 / (count + 1), rel=1e-14)


@pytest.mark.parametrize("shape", [(2001, 3), (501, 100), (41, 2000), (2, 270_000)])
def test_a_row_has_the_same_bits_alone_and_on_any_threads(shape):
    errors = np.random.default_rng(2).standard_cauchy(shape)
    alone = [sf.wilcoxon_norm(row, threads=1) for row in errors]
    for threads in (1, 2, 5):
        assert sf.wilcoxon_norm(errors, threads=threads).tolist() == alone


def test_narrower_instruction_sets_agree():
    script = (
        "import numpy as np, steadfit as sf; from steadfit._core import kernels\n"
        "print(kernels.instruction_set()); rng = np.random.default_rng(3)\n"
        "for n in (9, 100, 700, 2000, 9000): print(*sf.wilcoxon_norm(rng.normal(size=(9, n))))"
    )

    def run(cap):
        environment = os.environ | {"STEADFIT_SIMD": cap}
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        name, *norms = output.split()
        return name, np.array(norms, dtype=float)

    (_, best), (avx2, capped), (baseline, plain) = map(run, ("", "avx2", "baseline"))
    assert avx2 != "avx512"
    assert baseline in ("baseline", "neon")
    assert kernels.instruction_set() in ("avx512", "avx2", "neon", "baseline")
    np.testing.assert_array_equal(capped, best)
    np.testing.assert_allclose(plain, best, rtol=1e-14)


@pytest.mark.parametrize("count", [1, 11, 600, 4000, 270_000])
def test_nan_and_infinity_stay_in_their_row(count):
    errors = np.random.default_rng(4).normal(size=(9 if count < 10_000 else 4, count))
    errors[0, -1], errors[1, 0], errors[2, 0] = np.nan, -np.inf, np.inf
    errors[2, count // 2] = np.nan
    expected = np.r_[np.nan, np.inf, np.nan, by_definition(errors[3:])]
    np.testing.assert_allclose(sf.wilcoxon_norm(errors), expected, rtol=1e-12)


def test_data_as_users_hold_it():
    clean = np.random.default_rng(5).integers(0, 100, (12, 30)).astype(float)
    forms = [clean.tolist(), clean.astype("u1"), clean.astype(">f4"), np.asfortranarray(clean)]
    forms += [np.repeat(clean, 2, axis=1)[:, ::2], pd.DataFrame(clean)]
    for form in forms:
        np.testing.assert_array_equal(sf.wilcoxon_norm(form), sf.wilcoxon_norm(clean))
    assert sf.wilcoxon_norm(clean, axis=None) == sf.wilcoxon_norm(clean.ravel())
    assert np.isnan(sf.wilcoxon_norm(np.ma.masked_equal([1, 2, 3], 2)))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"errors": []}, ValueError, "errors is empty"),
        ({"errors": 3.0}, ValueError, "lone number"),
        ({"errors": ["a"]}, TypeError, "errors must hold real"),
        ({"errors": [1j]}, TypeError, "errors must hold real"),
        ({"errors": [1, 2], "axis": 1}, ValueError, "axis"),
        ({"errors": [1, 2], "axis": -1.0}, TypeError, "axis"),
        ({"errors": [1, 2], "threads": 0}, ValueError, "threads"),
    ],
)
def test_bad_input_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        sf.wilcoxon_norm(**arguments)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    arrays.arrays(
        float,
        arrays.array_shapes(max_dims=3, max_side=12),
        elements=st.floats(-1e300, 1e300) | st.sampled_from([np.nan, np.inf, -np.inf, 1e-300]),
    ),
    st.integers(-3, 2),
)
def test_any_array_along_any_axis(errors, axis):
    if not -errors.ndim <= axis < errors.ndim:
        with pytest.raises(ValueError, match="axis"):
            sf.wilcoxon_norm(errors, axis)
        return
    rows = np.moveaxis(errors, axis, -1)
    expected = by_definition(np.where(np.isfinite(rows), rows, 0))
    expected = np.where(np.isinf(rows).any(axis=-1), np.inf, expected)
    expected = np.where(np.isnan(rows).any(axis=-1), np.nan, expected)
    found = sf.wilcoxon_norm(errors, axis)
    assert np.shape(found) == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-320)
