use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use steadfit::fit::interval::{self, CoverageBand, Envelope, EnvelopeSettings, Rows};

use crate::boundary::{detached, elements, to_python};
use crate::search::settings::ga_settings;

fn rows<'a>(x: &'a PyReadonlyArray2<f64>) -> PyResult<Rows<'a>> {
    Ok(Rows { values: elements(x)?, width: x.shape()[1] })
}

#[pyclass(frozen, module = "steadfit._core.interval")]
struct Band(interval::Band);

#[pymethods]
impl Band {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let band: interval::Band = serde_json::from_str(json).map_err(json_error)?;
        band.validate().map_err(to_python)?;
        Ok(Self(band))
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(json_error)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((self.to_json()?,))
    }

    #[getter]
    fn ranges(&self) -> Vec<[f64; 2]> {
        self.0.ranges().to_vec()
    }

    fn require_bounds(&self) -> PyResult<()> {
        self.0.require_bounds().map_err(to_python)
    }

    /// The lower bound, the prediction and the upper bound of one row after another.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArray2<f64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let x = rows(&x)?;
        let values = detached(py, threads, None, |runtime| self.0.predict(x, runtime))?;
        Ok(PyArray1::from_vec(py, values.into_flattened()))
    }

    fn outliers<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArray2<f64>,
        y: PyReadonlyArray1<f64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let (x, y) = (rows(&x)?, elements(&y)?);
        let flags = detached(py, threads, None, |runtime| self.0.outliers(x, y, runtime))?;
        Ok(PyArray1::from_vec(py, flags))
    }
}

fn json_error(error: serde_json::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pyfunction]
fn fit_coverage(
    py: Python,
    x: PyReadonlyArray2<f64>,
    y: PyReadonlyArray1<f64>,
    coverage: f64,
    seed: u64,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Band> {
    let (x, y) = (rows(&x)?, elements(&y)?);
    detached(py, threads, progress.as_ref(), |runtime| {
        CoverageBand::fit(x, y, coverage, seed, runtime)
    })
    .map(|band| Band(interval::Band::Coverage(band)))
}

#[pyfunction]
fn fit_envelope(
    x: PyReadonlyArray2<f64>,
    y: PyReadonlyArray1<f64>,
    settings: (usize, f64, f64, f64, f64, usize),
    search: &Bound<PyAny>,
    seed: u64,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Band> {
    let (py, x, y) = (search.py(), rows(&x)?, elements(&y)?);
    let (hidden, omega, epsilon, cost_weight, reward_weight, restarts) = settings;
    let search = ga_settings(search)?;
    let settings =
        EnvelopeSettings { hidden, omega, epsilon, cost_weight, reward_weight, restarts, search };
    detached(py, threads, progress.as_ref(), |runtime| {
        Envelope::fit(x, y, &settings, seed, runtime)
    })
    .map(|band| Band(interval::Band::Envelope(band)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Band>()?;
    module.add_function(wrap_pyfunction!(fit_envelope, module)?)?;
    module.add_function(wrap_pyfunction!(fit_coverage, module)?)
}
