from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

from .._arrays import Floats

__all__ = ["Model", "Monitor", "Reading", "choose", "discretise", "foretell", "identify_process"]

_Block: TypeAlias = dict[str, Any]
_Recordings: TypeAlias = Sequence[tuple[Floats, Floats]]
_Settings: TypeAlias = tuple[str, object, Floats | None, bool, int, tuple[object, bool, str, bool]]
_SignalSummary: TypeAlias = tuple[float, Sequence[tuple[float, float]]]
_Progress: TypeAlias = Callable[[float], None] | None

@final
class Model:
    def __new__(cls, blocks: Sequence[_Block], inputs: int) -> Model: ...
    @property
    def n_params(self) -> int: ...
    @property
    def lead_in(self) -> int: ...
    @property
    def n_signals(self) -> int: ...
    @property
    def sources(self) -> list[tuple[int, int]]: ...
    def check(self, params: Floats) -> None: ...
    def evaluate(self, params: Floats, u: Floats, outputs: Floats, threads: int | None) -> None: ...
    def evaluate_if_clean(
        self, params: object, u: object, most_outputs: int, threads: int | None
    ) -> Floats | None: ...
    def identify(
        self,
        recordings: _Recordings,
        settings: _Settings,
        refine: bool,
        threads: int | None,
        progress: _Progress,
    ) -> dict[str, Any]: ...
    def simulate(
        self, fixed: Sequence[float], u: Floats, first: Floats, summary: _SignalSummary
    ) -> Floats: ...
    def signal_summary(
        self, params: Sequence[float], recordings: _Recordings
    ) -> _SignalSummary: ...

def choose(
    recordings: _Recordings,
    inputs: int,
    settings: _Settings,
    threads: int | None,
    progress: _Progress,
) -> tuple[dict[str, Any], Any, list[tuple[list[_Block], float]]]: ...
def identify_process(
    process: _Block,
    recordings: _Recordings,
    inputs: int,
    settings: _Settings,
    threads: int | None,
    progress: _Progress,
) -> dict[str, Any]: ...
def discretise(
    process: _Block, params: Sequence[float], inputs: int
) -> tuple[list[_Block], list[float]]: ...
def foretell(
    noise: dict[str, Any], scale: float, residuals: Floats, horizon: int
) -> tuple[Floats, Floats]: ...

@final
class Reading:
    @property
    def expected(self) -> float: ...
    @property
    def outlier(self) -> bool: ...
    @property
    def alarm(self) -> bool: ...

@final
class Monitor:
    def __new__(
        cls, blocks: Sequence[_Block], inputs: int, watch: object, past: Sequence[float]
    ) -> Monitor: ...
    def __getnewargs__(self) -> tuple[Any, ...]: ...
    @staticmethod
    def start(
        blocks: Sequence[_Block],
        fixed: Sequence[float],
        input_offsets: Sequence[float],
        noise: dict[str, Any],
        scale: float,
        settling: int,
    ) -> Monitor: ...
    def update(self, u: float | Sequence[float] | Floats, y: float) -> Reading: ...
