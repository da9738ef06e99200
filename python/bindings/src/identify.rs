//! Models, `identify` and the simulation of a fit.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};
use steadfit::data::Recording;
use steadfit::fit::identify::{self, Fit, NoiseModel, Settings, SignalSummary};
use steadfit::model::process::Process;
use steadfit::model::{self, System, evaluate};
use steadfit::simd::all_finite;
use steadfit::solve::Orders;
use steadfit::{Error, cost};

use crate::boundary::{detached, elements, set_uncertainty, to_python};
use crate::quick::{filled, plain, run};
use crate::search::settings::method;

/// Models, each a list of blocks as dicts, with their held-out errors.
type Ranking<'py> = Vec<(Bound<'py, PyAny>, f64)>;
/// The inputs, one a row, and the output.
type RecordingSpec<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>);
/// The cost, the search, the bounds, whether to reject outliers, the seed, and what is assumed.
type SettingsSpec<'py> = (
    String,
    Option<Bound<'py, PyAny>>,
    Option<PyReadonlyArray2<'py, f64>>,
    bool,
    u64,
    Assumed<'py>,
);
/// The orders of the disturbance or whether it is white, the start, and whether the model is linear.
type Assumed<'py> = (Option<Orders>, bool, Bound<'py, PyAny>, bool);

fn recordings_from<'a>(specs: &'a [RecordingSpec], inputs: usize) -> PyResult<Vec<Recording<'a>>> {
    let borrow = |(u, y): &'a RecordingSpec| {
        if y.is_empty() || u.shape() != [inputs, y.len()] {
            return Err(PyValueError::new_err("the shapes of u and y do not match"));
        }
        Ok(Recording { inputs: elements(u)?.into(), outputs: elements(y)?.into(), len: y.len() })
    };
    specs.iter().map(borrow).collect()
}

fn settings_from(
    (cost, search, bounds, reject_outliers, seed, (orders, is_white, initial, linear)): SettingsSpec,
) -> PyResult<Settings> {
    let pairs = |bounds: PyReadonlyArray2<f64>| -> PyResult<_> {
        Ok(elements(&bounds)?.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect())
    };
    Ok(Settings {
        cost: cost::named(&cost).map_err(to_python)?,
        search: search.as_ref().map(method).transpose()?,
        bounds: bounds.map(pairs).transpose()?,
        reject_outliers,
        noise: orders
            .map_or(if is_white { NoiseModel::White } else { NoiseModel::Auto }, NoiseModel::Arma),
        initial: depythonize(&initial)?,
        linear,
        most_poles: None,
        seed,
    })
}

fn fields_of(py: Python, fit: Fit) -> PyResult<Bound<PyDict>> {
    let (fields, terms) = (PyDict::new(py), fit.params.len() + 1);
    fields.set_item("params", fit.params.into_pyarray(py))?;
    fields.set_item("offset", fit.offset)?;
    fields.set_item("input_offset", fit.input_offsets.into_pyarray(py))?;
    fields.set_item("cost", fit.cost)?;
    fields.set_item("history", fit.history.into_pyarray(py))?;
    fields.set_item("residuals", fit.residuals.into_pyarray(py))?;
    fields.set_item("outliers", fit.outliers.into_pyarray(py))?;
    fields.set_item("signal_summary", fit.summary.map(|seen| (seen.noise, seen.ranges)))?;
    fields.set_item("noise", pythonize(py, &fit.noise)?)?;
    fields.set_item("is_steady", fit.is_steady)?;
    fields.set_item("is_excited", fit.is_excited)?;
    match fit.uncertainty {
        Some(uncertainty) => set_uncertainty(&fields, uncertainty)?,
        None => fields.set_item("stderr", vec![f64::NAN; terms].into_pyarray(py))?,
    }
    Ok(fields)
}

/// A chain of blocks, wired for a number of inputs.
#[pyclass(frozen, module = "steadfit._core.identify")]
struct Model(model::Model);

