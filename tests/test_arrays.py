"""Data as users hold it gives the result of a clean float64 array, or a message."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import steadfit as sf

U = np.random.default_rng(0).integers(-9, 9, (60, 2)).astype(float)
Y = U @ [2.0, -1.0] + np.random.default_rng(1).integers(-2, 3, 60)


def memory_mapped(array, folder):
    path = folder / f"{array.ndim}.npy"
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def unaligned(array, _):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "list": lambda a, _: a.tolist(),
    "int8": lambda a, _: a.astype(np.int8),
    "float32": lambda a, _: a.astype(np.float32),
    "longdouble": lambda a, _: a.astype(np.longdouble),
    "object": lambda a, _: a.astype(object),
    "fortran": lambda a, _: np.asfortranarray(a),
    "strided": lambda a, _: np.repeat(a, 2, axis=0)[::2],
    "reversed": lambda a, _: a[::-1].copy()[::-1],
    "big-endian": lambda a, _: a.astype(">f8"),
    "column": lambda a, _: a.reshape(len(a), -1),
    "frame": lambda a, _: pd.DataFrame(a),
    "nullable": lambda a, _: pd.DataFrame(a).astype("Int64"),
    "masked": lambda a, _: np.ma.array(a),
    "memmap": memory_mapped,
    "unaligned": unaligned,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_clean_result(form, tmp_path):
    u, y = form(U, tmp_path), form(Y, tmp_path)
    clean, fit = (sf.identify(*data, sf.FIR(2), rng=0) for data in ((U, Y), (u, y)))
    assert_array_equal(fit.params, clean.params)
    assert_array_equal(fit.simulate(u, y0=y), clean.simulate(U, y0=Y))
    assert_array_equal(sf.FIR(2).evaluate([1, 2], y), sf.FIR(2).evaluate([1, 2], Y))
    assert_array_equal(sf.wilcoxon_norm(u, axis=0), sf.wilcoxon_norm(U, axis=0))


def test_masked_and_missing_entries_count_as_nan():
    gaps = np.arange(60) % 7 == 3
    expected = sf.identify(U, np.where(gaps, np.nan, Y), sf.FIR(1), rng=0)
    masked = np.ma.array(np.where(gaps, 3.0, Y), mask=gaps)
    for y in (masked, pd.Series(Y, dtype="Float64").mask(gaps), np.where(gaps, None, Y).tolist()):
        assert_array_equal(sf.identify(U, y, sf.FIR(1), rng=0).residuals, expected.residuals)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y + 0j, "y must hold real numbers, not complex"),
        (Y.astype(str), "y must hold real numbers, not text"),
        (pd.Series(Y).astype(str), "y must hold real numbers, not text"),
        (pd.date_range("2020", periods=60), "y must hold real numbers, not dates"),
        ([], "y is empty"),
        (Y[:-1], "u has 60 and y has 59"),
        ([[1], [1, 2]], "y has rows of unequal length"),
    ],
)
def test_unusable_data_is_named(y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sf.identify(U, y, sf.FIR(1))
