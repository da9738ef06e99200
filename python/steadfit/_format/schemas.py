"""What each kind of model file holds. Any change here needs a new version, and a migration."""

import math

from .fields import Exactly, Field, Length, ListOf, Mask, Numbers, OrNull, Record

VERSION = 3

_TEXT = Exactly(str)
_POSITIVE = Numbers(low=math.ulp(0))
#: Each block as `{"block": its class, **its settings}`. The class checks the settings.
_MODEL = ListOf(Exactly(dict))

_FIT = Record(
    model=_MODEL,
    params=Numbers("params"),
    offset=Numbers(),
    input_offset=Numbers("inputs"),
    stderr=Numbers("params+1", finite=False, low=0),
    covariance=OrNull(Numbers("params+1", "params+1", finite=False)),
    cost_name=_TEXT,
    cost=Numbers(finite=False),
    history=Numbers(None, finite=False),
    dt=OrNull(_POSITIVE),
    ranking=ListOf(Record(model=_MODEL, score=Numbers(finite=False))),
    noise=_POSITIVE,
    disturbance=OrNull(
        Record(
            ar=Numbers(None, low=-16, high=16),
            ma=Numbers(None, low=-16, high=16),
            integrated=Exactly(bool),
            ramp=Exactly(bool),
            scale=_POSITIVE,
            is_used=Exactly(bool),
            feedback=Exactly(bool),
            steps=ListOf(Field()),
        )
    ),
    is_steady=Exactly(bool),
    signal_ranges=Numbers(None, 2, finite=False),
    input_names=OrNull(ListOf(_TEXT, "inputs")),
    output_name=OrNull(_TEXT),
    time_step=OrNull(_POSITIVE),
    places=OrNull(ListOf(ListOf(Field()))),
    faults=Exactly(dict),
    notes=ListOf(_TEXT),
    is_list=Exactly(bool),
    recordings=ListOf(Record(u=Numbers("inputs", None), y=Numbers(None, finite=False))),
    residuals=Numbers("samples", finite=False),
    outliers=Mask("samples"),
)

_NOISE = Record(
    kind=_TEXT,
    scale=Numbers(finite=False, low=0),
    varies_with=ListOf(_TEXT),
    step=OrNull(Numbers(low=0)),
    pile=OrNull(Numbers()),
    correlation=Numbers(low=-1, high=1),
    misfit=Exactly(bool),
)


def _settings(names: str, **more: Field) -> Record:
    return Record(**dict.fromkeys(names.split(), Field()), **more)


def _estimator(settings: Record, **fitted: Field) -> Record:
    return Record(
        settings=settings,
        n_features=Length("features"),
        feature_names=OrNull(ListOf(_TEXT, "features")),
        fitted=Record(
            categories=ListOf(Record(column=Field(), levels=ListOf(_TEXT), shares=Numbers(None))),
            **fitted,
            notes=ListOf(_TEXT),
            outliers=Mask("rows"),
        ),
    )


SCHEMAS = {
    "Fit": _FIT,
    "RankRegressor": _estimator(
        _settings("scores high_breakdown random_state n_jobs"),
        params=Numbers("terms"),
        stderr=Numbers("terms", finite=False, low=0),
        correlation=Numbers("terms", "terms", low=-1, high=1),
        freedom=Field(),
        noise=OrNull(_NOISE),
        weights=OrNull(Numbers("rows", low=0)),
        tau=Numbers(low=0),
        dispersion=Numbers(low=0),
        null_dispersion=Numbers(low=0),
    ),
    # The core writes and checks what a band holds.
    "IntervalRegressor": _estimator(
        _settings("coverage reject_outliers y_range monotonic_cst random_state n_jobs"),
        band=Record(coverage=Field()),
    ),
    "EnvelopeRegressor": _estimator(
        _settings(
            "hidden omega epsilon cost_weight reward_weight restarts random_state n_jobs",
            search=OrNull(_settings("population generations crossover mutation elites")),
        ),
        band=Record(envelope=Field()),
    ),
}
