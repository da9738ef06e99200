use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadfit::data::Matrix;
use steadfit::fit::band::{BandSettings, CoverageBand, Table};
use steadfit::format;
use steadfit::published::hu::{Envelope, EnvelopeSettings};

use crate::boundary::{detached, elements, to_python};
use crate::search::settings::ga_settings;

/// An array, or the values, row starts, columns and width of compressed sparse rows.
#[derive(FromPyObject)]
enum Features<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    Sparse(
        PyReadonlyArray1<'py, f64>,
        PyReadonlyArray1<'py, usize>,
        PyReadonlyArray1<'py, u32>,
        usize,
    ),
}

fn rows<'a>(x: &'a Features) -> PyResult<Matrix<'a>> {
    match x {
        Features::Dense(x) => Ok(Matrix::dense(elements(x)?, x.shape()[1])),
        Features::Sparse(values, starts, columns, width) => {
            Matrix::sparse(elements(values)?, elements(starts)?, elements(columns)?, *width)
                .map_err(to_python)
        }
    }
}

enum Kind {
    Coverage(Box<CoverageBand>),
    Envelope(Box<Envelope>),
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
            format::band::Band::Coverage(saved) => {
                (*saved).try_into().map(|band| Kind::Coverage(Box::new(band)))
            }
            format::band::Band::Envelope(saved) => {
                (*saved).try_into().map(|band| Kind::Envelope(Box::new(band)))
            }
        };
        kind.map(Self).map_err(to_python)
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&on_either!(&self.0, band => format::band::Band::from(&**band)))
            .map_err(json_error)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((self.to_json()?,))
    }

    #[getter]
    fn ranges(&self) -> Vec<[f64; 2]> {
        match &self.0 {
            Kind::Coverage(band) => band.model.features.ranges.clone(),
            Kind::Envelope(band) => band.features.ranges.clone(),
        }
    }

    /// What a summary says of a band with a stated coverage.
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Kind::Coverage(band) = &self.0 else { return Ok(None) };
        let (model, fields) = (&band.model, PyDict::new(py));
        fields.set_item("coverage", model.limits.coverage)?;
        fields.set_item("rejects", band.fences.is_some())?;
        fields.set_item("logarithmic", model.response.is_logarithmic())?;
        fields.set_item("piles", Vec::from_iter(model.piles.iter().map(|pile| pile.value)))?;
        fields.set_item("shape", !model.shape.forest.0.is_empty())?;
        fields.set_item("y_range", band.y_range)?;
        fields.set_item("range", band.bounds_range)?;
        fields.set_item(
            "guessed",
            Vec::from_iter(band.stand_ins.iter().map(|values| !values.is_empty())),
        )?;
        Ok(Some(fields))
    }

    fn require_bounds(&self) -> PyResult<()> {
        match &self.0 {
            Kind::Coverage(band) => band.require_bounds().map_err(to_python),
            Kind::Envelope(_) => Ok(()),
        }
    }

    /// The lower bound, the prediction and the upper bound of one row after another.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: Features,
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
        x: Features,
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

/// X, y, and the levels of each column's category, or zero.
#[derive(FromPyObject)]
struct Data<'py>(Features<'py>, PyReadonlyArray1<'py, f64>, Vec<usize>);

/// The band, and whether its outliers look like a second population.
#[pyfunction]
fn fit_coverage(
    data: Data,
    weights: Option<PyReadonlyArray1<f64>>,
    groups: Option<PyReadonlyArray1<usize>>,
    settings: (f64, bool, [f64; 2], Vec<i8>),
    seed: u64,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Band, bool)> {
    let (Data(x, y, levels), (coverage, reject, y_range, signs)) = (&data, settings);
    let weights = weights.as_ref().map(elements).transpose()?;
    let groups = groups.as_ref().map(elements).transpose()?;
    let table = Table { x: rows(x)?, y: elements(y)?, levels, weights, groups };
    let settings = BandSettings { coverage, reject, y_range, signs: &signs };
    detached(y.py(), threads, progress.as_ref(), |runtime| {
        CoverageBand::fit(table, settings, seed, runtime)
    })
    .map(|(band, is_population)| (Band(Kind::Coverage(Box::new(band))), is_population))
}

#[pyfunction]
fn fit_envelope(
    data: Data,
    settings: (usize, f64, f64, f64, f64, usize),
    search: &Bound<PyAny>,
    seed: u64,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Band> {
    let levels = &data.2;
    let (py, x, y) = (search.py(), rows(&data.0)?, elements(&data.1)?);
    let (hidden, omega, epsilon, cost_weight, reward_weight, restarts) = settings;
    let search = ga_settings(search)?;
    let settings =
        EnvelopeSettings { hidden, omega, epsilon, cost_weight, reward_weight, restarts, search };
    detached(py, threads, progress.as_ref(), |runtime| {
        Envelope::fit(x, y, levels, &settings, seed, runtime)
    })
    .map(|band| Band(Kind::Envelope(Box::new(band))))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Band>()?;
    module.add_function(wrap_pyfunction!(fit_envelope, module)?)?;
    module.add_function(wrap_pyfunction!(fit_coverage, module)?)
}
