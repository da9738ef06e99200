"""Brings the content of an older file up to the present schema, a version at a time."""

import sys
from typing import Any

import numpy as np

from .._arrays import Flags
from .._settings import whole_number
from .schemas import VERSION

#: The most rows that a release which wrote version 1 could fit.
_MAX_ROWS_IN_1 = 10**9


def _marked(places: list[Any], length: int, name: str) -> Flags:
    # Zeros take no memory until they are written, so a damaged length costs next to none.
    mask = np.zeros(length, dtype=bool)
    mask[[whole_number(place, name, 0, length - 1) for place in places]] = True
    return mask


def _from_1(kind: str, content: dict[str, Any]) -> None:
    """Each kind had its own form of mask, and a `Fit` had no covariance. A rank regression had no
    categories, weights or model of its noise, and no NaN in its standard errors. A band had
    one coverage."""
    if kind == "Fit":
        content["covariance"] = None
        content["outliers"] = _marked(content["outliers"], len(content["residuals"]), "an outlier")
        return
    fitted = content["fitted"]
    if kind == "RankRegressor":
        rows = whole_number(fitted.pop("rows"), "rows", 1, _MAX_ROWS_IN_1)
        fitted["outliers"] = _marked(fitted["outliers"], rows, "an outlier")
        left_out = int(fitted["outliers"].sum()) if content["settings"]["high_breakdown"] else 0
        fitted["freedom"] = rows - left_out - len(fitted["params"]) + len(fitted["aliased"])
        fitted |= {"categories": [], "noise": None, "notes": [], "weights": None}
        for column in fitted.pop("aliased"):
            place = 1 + whole_number(column, "aliased", 0, len(fitted["stderr"]) - 2)
            fitted["stderr"][place] = "nan"
    else:
        fitted["outliers"] = {"length": fitted.pop("n_rows"), "bits": fitted["outliers"]}
    if kind == "IntervalRegressor":
        fitted["band"]["coverage"]["ladder"] = []


def _from_2(kind: str, content: dict[str, Any]) -> None:
    """A band took only numbers, none of them missing. It had no trees, piles, limits or trend.
    A `Fit` had no model of its disturbance, and no steady start."""
    if kind == "Fit":
        content |= {"disturbance": None, "is_steady": False, "time_step": None, "places": None}
        content |= {"faults": {}, "notes": []}
    if kind not in ("IntervalRegressor", "EnvelopeRegressor"):
        return
    content["fitted"] |= {"categories": [], "notes": []}
    (band,) = content["fitted"]["band"].values()
    for each in band["inputs"]["inputs"]:
        each |= {
            "takes": "value",
            "warp": {key: each.pop(key) for key in ("inner", "reach", "outer")},
        }
    if kind == "EnvelopeRegressor":
        band["trend"] = {"hidden": 0, "inputs": [], "linear": [], "params": [0.0]}
        return
    content["settings"] |= {"reject_outliers": True, "y_range": None, "monotonic_cst": None}
    unit, widest = band.pop("unit"), [-sys.float_info.max, sys.float_info.max]
    band["networks"]["log_scale_range"] = band["log_scale_range"]
    band |= {
        "stand_ins": [np.linspace(a, b, 16).tolist() for a, b in band["inputs"]["ranges"]],
        "response": {"inner": unit, "reach": 1e9, "outer": {"origin": 0.0, "size": 1.0}},
        "calibration": {
            key: band.pop(key) for key in ("coverage", "limits", "regular_rows", "ladder")
        },
        "tolerance": band["tolerance"] * unit["size"],
        "shape": {"knots": [0.0] * 7, "trees": []},
        "centre_trees": [],
        "log_scale_trees": [],
        "piles": [],
        "set_points": [],
        "monotone": None,
        "y_range": widest,
        "bounds_range": widest,
    }


#: For each older version, what turns its content into that of the next.
_STEPS = {1: _from_1, 2: _from_2}


def migrate(kind: str, content: dict[str, Any], version: int) -> None:
    """Changes `content` in place."""
    for older in range(version, VERSION):
        _STEPS[older](kind, content)
