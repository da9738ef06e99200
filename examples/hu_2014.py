"""The experiments of Hu (2014), beside the weighting of Ishibuchi and Tanaka.

Our copy of the paper has lost its formulas, so the two test functions are our own choice. The
NIST sets are drawn too if STEADFIT_DATA names a folder with regression/chwirut2.csv and
regression/roszman1.csv.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import steadfit as sf

rng = np.random.default_rng(0)
x = np.linspace(0, 1, 51)
#: The centre, the half width and the number of outliers of each.
FUNCTIONS = {
    "wave": (0.2 * np.sin(2 * np.pi * x) + 0.2 * x**2 + 0.3, 0.1 * x**2 + 0.05, 5),
    "bump": (0.2 + 0.5 * np.exp(-12 * (x - 0.45) ** 2), 0.08 - 0.04 * x, 3),
}
Path("out").mkdir(exist_ok=True)


def draw(ax, title, x, y, **settings):
    band = sf.EnvelopeRegressor(random_state=0, **settings).fit(x[:, None], y)
    band.plot(x[:, None], y, ax=ax).set_title(title)
    width = np.diff(band.predict_interval(x[:, None])).mean()
    print(f"{title}: mean width {width:.3g}, rows outside {np.flatnonzero(band.outliers_)}")


figure, axes = plt.subplots(2, 3, figsize=(14, 8), sharey="row", layout="constrained")
for (name, (centre, half, count)), (left, middle, right) in zip(
    FUNCTIONS.items(), axes, strict=True
):
    clean = centre + half * rng.uniform(-1, 1, len(x))
    bad = np.sort(rng.choice(len(x), count, replace=False))
    dirty = clean.copy()
    dirty[bad] += (-1) ** np.arange(count) * rng.uniform(0.5, 0.9, count)
    print(f"{name}: true mean width {2 * half.mean():.3g}, outliers {bad}")
    draw(left, f"{name}, clean", x, clean)
    draw(middle, f"{name}, {count} outliers: Hu", x, dirty)
    draw(right, f"{name}, {count} outliers: Ishibuchi and Tanaka", x, dirty, epsilon=1)
figure.savefig("out/hu_2014.png")

if folder := os.environ.get("STEADFIT_DATA"):
    figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    for name, ax in zip(("chwirut2", "roszman1"), axes, strict=True):
        table = np.loadtxt(Path(folder, "regression", f"{name}.csv"), delimiter=",", skiprows=1)
        draw(ax, f"NIST StRD {name}", *table.T)
    figure.savefig("out/hu_2014_nist.png")
