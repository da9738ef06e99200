"""Measured plants. The data's sources are credited in docs/methods/identification.md."""

import pytest
from plants import MODELS, Record

import steadfit as sf

LIMITS = {"silverbox": 0.30, "tanks": 0.63, "drives": 0.22, "dryer": 0.15}


@pytest.fixture(params=LIMITS)
def record(request, data_dir):
    return Record.read(data_dir, request.param)


@pytest.mark.parametrize("one_sided", [False, True])
def test_a_named_model_through_30_percent_outliers(record, one_sided):
    for seed in range(5):
        fit = sf.identify(record.u, record.spoilt(seed, one_sided), MODELS[record.name], rng=seed)
        assert record.error(fit.simulate) <= LIMITS[record.name]


def test_a_chosen_model_through_30_percent_outliers(record):
    fit = sf.identify(record.u, record.spoilt(0), rng=0)
    assert record.error(fit.simulate) <= 1.25 * LIMITS[record.name]


def test_a_hard_stretch_of_a_clean_record_is_kept(record):
    default, squared = (
        sf.identify(record.u, record.y, MODELS[record.name], cost, rng=0)
        for cost in ("wilcoxon", "squared")
    )
    assert record.error(default.simulate) <= 1.1 * record.error(squared.simulate)
    assert default.outliers.mean() < 0.01
