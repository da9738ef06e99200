//! A run of any search, as `steadfit.Run` holds it.

use std::time::{Duration, Instant};

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};
use steadfit::Runtime;
use steadfit::search::{
    Batch, Ga, Layout, Method, Objective, Problem, RealSearch, Reason, Run, Score, Search, Space,
    Stop,
};

use super::candidates::{Arrays, Decoder, Reals};
use super::compiled::Compiled;
use super::objective::{Form, Function, Interpreted};
use super::settings::PyMethod;
use crate::boundary::{detached, elements, to_python};

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
type Best<'py> = (Bound<'py, PyAny>, f64, f64, usize);

#[derive(Serialize, Deserialize)]
enum AnyRun {
    Reals(Run<RealSearch>),
    Bits(Run<Ga>),
}

/// Runs `body` on a run of either kind, with its decoder.
macro_rules! with_run {
    ($any:expr, $run:ident, $decoder:pat => $body:expr) => {
        match $any {
            AnyRun::Reals($run) => {
                let $decoder = &Reals($run.search().batch().width);
                $body
            }
            AnyRun::Bits($run) => {
                let $decoder = &$run.search().layout().clone();
                $body
            }
        }
    };
}

#[pyclass(module = "steadfit._core.search")]
#[derive(Serialize, Deserialize)]
pub struct State {
    run: AnyRun,
    /// The core minimises the user's values times this.
    sign: f64,
    #[serde(skip)]
    compiled_nanos: Option<f64>,
}

/// The rules that end a run, in the user's sense of better.
#[derive(FromPyObject)]
struct Rules {
    maximize: bool,
    max_evals: Option<usize>,
    generations: Option<usize>,
    tolerance: Option<f64>,
    level: Option<(f64, usize)>,
    deviation: Option<(f64, f64)>,
    target: Option<f64>,
    patience: Option<usize>,
}

impl Rules {
    fn start(self, run: impl FnOnce(Stop) -> steadfit::Result<AnyRun>) -> PyResult<State> {
        let sign = if self.maximize { -1.0 } else { 1.0 };
        let stop = Stop {
            max_evals: self.max_evals,
            generations: self.generations,
            tolerance: self.tolerance,
            level: self.level,
            deviation: self.deviation,
            target: self.target.map(|target| sign * target),
            patience: self.patience,
            reports_progress: true,
        };
        Ok(State { run: run(stop).map_err(to_python)?, sign, compiled_nanos: None })
    }
}

/// One call of [`State::advance`].
struct Leg<'a> {
    objective: &'a Function,
    constraints: Option<&'a Function>,
    sign: f64,
    deadline: Option<Instant>,
    pause: Option<&'a str>,
    compiled_nanos: &'a mut Option<f64>,
}

#[pymethods]
impl State {
    #[staticmethod]
    fn over_reals(
        method: &PyMethod,
        bounds: PyReadonlyArray2<f64>,
        integer: Vec<bool>,
        starts: Option<PyReadonlyArray2<f64>>,
        rules: Rules,
        seed: u64,
    ) -> PyResult<Self> {
        let bounds: Vec<_> =
            elements(&bounds)?.as_chunks().0.iter().map(|&[low, high]| (low, high)).collect();
        let starts = starts.as_ref().map_or(Ok(&[][..]), elements)?;
        rules.start(|stop| {
            let space = Space::new(&bounds, &integer)?;
            let search = RealSearch::new(&method.0, space, starts, stop.max_evals, seed)?;
            Ok(AnyRun::Reals(Run::new(search, stop)))
        })
    }

