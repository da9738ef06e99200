//! A run of any search, as `steadfit.Run` holds it.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use steadfit::search::{
    AnyRun, Batch, Ga, Layout, Method, RealSearch, Run, Score, Search, Space, Stop,
};
use steadfit::{Runtime, format, require_memory};

use super::candidates::{Arrays, Decoder, Reals};
use super::drive::Driver;
use super::function::Function;
use super::settings::PyMethod;
use super::unraisable;
use crate::boundary::{detached, elements, to_python};

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
/// `(x, fun, violation, nfev, nit, reason)`.
type Best<'py> = (Bound<'py, PyAny>, f64, f64, usize, usize, Option<&'static str>);

/// Runs `body` on a run of either kind, and perhaps with its decoder.
macro_rules! with_run {
    ($any:expr, $run:ident => $body:expr) => {
        match $any {
            AnyRun::Reals($run) => $body,
            AnyRun::Bits($run) => $body,
        }
    };
    ($any:expr, $run:ident, $decoder:ident => $body:expr) => {
        match $any {
            AnyRun::Reals($run) => {
                let $decoder = &Reals($run.read().search().batch().width);
                $body
            }
            AnyRun::Bits($run) => {
                let $decoder = &$run.read().search().layout().try_clone().map_err(to_python)?;
                $body
            }
        }
    };
}

