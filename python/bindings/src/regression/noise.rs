use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use steadfit::noise::Variation;

use crate::boundary::{elements, to_python};

/// The scale of the noise at each row of the `sources`, relative to the typical one.
#[pyfunction]
pub fn relative_scales<'py>(
    variation: &Bound<'py, PyAny>,
    sources: Vec<PyReadonlyArray1<f64>>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let sources = sources.iter().map(elements).collect::<PyResult<Vec<_>>>()?;
    let scales = pythonize::depythonize::<Variation>(variation)?.scales(&sources);
    Ok(scales.map_err(to_python)?.into_pyarray(variation.py()))
}
