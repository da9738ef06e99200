use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadfit::fit::curve::{self, Function, Samples, Settings};
use steadfit::{Error, cost, require_memory};

use crate::boundary::{attached, detached, elements, from_python, to_python};

/// A Python `Formula`, which gives `samples` values.
struct Formula {
    object: Py<PyAny>,
    samples: usize,
    /// On a part of its data, `f` may fail through no fault of its own.
    is_part: bool,
}

impl Formula {
    fn values(&self, py: Python, params: &[f64]) -> PyResult<Vec<f64>> {
        let values: PyReadonlyArray1<f64> =
            self.object.call1(py, (PyArray1::from_slice(py, params),))?.extract(py)?;
        let values = elements(&values)?;
        if values.len() != self.samples {
            return Err(PyValueError::new_err("f must return one value for each entry of y"));
        }
        Ok(values.to_vec())
    }
}

impl Function for Formula {
    fn call(&mut self, params: &[f64]) -> steadfit::Result<Vec<f64>> {
        attached(|py| {
            self.values(py, params).map_err(|error| {
                let is_excused = self.is_part && error.is_instance_of::<PyException>(py);
                if is_excused { Error::Invalid(error.to_string()) } else { from_python(error) }
            })
        })
    }

    fn on_samples(&mut self, rows: &[usize]) -> steadfit::Result<Option<Box<dyn Function>>> {
        attached(|py| {
            let object = self.object.call_method1(py, "part", (rows,)).map_err(from_python)?;
            let part = Self { object, samples: rows.len(), is_part: true };
            Ok(if part.object.is_none(py) { None } else { Some(Box::new(part) as Box<_>) })
        })
    }
}

/// The bounds, the guess, the cost, whether to reject outliers, the law of the noise, and the seed.
type SettingsSpec = (Vec<[f64; 2]>, Option<Vec<f64>>, String, bool, String, u64);

#[pyfunction]
pub fn fit_curve<'py>(
    formula: Py<PyAny>,
    y: PyReadonlyArray1<'py, f64>,
    is_complex: bool,
    sigma: Option<PyReadonlyArray1<f64>>,
    predictors: Vec<PyReadonlyArray1<f64>>,
    settings: SettingsSpec,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, copy) = (y.py(), |array: &PyReadonlyArray1<f64>| elements(array).map(Vec::from));
    require_memory(y.len() * (2 + predictors.len())).map_err(to_python)?;
    let samples = Samples {
        y: copy(&y)?,
        is_complex,
        sigma: sigma.as_ref().map(copy).transpose()?,
        predictors: predictors.iter().map(copy).collect::<PyResult<_>>()?,
    };
    let (bounds, guess, cost, reject_outliers, noise, seed) = settings;
    let settings = Settings {
        bounds: bounds.into_iter().map(Into::into).collect(),
        guess,
        cost: cost::named(&cost).map_err(to_python)?,
        reject_outliers,
        noise: super::named(&noise)?,
        seed,
    };
    let formula = &mut Formula { object: formula, samples: samples.y.len(), is_part: false };
    let fit =
        detached(py, Some(1), None, |runtime| curve::fit(formula, samples, &settings, runtime))?;
    let fields = PyDict::new(py);
    fields.set_item("params", fit.params.into_pyarray(py))?;
    fields.set_item("stderr", fit.stderr.into_pyarray(py))?;
    fields.set_item("correlation", fit.correlation.into_pyarray(py))?;
    fields.set_item("directions", fit.directions.concat().into_pyarray(py))?;
    fields.set_item("residuals", fit.residuals.into_pyarray(py))?;
    fields.set_item("outliers", fit.outliers.into_pyarray(py))?;
    fields.set_item("cost", fit.cost)?;
    fields.set_item("noise", pythonize::pythonize(py, &fit.noise)?)?;
    fields.set_item("sigma", fit.sigma.map(|sigma| sigma.into_pyarray(py)))?;
    Ok(fields)
}
