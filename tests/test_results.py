"""What every result shares: its estimates, its summary and its picture."""

import io
import pickle
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import steadfit as sf

X = np.random.default_rng(0).uniform(50, 54, 30)
Y = 2 * X + 1 + np.random.default_rng(1).normal(0, 0.3, 30)


def line(x, slope, constant):
    return slope * x + constant


def plant(**settings):
    return sf.identify(X, Y, sf.FIR(1), cost="squared", rng=0, **settings)


def curve(**settings):
    return sf.fit_curve(line, X, Y, cost="squared", rng=0, **settings)


def rank():
    return sf.RankRegressor().fit(X[:, None], Y)


def row(result, name):
    return re.split(r"  +", re.search(rf"^{name} .*", result.summary(), re.M)[0])[1:]


@pytest.mark.parametrize(("make", "name"), [(plant, "b0"), (curve, "slope")])
def test_a_line_by_least_squares_has_the_textbook_errors(make, name):
    result, reference = make(), stats.linregress(X, Y)

    def interval(level):
        return stats.t.interval(level, 28, reference.slope, reference.stderr)

    assert_allclose(result.conf_int(0.8)[0], interval(0.8), rtol=1e-6)
    assert result.conf_int().shape == (len(result.params), 2)
    assert_allclose(result.covariance[0, 0], reference.stderr**2, rtol=1e-4)
    shown = [float(cell) for cell in row(result, name)]
    assert_allclose(shown[:4], [reference.slope, reference.stderr, *interval(0.95)], rtol=1e-4)
    assert_allclose(shown[4], reference.pvalue, rtol=0.01)


def test_the_covariance_of_a_fit_is_that_of_its_parameters():
    fit = sf.identify(X, Y, sf.OE(2, 1), rng=0)
    assert fit.covariance.shape == (3, 3)
    assert_allclose(fit.covariance.diagonal(), fit.stderr**2)
    alone = plant(refine=False)
    assert np.isnan(alone.covariance).all() and np.isnan(alone.conf_int()).all()


@pytest.mark.parametrize("make", [plant, curve, rank])
@pytest.mark.parametrize("level", [0, 1, 95])
def test_a_level_is_a_share(make, level):
    with pytest.raises(ValueError, match="level"):
        make().conf_int(level)


def test_the_table_says_why_a_term_has_no_error():
    assert row(curve(bounds=[(0, 9), (1, 1)]), "constant") == ["1", "fixed"]
    assert row(plant(refine=False), "b0")[1:] == ["not estimated"]
    with pytest.warns(sf.FitWarning):
        product = sf.fit_curve(lambda x, a, b: a * b * x, X, Y, [1, 2], rng=0)
    assert row(product, "a")[1:] == ["undetermined"]
    exact = sf.RankRegressor().fit(np.arange(9.0)[:, None], np.zeros(9))
    assert row(exact, "x0")[:2] == ["0", "0"]


def test_our_own_text_is_ascii():
    chosen = sf.identify(X, Y, rng=0)
    assert chosen.input_offset > 50 and "d_u[k] = u[k] - 5" in chosen.summary()
    for result in chosen, curve(), rank():
        assert result.summary().isascii() and repr(result).isascii()


def test_a_name_in_a_table_is_only_text():
    names = ["größe {0} %s"]
    fit = sf.RankRegressor().fit(pd.DataFrame(X, columns=names), Y)
    assert f"\n{names[0]}  " in fit.summary()


PLOTS = {
    "fit": lambda: plant().plot(),
    "curve": lambda: curve().plot(),
    "rank": lambda: rank().plot(X[:, None], Y),
}


@pytest.mark.parametrize("draw", PLOTS.values(), ids=PLOTS)
def test_a_figure_is_left_for_pyplot_to_show_unless_a_notebook_has_shown_it(draw, monkeypatch):
    figure = draw()
    figure._repr_mimebundle_(include=None, exclude=None)
    assert plt.get_fignums() == [figure.number]
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_(include=None, exclude=None)
    assert plt.get_fignums() == []
    assert_array_equal(pickle.loads(pickle.dumps(figure)).bbox.size, figure.bbox.size)


NOTEBOOK = """
import numpy as np, steadfit as sf
from IPython.core.interactiveshell import InteractiveShell

InteractiveShell.enable_gui = lambda *_: None
shell = InteractiveShell.instance(user_ns={"sf": sf, "x": np.sin(np.arange(50.0) ** 2)})
shown = []
shell.displayhook.write_output_prompt = lambda: None
shell.displayhook.write_format_data = shell.display_pub.publish = lambda data, *_, **__: (
    shown.append("image/png" in data)
)
shell.run_cell("%matplotlib inline")
for call in (
    "sf.identify(x, x, sf.FIR(1)).plot()",
    "sf.fit_curve(lambda x, a: a * x, x, x).plot()",
    "sf.RankRegressor().fit(x[:, None], x).plot(x[:, None], x)",
):
    for cell in call, f"figure = {call}", "figure":
        shown.clear()
        shell.run_cell(cell)
        print(sum(shown))
"""


def test_a_notebook_shows_each_plot_once(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    assert subprocess.check_output([sys.executable, "-c", NOTEBOOK]).split() == [b"1"] * 9


class WritesOnly:
    def write(self, text): ...

    def flush(self): ...


def closed():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize(
    ("stream", "progress"),
    [(WritesOnly(), None), (WritesOnly(), True), (None, None), (closed(), None)],
    ids=["writes only", "with a bar", "none", "closed"],
)
def test_stderr_need_not_be_a_file(stream, progress, monkeypatch):
    expected = plant().params
    monkeypatch.setattr(sys, "stderr", stream)
    assert plant(progress=progress).params == expected


def test_a_warning_reaches_code_that_has_no_module():
    code = "sf.fit_curve(lambda x, a, b: a * b * x, X, Y, [1, 2], rng=0)"
    with pytest.warns(sf.FitWarning, match="does not determine"):
        exec(code, {"sf": sf, "X": X, "Y": Y})
