"""A turbine's power curve, from a log with stoppages in it.

It uses ENGIE's record of La Haute Borne if STEADFIT_DATA names a folder with
regression/wind_haute_borne.csv, and a simulated log otherwise.
"""

import os
from pathlib import Path

import numpy as np

import steadfit as sf

rng = np.random.default_rng(0)
if folder := os.environ.get("STEADFIT_DATA"):
    path = Path(folder, "regression", "wind_haute_borne.csv")
    wind, power = np.loadtxt(path, delimiter=",", skiprows=1).T
    source = "La Haute Borne (ENGIE)"
else:
    wind = 8 * rng.weibull(2.2, 20_000)
    gusty = wind * rng.normal(1, 0.04, len(wind))
    power = 2050 / (1 + np.exp(-0.7 * (gusty - 9))) + rng.normal(0, 8, len(wind))
    power[rng.random(len(wind)) < 0.05] = 0
    source = "Simulated turbine"

X = wind[:, None]
held_out = rng.random(len(wind)) < 0.3
band = sf.IntervalRegressor(coverage=0.95, random_state=0).fit(X[~held_out], power[~held_out])

regular = held_out & ~band.is_outlier(X, power)
lower, upper = band.predict_interval(X[regular]).T
covered = np.mean((lower <= power[regular]) & (power[regular] <= upper))
print(f"{source}: {band.outliers_.sum()} outliers in {len(band.outliers_):,} training rows")
print(f"The 95% band holds {covered:.1%} of the regular held-out rows")

ax = band.plot(X, power)
ax.set(title=source, xlabel="wind speed (m/s)", ylabel="power (kW)")
Path("out").mkdir(exist_ok=True)
ax.figure.savefig("out/power_curve.png", dpi=120)