impl Model {
    fn inputs<'a>(&self, u: &'a PyReadonlyArray2<f64>) -> PyResult<&'a [f64]> {
        if u.is_empty() || u.shape()[0] != self.0.inputs {
            return Err(PyValueError::new_err("u does not have the model's number of inputs"));
        }
        elements(u)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(blocks: &Bound<PyAny>, inputs: usize) -> PyResult<Self> {
        model::Model::new(depythonize(blocks)?, inputs).map(Self).map_err(to_python)
    }

    #[getter]
    fn n_params(&self) -> usize {
        self.0.n_params()
    }

    #[getter]
    fn lead_in(&self) -> usize {
        self.0.lead_in()
    }

    #[getter]
    fn n_signals(&self) -> usize {
        self.0.n_signals()
    }

    /// For each block, the first signal that it reads and how many it reads.
    #[getter]
    fn sources(&self) -> Vec<(usize, usize)> {
        (0..self.0.blocks.len())
            .map(|block| self.0.block_sources(block))
            .map(|s| (s.start, s.len()))
            .collect()
    }

    fn check(&self, params: PyReadonlyArray1<f64>) -> PyResult<()> {
        self.0.check(elements(&params)?).map_err(to_python)
    }

    fn evaluate<'py>(
        &self,
        params: PyReadonlyArray2<'py, f64>,
        u: PyReadonlyArray2<'py, f64>,
        outputs: Bound<'py, PyArray2<f64>>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (py, inputs, rows) = (u.py(), self.inputs(&u)?, elements(&params)?);
        if params.shape() != [outputs.shape()[0], self.0.n_params()]
            || outputs.shape()[1] != u.shape()[1]
        {
            return Err(PyValueError::new_err("params or outputs has the wrong shape"));
        }
        let mut outputs = outputs.try_readwrite()?;
        let outputs = outputs.as_slice_mut()?;
        detached(py, threads, None, |runtime| evaluate(&self.0, rows, inputs, outputs, runtime))
    }

    /// The output for one input, or `None` unless both arrays are plain, valid and of the right
    /// shapes. On a short input, validation in Python would take longer than the simulation.
    fn evaluate_if_clean<'py>(
        &self,
        params: &Bound<'py, PyAny>,
        u: &Bound<'py, PyAny>,
        most_outputs: usize,
        threads: Option<usize>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, model, count) = (u.py(), &self.0, self.0.n_params());
        let (Some((params, shape)), Some((input, &[len]))) = (plain(params), plain(u)) else {
            return Ok(None);
        };
        let fits = model.inputs == 1 && matches!(*shape, [last] | [_, last] if last == count);
        if !fits || (params.len() / count).saturating_mul(len) > most_outputs || !all_finite(params)
        {
            return Ok(None);
        }
        let fill = |outputs: &mut [f64]| {
            run(py, params.len() * len, threads, |runtime| {
                match evaluate(model, params, input, outputs, runtime) {
                    Err(Error::Invalid(_)) => Ok(false),
                    outcome => outcome.map(|()| true),
                }
            })
        };
        let (outputs, is_valid) = match *shape {
            [candidates, _] => filled(py, (candidates, len), fill)?,
            _ => filled(py, len, fill)?,
        };
        Ok(is_valid.then_some(outputs))
    }

    fn identify<'py>(
        &self,
        py: Python<'py>,
        recordings: Vec<RecordingSpec<'py>>,
        settings: SettingsSpec<'py>,
        refine: bool,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (data, settings) =
            (recordings_from(&recordings, self.0.inputs)?, settings_from(settings)?);
        let fit = if refine { identify::identify } else { identify::search_only };
        fields_of(
            py,
            detached(py, threads, progress.as_ref(), |runtime| {
                fit(&self.0, &data, &settings, runtime)
            })?,
        )
    }

    /// `fixed` holds the parameters and the offset.
    fn simulate<'py>(
        &self,
        fixed: Vec<f64>,
        u: PyReadonlyArray2<'py, f64>,
        first: PyReadonlyArray1<'py, f64>,
        summary: (f64, Vec<(f64, f64)>),
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (inputs, first) = (self.inputs(&u)?, elements(&first)?);
        let summary = SignalSummary { noise: summary.0, ranges: summary.1 };
        let response = detached(u.py(), Some(1), None, |runtime| {
            identify::simulate(&self.0, &fixed, inputs, first, &summary, runtime)
        })?;
        Ok(response.into_pyarray(u.py()))
    }

    /// The noise and the signals' ranges, for a fit that did not gather them.
    fn signal_summary(
        &self,
        py: Python,
        params: Vec<f64>,
        recordings: Vec<RecordingSpec>,
    ) -> PyResult<(f64, Vec<(f64, f64)>)> {
        let data = recordings_from(&recordings, self.0.inputs)?;
        let known = detached(py, Some(1), None, |runtime| {
            SignalSummary::from_rest(&self.0, &params, &data, runtime)
        })?;
        Ok((known.noise, known.ranges))
    }
}

/// The fit of the best model, its settings if it is a process, and every chain tried with its held-out score, the best first.
#[pyfunction]
fn choose<'py>(
    py: Python<'py>,
    recordings: Vec<RecordingSpec<'py>>,
    inputs: usize,
    settings: SettingsSpec<'py>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyAny>, Ranking<'py>)> {
    let (data, settings) = (recordings_from(&recordings, inputs)?, settings_from(settings)?);
    let (fit, process, ranking) = detached(py, threads, progress.as_ref(), |runtime| {
        identify::choose(&data, &settings, runtime)
    })?;
    let ranking = ranking.iter().map(|entry| Ok((pythonize(py, &entry.blocks)?, entry.score)));
    Ok((fields_of(py, fit)?, pythonize(py, &process)?, ranking.collect::<PyResult<_>>()?))
}

#[pyfunction]
fn identify_process<'py>(
    process: &Bound<'py, PyAny>,
    recordings: Vec<RecordingSpec<'py>>,
    inputs: usize,
    settings: SettingsSpec<'py>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, process) = (process.py(), depythonize(process)?);
    let (data, settings) = (recordings_from(&recordings, inputs)?, settings_from(settings)?);
    fields_of(
        py,
        detached(py, threads, progress.as_ref(), |runtime| {
            identify::identify_process(process, &data, &settings, runtime)
        })?,
    )
}

/// The blocks and the parameters of the filter that a process is, with its times in samples.
#[pyfunction]
fn discretise<'py>(
    process: &Bound<'py, PyAny>,
    params: Vec<f64>,
    inputs: usize,
) -> PyResult<(Bound<'py, PyAny>, Vec<f64>)> {
    let (py, process): (_, Process) = (process.py(), depythonize(process)?);
    process.check(&params, inputs).map_err(to_python)?;
    let window = process.window(&process.dead_times(&params, inputs), 0);
    Ok((
        pythonize(py, &process.model(&window).map_err(to_python)?.blocks)?,
        process.coefficients(&params, &window),
    ))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    crate::forecast::register(module)?;
    module.add_class::<Model>()?;
    module.add_function(wrap_pyfunction!(discretise, module)?)?;
    module.add_function(wrap_pyfunction!(identify_process, module)?)?;
    module.add_function(wrap_pyfunction!(choose, module)?)
}
