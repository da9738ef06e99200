"""The result of `identify`."""

import os
from typing import Any, Self

import numpy as np

from .._format import document
from .._settings import COSTS, one_of, whole_number
from ._export import to_control, to_scipy
from ._models import from_dicts, to_dicts, wired
from ._plot import plot
from ._process import Process
from ._signals import read_log
from ._summary import summary
from ._use import Predictor


class Fit(Predictor):
    """A model with its parameters and its operating point, in the user's units.

    The output is `offset + model.evaluate(params, u - input_offset)`.

    Attributes:
        model: The model that was given, or chosen.
        params: Its parameters, in the order of `param_names`.
        stderr: Their standard errors: zero for one that the rule for redundant gains fixes,
            infinite for one that the data leaves open, and NaN after a search alone.
        offset: The constant added to the model's output.
        offset_stderr: Its standard error.
        input_offset: The level of each input at rest: its baseline after a steady start, zero if
            the log comes near it, and else its mean.
        cost: The cost of the residuals, without the outliers.
        cost_name: Which cost that is.
        history: The best cost after each generation of the search, and then after any refinement.
            A default search sees fewer samples, so the last cost may be the higher.
        dt: The sample time, or None.
        noise: The `Disturbance`. None after a search alone, and from a file before version 3.
        is_steady: Whether the plant was taken to have settled before the log began.
        ranking: If the model was chosen, each `(model, held-out RMS error)`, the best first.
    """

    def summary(self) -> str:
        """Gain and times, the equation, the parameters with standard errors, and tests."""
        return summary(self)

    def plot(self) -> Any:
        """Draws the response, residuals, convergence, step response and each block.

        Returns:
            The matplotlib figure.
        """
        return plot(self)

    def to_scipy(self, block: int | None = None, *, continuous: bool = False) -> Any:
        """The linear part as a `scipy.signal` system, without the offsets.

        Args:
            block: The place in `model.blocks` of the block to export. Needed only if a
                nonlinearity stands between linear blocks.
            continuous: Whether to give the continuous plant that a held input would drive. A dead
                time becomes Pade's approximation of order 4.

        Returns:
            A `TransferFunction`, or for several inputs a `StateSpace`.
        """
        return to_scipy(self, block, continuous)

    def to_control(self, block: int | None = None, *, continuous: bool = False) -> Any:
        """As `to_scipy`, but a python-control system, which carries the signals' names.

        A dot in a name, which python-control refuses, becomes an underscore.

        Returns:
            A `control.TransferFunction`, or for several inputs a `control.StateSpace`.
        """
        return to_control(self, block, continuous)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fit, with its data, to a JSON file that `steadfit.load` reads."""
        log = self._log
        content = {
            "model": to_dicts(self.model),
            "params": self.params,
            "offset": self.offset,
            "input_offset": self.input_offset,
            "stderr": np.append(self.stderr, self.offset_stderr),
            "covariance": self._covariance,
            "cost_name": self.cost_name,
            "cost": self.cost,
            "history": self.history,
            "dt": self.dt,
            "ranking": [
                {"model": to_dicts(model), "score": score} for model, score in self.ranking
            ],
            "noise": self._signal_summary.noise,
            "disturbance": self.noise and vars(self.noise),
            "is_steady": self.is_steady,
            "signal_ranges": self._signal_summary.ranges,
            "input_names": log.input_names,
            "output_name": log.output_name,
            "time_step": log.step,
            "places": log.places and [places.tolist() for places in log.places],
            "faults": log.faults,
            "notes": self._notes,
            "is_list": log.is_list,
            "recordings": [{"u": u, "y": y} for u, y in log.recordings],
            "residuals": self._residuals,
            "outliers": self._outliers,
        }
        document.write(path, "Fit", content)

    @classmethod
    def _from_saved(cls, content: dict[str, Any]) -> Self:
        saved = content["recordings"]
        log = read_log([each["u"].T for each in saved], [each["y"] for each in saved], mend=False)
        log.input_names, log.output_name = content["input_names"], content["output_name"]
        log.step, log.faults = content["time_step"], content["faults"]
        if places := content["places"]:
            last = len(content["residuals"]) - 1
            log.places = [
                np.array([whole_number(at, "places", -1, last) for at in each]) for each in places
            ]
        log.is_list = content["is_list"] or len(places or saved) > 1
        if len(content["residuals"]) != sum(len(y) for _, y in log.recordings):
            raise ValueError("the residuals do not match the recordings")
        model = from_dicts(content["model"])
        chain, params = model, content["params"]
        if isinstance(model, Process):
            chain, params = model._discrete(params, log.n_inputs, content["dt"])
        native = wired(chain, log.n_inputs)
        native.check(params)
        ranges = [(low, high) for low, high in content["signal_ranges"].tolist()]
        if len(ranges) != native.n_signals:
            raise ValueError("signal_ranges does not match the model")
        as_saved = "params offset input_offset stderr covariance cost history residuals outliers"
        fit = cls(
            model,
            log,
            one_of(content["cost_name"], "cost_name", COSTS),
            content["dt"],
            [(from_dicts(each["model"]), each["score"]) for each in content["ranking"]],
            noise=content["disturbance"],
            is_steady=content["is_steady"],
            signal_summary=(content["noise"], ranges),
            **{name: content[name] for name in as_saved.split()},
        )
        fit._notes = content["notes"]
        return fit