/// Any thread may read it at any time, but must let go of the run before it calls Python: that
/// could pass the GIL to the thread that drives, which would then wait for the run for ever.
#[pyclass(frozen, module = "steadfit._core.search")]
pub struct State {
    run: AnyRun,
    /// The core minimises the user's values times this.
    sign: f64,
    /// Held by the one call that may change the run. Within is a compiled objective's last timing.
    writer: Mutex<Option<f64>>,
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
        Ok(State { run: run(stop).map_err(to_python)?, sign, writer: Mutex::default() })
    }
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
        require_memory(elements(&bounds)?.len()).map_err(to_python)?;
        let bounds: Vec<_> =
            elements(&bounds)?.as_chunks().0.iter().map(|&[low, high]| (low, high)).collect();
        let starts = starts.as_ref().map_or(Ok(&[][..]), elements)?;
        rules.start(|stop| {
            let space = Space::new(&bounds, &integer)?;
            let search = RealSearch::new(&method.0, space, starts, stop.max_evals, seed)?;
            Ok(AnyRun::Reals(Run::new(search, stop).into()))
        })
    }

    #[staticmethod]
    fn over_bits(
        method: &PyMethod,
        widths: PyReadonlyArray1<usize>,
        starts: Option<PyReadonlyArray2<bool>>,
        rules: Rules,
        seed: u64,
    ) -> PyResult<Self> {
        let Method::Ga(settings) = &method.0 else {
            return Err(PyTypeError::new_err("only the GA searches bit strings"));
        };
        let (widths, starts) = (elements(&widths)?, starts.as_ref().map_or(Ok(&[][..]), elements)?);
        rules.start(|stop| {
            let layout = Layout::new(widths)?;
            require_memory(starts.len() / layout.bits() * layout.words())?;
            let starts = layout.pack(starts);
            Ok(AnyRun::Bits(Run::new(Ga::new(settings, layout, &starts, seed)?, stop).into()))
        })
    }

    #[staticmethod]
    fn from_bytes(version: u64, bytes: &[u8]) -> PyResult<Self> {
        let (run, sign) = format::run::from_bytes(version, bytes).map_err(to_python)?;
        Ok(Self { run, sign, writer: Mutex::default() })
    }

    /// The version of the format, and the state in it.
    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<(u64, Bound<'py, PyBytes>)> {
        let bytes = format::run::to_bytes(&self.run, self.sign).map_err(to_python)?;
        // `PyBytes::new` would panic where this raises MemoryError.
        let copy = PyBytes::new_with(py, bytes.len(), |copy| {
            copy.copy_from_slice(&bytes);
            Ok(())
        })?;
        Ok((format::run::VERSION, copy))
    }

    fn ask<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let _writer = self.writer()?;
        with_run!(&self.run, run, decoder => {
            run.write().ask();
            let run = run.read();
            let Batch { genes, cutoffs, .. } = run.pending();
            Arrays::new(py).filled(decoder, genes, &[cutoffs.len(), decoder.items()])
        })
    }

    /// Takes a value, and perhaps a violation, for each candidate of [`Self::ask`].
    fn tell(
        &self,
        values: PyReadonlyArray1<f64>,
        violations: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<()> {
        let _writer = self.writer()?;
        let mut scores: Vec<_> =
            elements(&values)?.iter().map(|value| Score::new(self.sign * value)).collect();
        let violations = violations.as_ref().map_or(Ok(&[][..]), elements)?;
        for (score, &violation) in scores.iter_mut().zip(violations) {
            *score = if violation <= 0.0 { *score } else { Score::infeasible(violation) };
        }
        with_run!(&self.run, run => {
            let mut run = run.write();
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
        &self,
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
        let pause = (pause.map(str::parse).transpose())
            .map_err(|_| PyValueError::new_err("there is no such pause"))?;
        let compiled_nanos = &mut *self.writer()?;
        let driver =
            Driver { objective, constraints, sign: self.sign, deadline, pause, compiled_nanos };
        let needs_hook = driver.needs_hook();
        let advance = || {
            with_run!(&self.run, run, decoder => {
                let drive = |runtime: &Runtime| driver.drive(run, decoder, runtime);
                detached(py, threads, progress.as_ref(), drive).map(Into::into)
            })
        };
        if needs_hook { unraisable::with_hook(py, advance) } else { advance() }
    }

    /// Puts the caller's trials in place of a classic DE's next batch.
    fn propose(&self, trials: PyReadonlyArray2<f64>) -> PyResult<()> {
        let (_writer, trials) = (self.writer()?, elements(&trials)?);
        if let AnyRun::Reals(run) = &self.run
            && let RealSearch::Classic(search) = run.write().search_mut()
        {
            return search.propose(trials).map_err(to_python);
        }
        Err(PyTypeError::new_err("only a classic DE takes trials"))
    }

    /// Fails if another call is changing the run.
    fn check_idle(&self) -> PyResult<()> {
        self.writer().map(drop)
    }

    fn reason(&self) -> Option<&'static str> {
        with_run!(&self.run, run => run.read().reason().map(Into::into))
    }

    fn progress(&self) -> f64 {
        with_run!(&self.run, run => run.read().progress())
    }

    fn nit(&self) -> usize {
        with_run!(&self.run, run => run.read().nit())
    }

    /// The best point, once there is one, and how far the run was at that same moment.
    fn best<'py>(&self, py: Python<'py>) -> PyResult<Option<Best<'py>>> {
        with_run!(&self.run, run, decoder => {
            let run = run.read();
            let (genes, score) = run.best();
            if genes.is_empty() {
                return Ok(None);
            }
            require_memory(genes.len()).map_err(to_python)?;
            let (genes, nfev, nit, reason) = (genes.to_vec(), run.nfev(), run.nit(), run.reason());
            drop(run);
            let x = Arrays::new(py).filled(decoder, &genes, &[decoder.items()])?;
            Ok(Some((x, self.shown(score), score.violation(), nfev, nit, reason.map(Into::into))))
        })
    }

    /// The best value and the evaluations made, after the first population and each generation.
    fn history<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py>, Vector<'py, i64>)> {
        require_memory(2 * self.nit()).map_err(to_python)?;
        let entry = |(score, nfev)| (self.shown(score), nfev as i64);
        let (values, counts) = with_run!(&self.run, run => run.read().history().map(entry).unzip());
        Ok((PyArray1::from_vec(py, values), PyArray1::from_vec(py, counts)))
    }

    /// The members, their values, and the index of the best of them.
    fn population<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Vector<'py>, usize)> {
        with_run!(&self.run, run, decoder => {
            run.read().require_step_memory().map_err(to_python)?;
            let (genes, scores) = run.read().search().population();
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

    /// The right to change the run, once there is memory for a step of it.
    fn writer(&self) -> PyResult<MutexGuard<'_, Option<f64>>> {
        let writer = match self.writer.try_lock() {
            Ok(writer) => writer,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                return Err(PyRuntimeError::new_err(
                    "the run is being solved: until that returns, it can only be read or pickled",
                ));
            }
        };
        with_run!(&self.run, run => run.read().require_step_memory()).map_err(to_python)?;
        Ok(writer)
    }
}
