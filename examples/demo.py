"""Identifies a plant through 50% outliers, by squared error and by the Wilcoxon norm."""

import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import steadfit as sf

rng = np.random.default_rng(1)
u, fresh = rng.uniform(-0.5, 0.5, (2, 100))
y, truth = (np.tanh(np.convolve(x, [0.26, 0.93, 0.26])[:100]) for x in (u, fresh))
hit = rng.choice(100, 50, replace=False)
y[hit] += rng.uniform(-20, 20, 50)

paper = sf.DE(strategy="rand1bin", population=30, generations=100, mutation=0.9, recombination=0.9)
published = {"model": sf.FIR(3), "search": paper, "bounds": (-2, 2), "refine": False}
methods = {
    "squared error": {**published, "cost": "squared"},
    "Wilcoxon norm": published,
    "default, with a learned cubic": {"model": sf.FIR(3) >> sf.Polynomial(3)},
}

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 3.2), width_ratios=(2, 3), layout="constrained"
)
left.plot(y, ".", color="0.4")
left.plot(hit, y[hit], "x", color="C3")
left.set(title="Training output: half of it is outliers", xlabel="sample")
right.plot(truth[:40], "o", color="0.2", mfc="none", label="plant")
print(f"{'Method':32}{'SSE on fresh input':>20}{'Time':>10}")
for (name, settings), style in zip(methods.items(), ("C3:", "C1-", "C0--"), strict=True):
    start = time.perf_counter()
    fit = sf.identify(u, y, rng=0, **settings)
    elapsed = time.perf_counter() - start
    response = fit.simulate(fresh)
    print(f"{name:32}{np.sum((response - truth) ** 2):20.2g}{elapsed * 1e3:7.1f} ms")
    right.plot(response[:40], style, label=name)
right.set(title="Response to fresh input", xlabel="sample")
right.legend(fontsize="small", ncols=2)

Path("out").mkdir(exist_ok=True)
figure.savefig("out/demo.png", dpi=90)
print("Saved out/demo.png")
