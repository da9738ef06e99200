"""What the races share: timing in turns, the table they print, and the public data."""

import os
import time
from pathlib import Path

#: Wall time by default. STEADFIT_CLOCK=cpu steadies one-thread races on a busy machine.
clock = time.process_time if os.environ.get("STEADFIT_CLOCK") == "cpu" else time.perf_counter


def best_times(contenders, seconds=0.5):
    """The best time of each named call. They take turns, so that drift hits all alike.

    A call that takes over two seconds runs only once.
    """
    best = dict.fromkeys(contenders, float("inf"))
    repeats = dict.fromkeys(contenders, 1)
    deadline = time.perf_counter() + seconds
    rounds = 0
    while rounds < 3 or time.perf_counter() < deadline:
        for name, call in contenders.items():
            if rounds and best[name] > 2:
                continue
            start = clock()
            for _ in range(repeats[name]):
                call()
            best[name] = min(best[name], (clock() - start) / repeats[name])
            repeats[name] = max(1, int(1e-3 / max(best[name], 1e-7)))
        rounds += 1
    return best


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles):
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def data_dir():
    """The folder of public data sets, or None after saying why that part is skipped."""
    folder = os.environ.get("STEADFIT_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    print("\nSkipped: set STEADFIT_DATA to the folder of public data sets.")
    return None
