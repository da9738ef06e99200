"""Model files that earlier releases wrote open whole, and give the answers that they gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf

SAVED = Path(__file__).parent / "saved"
ANSWERS = json.loads((SAVED / "answers.json").read_text(encoding="utf-8"))
ROWS = np.sin(np.arange(24.0)).reshape(12, 2)


@pytest.mark.parametrize("name", ANSWERS)
def test_an_old_file_gives_its_old_answers(name, tmp_path):
    model = sf.load(SAVED / name)
    if isinstance(model, sf.Fit):
        answer, outliers = model.simulate(ROWS), model.outliers
    else:
        answer, outliers = getattr(model, "predict_interval", model.predict)(ROWS), model.outliers_
    assert_allclose(answer, ANSWERS[name]["answer"], rtol=1e-9)
    assert np.flatnonzero(outliers).tolist() == ANSWERS[name]["outliers"]
    model.save(tmp_path / name)
    assert json.loads((tmp_path / name).read_bytes()) == json.loads((SAVED / name).read_bytes())
