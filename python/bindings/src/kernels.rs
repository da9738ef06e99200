//! The kernels that Python calls directly.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use steadfit::cost::COSTS;
use steadfit::cost::wilcoxon::rows::{norms, spare_len};
use steadfit::simd::all_finite;

use crate::quick::{filled, plain, run};

/// The norm along the last axis: a float for one series, and an array for more.
#[pyfunction]
fn wilcoxon_norm<'py>(
    errors: &Bound<'py, PyAny>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = errors.py();
    let Some((values, [others @ .., len])) = plain(errors) else {
        return Err(PyValueError::new_err("errors must be a plain float64 array with an axis"));
    };
    let fill = |found: &mut [f64]| {
        let mut with_spare = |spare: &mut [f64]| {
            run(py, values.len(), threads, |runtime| norms(values, found, spare, runtime))
        };
        match spare_len(*len) {
            0 => with_spare(&mut []),
            spare => filled(py, spare, with_spare).map(drop),
        }
    };
    if others.is_empty() {
        let mut norm = [0.0];
        fill(&mut norm)?;
        return Ok(norm[0].into_pyobject(py)?.into_any());
    }
    Ok(filled(py, others, fill)?.0)
}

/// Whether `values` is an aligned, C-ordered float64 array, not empty and all finite.
#[pyfunction]
fn is_plain_and_finite(values: &Bound<PyAny>) -> bool {
    plain(values).is_some_and(|(values, _)| all_finite(values))
}

/// The instruction set that the kernels use, such as "avx2".
#[pyfunction]
fn instruction_set() -> &'static str {
    steadfit::simd::level_name()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let is_robust = COSTS.map(|cost| (cost.name(), cost.is_robust()));
    module.add("COSTS", is_robust.into_py_dict(module.py())?)?;
    module.add_function(wrap_pyfunction!(wilcoxon_norm, module)?)?;
    module.add_function(wrap_pyfunction!(is_plain_and_finite, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)
}