    #[staticmethod]
    fn over_bits(
        method: &PyMethod,
        widths: Vec<usize>,
        starts: Option<PyReadonlyArray2<bool>>,
        rules: Rules,
        seed: u64,
    ) -> PyResult<Self> {
        let Method::Ga(settings) = &method.0 else {
            return Err(PyTypeError::new_err("only the GA searches bit strings"));
        };
        let starts = starts.as_ref().map_or(Ok(&[][..]), elements)?;
        rules.start(|stop| {
            let layout = Layout::new(&widths)?;
            let starts = layout.pack(starts);
            Ok(AnyRun::Bits(Run::new(Ga::new(settings, layout, &starts, seed)?, stop)))
        })
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        postcard::from_bytes(bytes).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        postcard::to_allocvec(self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn ask<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        with_run!(&mut self.run, run, decoder => {
            let Batch { genes, cutoffs, .. } = run.ask();
            Arrays::new(py).filled(decoder, genes, &[cutoffs.len(), decoder.items()])
        })
    }

    /// Takes a value, and perhaps a violation, for each candidate of [`Self::ask`].
    fn tell(
        &mut self,
        values: PyReadonlyArray1<f64>,
        violations: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<()> {
        let mut scores: Vec<_> =
            elements(&values)?.iter().map(|value| Score::new(self.sign * value)).collect();
        let violations = violations.as_ref().map_or(Ok(&[][..]), elements)?;
        for (score, &violation) in scores.iter_mut().zip(violations) {
            *score = if violation <= 0.0 { *score } else { Score::infeasible(violation) };
        }
        with_run!(&mut self.run, run, _ => {
            if run.ask().cutoffs.len() != scores.len() {
                return Err(PyValueError::new_err("there must be one value for each candidate"));
            }
            run.tell(&scores);
        });
        Ok(())
    }

    /// Drives the run, with a pause after each "batch" or "generation" if `pause` says so.
    #[expect(clippy::too_many_arguments)]
    fn advance(
        &mut self,
        py: Python,
        objective: &Function,
        constraints: Option<&Function>,
        seconds: Option<f64>,
        pause: Option<&str>,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<&'static str> {
        let deadline = seconds.and_then(|seconds| {
            Instant::now().checked_add(Duration::try_from_secs_f64(seconds.max(0.0)).ok()?)
        });
        let Self { run, sign, compiled_nanos } = self;
        let leg = Leg { objective, constraints, sign: *sign, deadline, pause, compiled_nanos };
        let drive =
            |runtime: &Runtime| with_run!(run, run, decoder => leg.drive(run, decoder, runtime));
        detached(py, threads, progress.as_ref(), drive).map(name_of)
    }

    /// Puts the caller's trials in place of a classic DE's next batch.
    fn propose(&mut self, trials: PyReadonlyArray2<f64>) -> PyResult<()> {
        if let AnyRun::Reals(run) = &mut self.run
            && let RealSearch::Classic(search) = run.search_mut()
        {
            return search.propose(elements(&trials)?).map_err(to_python);
        }
        Err(PyTypeError::new_err("only a classic DE takes trials"))
    }

    fn reason(&self) -> Option<&'static str> {
        with_run!(&self.run, run, _ => run.reason().map(name_of))
    }

    fn progress(&self) -> f64 {
        with_run!(&self.run, run, _ => run.progress())
    }

    fn nit(&self) -> usize {
        with_run!(&self.run, run, _ => run.nit())
    }

    /// The best `(x, fun, violation, nfev)`, once there is one.
    fn best<'py>(&self, py: Python<'py>) -> PyResult<Option<Best<'py>>> {
        with_run!(&self.run, run, decoder => {
            let (genes, score) = run.best();
            if genes.is_empty() {
                return Ok(None);
            }
            let x = Arrays::new(py).filled(decoder, genes, &[decoder.items()])?;
            Ok(Some((x, self.shown(score), score.violation(), run.nfev())))
        })
    }

    /// The best value and the evaluations made, after the first population and each generation.
    fn history<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py, i64>) {
        let entry = |(score, nfev)| (self.shown(score), nfev as i64);
        let (values, counts) = with_run!(&self.run, run, _ => run.history().map(entry).unzip());
        (PyArray1::from_vec(py, values), PyArray1::from_vec(py, counts))
    }

    /// The members, their values, and the index of the best of them.
    fn population<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Vector<'py>, usize)> {
        with_run!(&self.run, run, decoder => {
            let (genes, scores) = run.search().population();
            let shape = [scores.len(), decoder.items()];
            let members = Arrays::new(py).filled(decoder, &genes, &shape)?;
            let best = (0..scores.len()).min_by_key(|&index| scores[index]).unwrap_or(0);
            let values = PyArray1::from_iter(py, scores.iter().map(|&score| self.shown(score)));
            Ok((members, values, best))
        })
    }
}

impl State {
    fn shown(&self, score: Score) -> f64 {
        self.sign * score.value() + 0.0
    }
}

impl Leg<'_> {
    fn drive<S: Search, D: Decoder<Gene = S::Gene>>(
        self,
        run: &mut Run<S>,
        decoder: &D,
        runtime: &Runtime,
    ) -> steadfit::Result<Reason> {
        let Self { sign, deadline, pause, .. } = self;
        let (by_batch, by_generation) = (pause == Some("batch"), pause == Some("generation"));
        let mut drive = |objective: &mut dyn Objective<S::Gene>,
                         constraints: Option<&mut dyn Objective<S::Gene>>| {
            let objective = &mut |batch: Batch<S::Gene>, values: &mut [f64]| {
                let outcome = objective.score(batch, values);
                if sign < 0.0 {
                    // A NaN may be the driver's mark of a candidate that was not reached.
                    values.iter_mut().for_each(|v| *v = if v.is_nan() { *v } else { -*v });
                }
                outcome
            };
            let mut problem =
                Problem { objective, constraints: constraints.map(|c| c as _), deadline };
            run.drive(&mut problem, runtime, |_, is_generation| {
                !(by_batch || by_generation && is_generation)
            })
        };
        if let Form::Compiled(pointer) = self.objective.form {
            let nanos = self.compiled_nanos;
            let mut constraints = self.constraints.map(|function| {
                move |batch: Batch<S::Gene>, values: &mut [f64]| {
                    Python::attach(|py| {
                        Interpreted::new(py, function, decoder, None).score(batch, values)
                    })
                }
            });
            let objective = &mut Compiled { pointer, decoder, runtime, deadline, nanos };
            return drive(objective, constraints.as_mut().map(|c| c as _));
        }
        // To take the lock for each batch would queue each one behind the user's other threads.
        Python::attach(|py| {
            let mut constraints =
                self.constraints.map(|function| Interpreted::new(py, function, decoder, None));
            let objective = &mut Interpreted::new(py, self.objective, decoder, deadline);
            drive(objective, constraints.as_mut().map(|c| c as _))
        })
    }
}

fn name_of(reason: Reason) -> &'static str {
    match reason {
        Reason::Target => "target",
        Reason::Converged => "converged",
        Reason::Stagnated => "stagnated",
        Reason::Generations => "generations",
        Reason::Budget => "budget",
        Reason::Time => "time",
        Reason::Paused => "paused",
    }
}
