use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadfit::fit::rank;

use super::named;
use crate::boundary::{detached, elements};

#[pyfunction]
pub fn fit_rank<'py>(
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray1<f64>,
    weights: Option<PyReadonlyArray1<f64>>,
    scores: &str,
    high_breakdown: Option<u64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, x, y, scores) = (x.py(), elements(&x)?, elements(&y)?, named(scores)?);
    let weights = weights.as_ref().map(elements).transpose()?;
    let fit = detached(py, threads, None, |runtime| {
        rank::fit(x, y, weights, scores, high_breakdown, runtime)
    })?;
    let fields = PyDict::new(py);
    fields.set_item("params", fit.params.into_pyarray(py))?;
    fields.set_item("stderr", fit.stderr.into_pyarray(py))?;
    fields.set_item("correlation", fit.correlation.into_pyarray(py))?;
    fields.set_item("aliased", fit.aliased)?;
    fields.set_item("split", fit.split)?;
    fields.set_item("tau", fit.tau)?;
    fields.set_item("dispersion", fit.dispersion)?;
    fields.set_item("null_dispersion", fit.null_dispersion)?;
    fields.set_item("freedom", fit.freedom)?;
    fields.set_item("outliers", fit.outliers.into_pyarray(py))?;
    fields.set_item("noise", pythonize::pythonize(py, &fit.noise)?)?;
    Ok(fields)
}

#[pyfunction]
pub fn dispersion(
    residuals: PyReadonlyArray1<f64>,
    weights: Option<PyReadonlyArray1<f64>>,
    left_out: PyReadonlyArray1<bool>,
    scores: &str,
) -> PyResult<f64> {
    let (py, left_out, scores) = (residuals.py(), elements(&left_out)?, named(scores)?);
    let (residuals, weights) = (elements(&residuals)?, weights.as_ref().map(elements).transpose()?);
    detached(py, None, None, |runtime| {
        rank::dispersion(residuals, weights, left_out, scores, runtime)
    })
}
