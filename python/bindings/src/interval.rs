use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use steadfit::data::Rows;
use steadfit::fit::band::CoverageBand;
use steadfit::format;
use steadfit::published::hu::{Envelope, EnvelopeSettings};

use crate::boundary::{detached, elements, to_python};
use crate::search::settings::ga_settings;

fn rows<'a>(x: &'a PyReadonlyArray2<f64>) -> PyResult<Rows<'a>> {
    Ok(Rows { values: elements(x)?, width: x.shape()[1] })
}

enum Kind {
    Coverage(CoverageBand),
    Envelope(Envelope),
}

/// Evaluates an expression with `band` bound to the band of either kind.
macro_rules! on_either {
    ($kind:expr, $band:ident => $body:expr) => {
        match $kind {
            Kind::Coverage($band) => $body,
            Kind::Envelope($band) => $body,
        }
    };
}

#[pyclass(frozen, module = "steadfit._core.interval")]
struct Band(Kind);

#[pymethods]
impl Band {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let kind = match serde_json::from_str(json).map_err(json_error)? {
            format::band::Band::Coverage(saved) => saved.try_into().map(Kind::Coverage),
            format::band::Band::Envelope(saved) => saved.try_into().map(Kind::Envelope),
        };
        kind.map(Self).map_err(to_python)
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&on_either!(&self.0, band => format::band::Band::from(band)))
            .map_err(json_error)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((self.to_json()?,))
    }

    #[getter]
    fn ranges(&self) -> Vec<[f64; 2]> {
        on_either!(&self.0, band => band.features.ranges.clone())
    }

    /// That of the fit, unless it is an envelope.
    #[getter]
    fn coverage(&self) -> Option<f64> {
        match &self.0 {
            Kind::Coverage(band) => Some(band.coverage),
            Kind::Envelope(_) => None,
        }
    }

    fn require_bounds(&self) -> PyResult<()> {
        match &self.0 {
            Kind::Coverage(band) => band.limits_at(None).map(drop).map_err(to_python),
            Kind::Envelope(_) => Ok(()),
        }
    }

    /// The lower bound, the prediction and the upper bound of one row after another.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArray2<f64>,
        coverage: Option<f64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let x = rows(&x)?;
        let values = detached(py, threads, None, |runtime| match &self.0 {
            Kind::Coverage(band) => band.predict(x, coverage, runtime),
            Kind::Envelope(band) => band.predict(x, runtime),
        })?;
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
        let flags = detached(
            py,
            threads,
            None,
            |runtime| on_either!(&self.0, band => band.outliers(x, y, runtime)),
        )?;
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
    .map(|band| Band(Kind::Coverage(band)))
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
    .map(|band| Band(Kind::Envelope(band)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Band>()?;
    module.add_function(wrap_pyfunction!(fit_envelope, module)?)?;
    module.add_function(wrap_pyfunction!(fit_coverage, module)?)
}
