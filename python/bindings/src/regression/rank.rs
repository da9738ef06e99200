use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use steadfit::fit::rank;

use crate::boundary::{detached, elements};

#[pyclass(frozen, get_all, module = "steadfit._core.regression")]
pub struct RankFit {
    params: Py<PyArray1<f64>>,
    stderr: Py<PyArray1<f64>>,
    correlation: Py<PyArray1<f64>>,
    aliased: Vec<usize>,
    tau: f64,
    dispersion: f64,
    null_dispersion: f64,
    outliers: Py<PyArray1<bool>>,
}

#[pyfunction]
pub fn fit_rank(
    py: Python,
    x: PyReadonlyArray2<f64>,
    y: PyReadonlyArray1<f64>,
    scores: &str,
    high_breakdown: Option<u64>,
    threads: Option<usize>,
) -> PyResult<RankFit> {
    let (x, y) = (elements(&x)?, elements(&y)?);
    let scores = scores.parse().map_err(|_| PyValueError::new_err("there are no such scores"))?;
    let fit =
        detached(py, threads, None, |runtime| rank::fit(x, y, scores, high_breakdown, runtime))?;
    Ok(RankFit {
        params: fit.params.into_pyarray(py).unbind(),
        stderr: fit.stderr.into_pyarray(py).unbind(),
        correlation: fit.correlation.into_pyarray(py).unbind(),
        aliased: fit.aliased,
        tau: fit.tau,
        dispersion: fit.dispersion,
        null_dispersion: fit.null_dispersion,
        outliers: fit.outliers.into_pyarray(py).unbind(),
    })
}
