"""Regenerates the four tables and the response figures of Majhi, Thethi and Satpathy (2012).

The paper gives no search range and no test signal: these are [-2, 2] and 100 fresh clean samples.
"""

from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import steadfit as sf

RUNS = 10
PAPER = sf.DE(strategy="rand1bin", population=30, generations=100, mutation=0.9, recombination=0.9)
PUBLISHED = {"search": PAPER, "bounds": (-2, 2), "refine": False}
SCHEMES = {
    "squared error": {**PUBLISHED, "cost": "squared"},
    "Wilcoxon norm": PUBLISHED,
    "default": {},
}
TAPS = {"Example 1": [0.26, 0.93, 0.26], "Example 2": [0.304, 0.903, 0.304]}
BENDS = {"tanh": np.tanh, "cubic": lambda x: x + 0.2 * x**2 - 0.1 * x**3}


def experiment(example, bend, share, reach, run):
    """The plant's response to fresh input, and that of each scheme's model."""
    rng = np.random.default_rng(run)
    u, fresh = rng.uniform(-0.5, 0.5, (2, 100))
    y, truth = (BENDS[bend](np.convolve(x, TAPS[example])[:100]) for x in (u, fresh))
    y[rng.choice(100, share, replace=False)] += rng.uniform(-reach, reach, share)
    fits = (sf.identify(u, y, sf.FIR(3), rng=run, **settings) for settings in SCHEMES.values())
    return truth, np.array([fit.simulate(fresh) for fit in fits])


for example, bend in product(TAPS, BENDS):
    print(f"\n### {example}, {bend}\n\n| Range | Outliers | {' | '.join(SCHEMES)} |")
    print("|---" * (2 + len(SCHEMES)) + "|")
    for reach, share in product((5, 10, 20), range(10, 60, 10)):
        runs = (experiment(example, bend, share, reach, run) for run in range(RUNS))
        errors = np.mean([np.sum((models - truth) ** 2, axis=1) for truth, models in runs], axis=0)
        print(f"| ±{reach} | {share}% | " + " | ".join(f"{error:.3g}" for error in errors) + " |")

figure, grid = plt.subplots(2, 2, figsize=(11, 5.5), sharex=True, layout="constrained")
for row, plant in zip(grid, (("Example 1", "tanh"), ("Example 2", "cubic")), strict=True):
    truth, models = experiment(*plant, share=50, reach=20, run=0)
    for axes, name, response in zip(row, SCHEMES, models, strict=False):
        axes.plot(truth[:50], "o-", color="0.4", mfc="none", label="plant")
        axes.plot(response[:50], label="model")
        axes.set(title=f"{', '.join(plant)}: {name}")
grid[0, 0].legend()
figure.supxlabel("sample of fresh input, after training with 50% outliers in ±20")
Path("out").mkdir(exist_ok=True)
figure.savefig("out/majhi_2012.png", dpi=90)
