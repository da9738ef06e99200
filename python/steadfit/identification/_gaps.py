"""What a log holds that is not the plant: gaps, shutdowns, a frozen sensor, wild inputs."""

from collections.abc import Iterator

import numpy as np

from .._arrays import Flags, Floats

#: The fewest samples of a shutdown, and of a frozen reading.
_SHUTDOWN, _FROZEN = 10, 20
#: The most samples of a gap in the input that is bridged, unless it ends at the level it began at.
_BRIDGED = 10
#: An input is wild from this many times its usual range on.
_WILD = 30


def runs(marks: Flags) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False))
    return (slice(*pair) for pair in edges.reshape(-1, 2).tolist())


def _long(marks: Flags, least: int) -> list[slice]:
    return (
        [run for run in runs(marks) if run.stop - run.start >= least]
        if marks.sum() >= least
        else []
    )


def blank_faults(inputs: Floats, output: Floats) -> dict[str, int]:
    """Writes NaN over each fault, and counts the samples of each kind."""
    found = {"in a shutdown": 0, "of a frozen sensor": 0, "with a wild input": 0}
    is_repeat = (output[1:] == output[:-1]) & np.isfinite(output[1:])
    if is_repeat.sum() >= _SHUTDOWN - 1:
        is_off = (output == 0) & (inputs == 0).any(axis=0)
        running = output[~is_off & np.isfinite(output)]
        # A plant that runs near zero may well rest there.
        if (
            len(running)
            and np.median(np.abs(running)) > 3 * np.ptp(np.quantile(running, [0.25, 0.75])) > 0
        ):
            for run in _long(is_off, _SHUTDOWN):
                before = np.abs(output[max(run.start - 3, 0) : run.start])
                if len(before) and np.median(before) > 0.3 * np.median(np.abs(running)):
                    inputs[:, run], output[run] = np.nan, np.nan
                    found["in a shutdown"] += run.stop - run.start
        stuck = _long(is_repeat, _FROZEN)
        chance = (is_repeat.sum() - sum(run.stop - run.start for run in stuck)) / len(output)
        for run in stuck if chance < 0.02 else []:
            value, around = output[run.start], output[max(run.start - 30, 0) : run.start]
            # A reading may rest at its limit, and one with no noise wherever its input does.
            is_inner = min((running < value).mean(), (running > value).mean()) > 0.02
            turns = np.diff(np.sign(np.diff(around[np.isfinite(around)], 2))) != 0
            if is_inner and len(turns) > 8 and turns.mean() > 0.4:
                output[run.start + 1 : run.stop + 1] = np.nan
                found["of a frozen sensor"] += run.stop - run.start
    for values in inputs:
        # A wild value shows in the mean square, which spares a clean log the sorts below.
        squares = (values - values[len(values) // 2]) ** 2 if len(values) >= 100 else np.zeros(1)
        if (
            not np.nanmax(squares, initial=0) > _WILD * np.nansum(squares) / len(values) > 0
            or np.isnan(output).all()
        ):
            continue
        low, high = np.nanquantile(values, [0.02, 0.98])
        sizes = np.maximum(low - values, values - high) / (high - low or np.inf)
        least, middle, most = np.nanquantile(output, [0.1, 0.5, 0.9])
        for at in np.flatnonzero(sizes > _WILD):
            answer = np.nanmax(np.abs(output[at : at + 200] - middle), initial=0)
            if answer < sizes[at] / _WILD * 3 * (most - least):
                values[at] = np.nan
                found["with a wild input"] += 1
    return found


def bridge(inputs: Floats) -> None:
    """Fills the gaps of each input that is held or smooth. The others stay."""
    for values in inputs:
        known = np.flatnonzero(~np.isnan(values))
        if not 2 < len(known) < len(values):
            continue
        changes = np.diff(values[known])
        is_held = np.mean(changes == 0) > 0.5
        is_smooth = np.median(np.abs(np.diff(changes))) < 0.05 * np.std(values[known])
        if not (is_held or is_smooth):
            continue
        gaps = np.flatnonzero(np.isnan(values))
        gaps = gaps[(gaps > known[0]) & (gaps < known[-1])]
        after = np.searchsorted(known, gaps)
        start, end = known[after - 1], known[after]
        is_short = (end - start <= _BRIDGED + 1) | (is_held & (values[start] == values[end]))
        # A held input moved at some time in the gap, and the line is the mean over all such times.
        values[gaps[is_short]] = np.interp(gaps[is_short], known, values[known])
