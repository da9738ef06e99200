"""The result of `identify`."""

import os
from typing import Any, Self

import numpy as np

from .._arrays import Floats, as_floats, as_vector
from .._format import document
from .._settings import COSTS, one_of
from ._export import to_control, to_scipy
from ._models import from_dicts, to_dicts, wired
from ._plot import plot
from ._signals import as_inputs, is_several, read_log
from ._solution import Solution
from ._summary import summary


class Fit(Solution):
    """A model with its parameters and its operating point, in the user's units.

    The output is `offset + model.evaluate(params, u - input_offset)`.

    Attributes:
        model: The model that was given, or chosen.
        params: Its parameters, in the order of `param_names`.
        stderr: Their standard errors: zero for one that the rule for redundant gains fixes,
            infinite for one that the data leaves open, and NaN after a search alone.
        offset: The constant added to the model's output.
        offset_stderr: Its standard error.
        input_offset: The level of each input at rest: zero if the log comes near it, else its mean.
        cost: The cost of the residuals, without the outliers.
        cost_name: Which cost that is.
        history: The best cost after each generation of the search, and then after any refinement.
            A default search sees fewer samples, so the last cost may be the higher.
        dt: The sample time, or None.
        ranking: If the model was chosen, each `(model, held-out RMS error)`, the best first.
    """

    def simulate(self, u: Any, y0: Any = None) -> Any:
        """The model's response to a new input: one output for each row.

        Args:
            u: The input, as `identify` takes it. A frame's columns are matched by name.
            y0: The first measured outputs, to set the initial state; a few dozen are best, and
                outliers or NaN among them do no harm. Without it the plant starts at rest.

        Returns:
            The output, `(K,)`, or a list of those for several recordings.

        Raises:
            ValueError: if the model blows up on this input. The message names the sample.
        """
        if not is_several(u):
            return self._simulate(u, y0)
        if y0 is not None and not (is_several(y0) and len(y0) == len(u)):
            raise ValueError(f"y0 must be a list of {len(u)} arrays, one for each recording in u")
        return [
            self._simulate(one, None if y0 is None else y0[index]) for index, one in enumerate(u)
        ]

    def _simulate(self, u: Any, y0: Any) -> Floats:
        inputs = as_inputs(u, names=self._log.input_names)
        if len(inputs) != self._log.n_inputs:
            raise ValueError(f"u has {len(inputs)} input(s), but the fit has {self._log.n_inputs}")
        first = np.empty(0) if y0 is None else as_vector(np.atleast_1d(as_floats(y0, "y0")), "y0")
        if len(first) > inputs.shape[1]:
            raise ValueError(f"y0 has {len(first)} samples, but u has only {inputs.shape[1]}")
        if self.input_offset.any():
            inputs = inputs - self.input_offset[:, None]
        native = wired(self.model, len(inputs))
        return native.simulate(
            [*self.params.tolist(), self.offset], inputs, first, self._signal_summary
        )

    def summary(self) -> str:
        """The equation, the parameters with standard errors, the fit and tests of the residuals."""
        return summary(self)

    def plot(self) -> Any:
        """Draws the response, residuals, convergence, nonlinearities and frequency responses.

        Returns:
            The matplotlib figure.
        """
        return plot(self)

    def to_scipy(self, block: int | None = None) -> Any:
        """The linear part as a discrete `scipy.signal` system, without the offsets.

        Args:
            block: The place in `model.blocks` of the block to export. Needed only if a
                nonlinearity stands between linear blocks.

        Returns:
            A `TransferFunction`, or for several inputs a `StateSpace`.
        """
        return to_scipy(self, block)

    def to_control(self, block: int | None = None) -> Any:
        """As `to_scipy`, but a python-control system, which carries the signals' names.

        A dot in a name, which python-control refuses, becomes an underscore.

        Returns:
            A `control.TransferFunction`, or for several inputs a `control.StateSpace`.
        """
        return to_control(self, block)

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
            "signal_ranges": self._signal_summary.ranges,
            "input_names": log.input_names,
            "output_name": log.output_name,
            "is_list": log.is_list,
            "recordings": [{"u": u, "y": y} for u, y in log.recordings],
            "residuals": self._residuals,
            "outliers": self._outliers,
        }
        document.write(path, "Fit", content)

    @classmethod
    def _from_saved(cls, content: dict[str, Any]) -> Self:
        saved = content["recordings"]
        log = read_log([each["u"].T for each in saved], [each["y"] for each in saved])
        log.input_names, log.output_name = content["input_names"], content["output_name"]
        log.is_list = content["is_list"] or len(saved) > 1
        if len(content["residuals"]) != sum(len(y) for _, y in log.recordings):
            raise ValueError("the residuals do not match the recordings")
        model = from_dicts(content["model"])
        native = wired(model, log.n_inputs)
        native.check(content["params"])
        ranges = [(low, high) for low, high in content["signal_ranges"].tolist()]
        if len(ranges) != native.n_signals:
            raise ValueError("signal_ranges does not match the model")
        as_saved = "params offset input_offset stderr covariance cost history residuals outliers"
        return cls(
            model,
            log,
            one_of(content["cost_name"], "cost_name", COSTS),
            content["dt"],
            [(from_dicts(each["model"]), each["score"]) for each in content["ranking"]],
            signal_summary=(content["noise"], ranges),
            **{name: content[name] for name in as_saved.split()},
        )
