"""Model files that earlier releases wrote open whole, and give the answers that they gave."""

import base64
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf

SAVED = Path(__file__).parent / "saved"
ANSWERS = json.loads((SAVED / "answers.json").read_text(encoding="utf-8"))
ROWS = np.sin(np.arange(24.0)).reshape(12, 2)
SHOPS = pd.DataFrame({"size": ROWS[:, 0], "shop": list("abc") * 4})
STRANGERS = SHOPS.assign(size=SHOPS["size"].where(SHOPS.index != 5), shop=list("abcd") * 3)


def read(path):
    return json.loads(path.read_bytes())


def test_every_file_has_its_answers():
    assert {path.name for path in SAVED.glob("v*.json")} == set(ANSWERS)


@pytest.mark.parametrize("name", ANSWERS)
def test_an_old_file_gives_its_old_answers(name, tmp_path):
    sf.load(SAVED / name).save(tmp_path / name)
    for model in sf.load(SAVED / name), sf.load(tmp_path / name):
        if isinstance(model, sf.Fit):
            answer, outliers = model.simulate(ROWS), model.outliers
        else:
            rows = SHOPS if "categories" in name else STRANGERS if "frame" in name else ROWS
            answer = getattr(model, "predict_interval", model.predict)(rows)
            outliers = model.outliers_
        assert_allclose(answer, ANSWERS[name]["answer"], rtol=1e-9)
        assert np.flatnonzero(outliers).tolist() == ANSWERS[name]["outliers"]


def leaves(node, key=None):
    """Each value of a document with the key that it is under, but for the tolerance's new unit."""
    if isinstance(node, dict | list):
        for name, child in node.items() if isinstance(node, dict) else ((key, x) for x in node):
            yield from leaves(child, name)
    elif key != "tolerance":
        yield key, node


def mask(length, places):
    """The form that the manual gives: the first flag is the highest bit of the first byte."""
    size = -(-length // 8)
    number = sum(1 << (8 * size - 1 - place) for place in places)
    return {"length": length, "bits": base64.b64encode(number.to_bytes(size, "big")).decode()}


@pytest.mark.parametrize("name", ANSWERS)
def test_saving_an_old_file_again_loses_nothing(name, tmp_path):
    expected, places = read(SAVED / name), ANSWERS[name]["outliers"]
    if expected["version"] == 1:
        expected["version"], content = 2, expected["content"]
        if expected["kind"] == "Fit":
            content |= {"covariance": None, "outliers": mask(len(content["residuals"]), places)}
        else:
            fitted = content["fitted"]
            fitted["outliers"] = mask(fitted.pop("rows", 0) + fitted.pop("n_rows", 0), places)
            assert not fitted.pop("aliased", [])
        if expected["kind"] == "IntervalRegressor":
            fitted["band"]["coverage"]["ladder"] = []
        if expected["kind"] == "RankRegressor":
            freedom = fitted["outliers"]["length"] - len(places) - len(fitted["params"])
            fitted |= {"categories": [], "noise": None, "notes": [], "weights": None}
            fitted["freedom"] = freedom
    if expected["version"] == 2 and expected["kind"] == "Fit":
        expected["content"] |= dict.fromkeys(["disturbance", "time_step", "places"])
        expected["content"] |= {"is_steady": False, "faults": {}, "notes": []}
    sf.load(SAVED / name).save(tmp_path / name)
    saved = read(tmp_path / name)
    if expected["version"] == 2 and "band" in expected["content"].get("fitted", ""):
        # Version 3 has moved a band's values, and added to them.
        assert Counter(leaves(expected["content"])) - Counter(leaves(saved["content"])) == {}
    else:
        assert saved == expected | {"version": 3}


def test_a_fit_of_version_1_knows_only_its_variances():
    fit = sf.load(SAVED / "v1-fit-chain.json")
    diagonal = np.eye(len(fit.params), dtype=bool)
    assert_allclose(fit.covariance[diagonal], fit.stderr**2)
    assert np.isnan(fit.covariance[~diagonal]).all()


def test_a_band_of_version_1_has_only_its_own_coverage():
    band = sf.load(SAVED / "v1-interval.json")
    assert_allclose(band.predict_interval(ROWS, band.coverage), band.predict_interval(ROWS))
    with pytest.raises(ValueError, match="format 1"):
        band.predict_interval(ROWS, 0.5)


def rank_file(folder, **changes):
    document = read(SAVED / "v1-rank.json")
    document["content"]["fitted"] |= changes
    (folder / "rank.json").write_text(json.dumps(document))
    return folder / "rank.json"


def test_an_aliased_column_of_version_1_has_no_standard_error(tmp_path):
    fit = sf.load(rank_file(tmp_path, aliased=[1]))
    assert np.isnan(fit.stderr_).tolist() == [False, True] and fit.df_resid_ == 80 - 9 - 2


@pytest.mark.parametrize(
    "change", [{"aliased": [2]}, {"aliased": [-1]}, {"outliers": [80]}, {"rows": 10**12}], ids=str
)
def test_damage_to_version_1_is_refused(change, tmp_path):
    with pytest.raises(ValueError, match="is damaged"):
        sf.load(rank_file(tmp_path, **change))


def test_the_row_count_of_version_1_takes_no_memory(tmp_path):
    psutil = pytest.importorskip("psutil")
    sf.load(SAVED / "v1-rank.json")
    before = psutil.Process().memory_info().rss
    fit = sf.load(rank_file(tmp_path, rows=10**9))
    assert len(fit.outliers_) == 10**9 and psutil.Process().memory_info().rss - before < 10**8
