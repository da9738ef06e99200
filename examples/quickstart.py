"""One call of each kind, with nothing but steadfit's own dependencies."""

import numpy as np

import steadfit as sf

rng = np.random.default_rng(0)
x = rng.uniform(-1, 1, 500)
dirt = rng.normal(0, 0.01, 500) + (rng.random(500) < 0.3) * rng.uniform(-10, 10, 500)

plant = sf.OE(nb=1, nf=1, delay=1)
fit = sf.identify(x, plant.evaluate([1.0, -0.8], x) + dirt, plant, rng=0)
print("identify:", fit.params)
assert np.allclose(fit.params, [1.0, -0.8], atol=0.01)

band = sf.IntervalRegressor(coverage=0.9, random_state=0).fit(x[:, None], np.sin(3 * x) + dirt)
((lower, upper),) = band.predict_interval([[0.5]])
print("IntervalRegressor:", lower, upper)
assert lower < np.sin(1.5) < upper < lower + 0.1

line = sf.RankRegressor().fit(x[:, None], 2 * x + 1 + dirt)
print("RankRegressor:", line.coef_, line.intercept_)
assert np.allclose([*line.coef_, line.intercept_], [2, 1], atol=0.01)

curve = sf.fit_curve(
    lambda x, a, b: a * np.exp(b * x), x, 2 * np.exp(-x) + dirt, bounds=(-5, 5), rng=0
)
print("fit_curve:", curve.params)
assert np.allclose(curve.params, [2, -1], atol=0.01)

best = sf.DE().minimize(lambda p: np.sum((p - 0.25) ** 2), [(-1, 1)] * 3, rng=0)
print("DE:", best.x)
assert np.allclose(best.x, 0.25, atol=1e-3)
