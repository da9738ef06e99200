use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use steadfit::Error;
use steadfit::cost::rows::{norms, spare_len};
use steadfit::fit::fir;
use steadfit::model::chain::Tap;
use steadfit::simd::all_finite;

use crate::boundary::{detached, elements};

/// NumPy asks for huge pages, which are quicker to touch, and raises MemoryError if it must.
fn empty<'py>(
    py: Python<'py>,
    shape: impl IntoPyObject<'py>,
) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    Ok(EMPTY.import(py, "numpy", "empty")?.call1((shape,))?.cast_into()?)
}

/// The norm along the last axis: a float for one series, and a flat array for more.
#[pyfunction]
fn wilcoxon_norm<'py>(
    py: Python<'py>,
    errors: PyReadonlyArrayDyn<'py, f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let values = elements(&errors)?;
    let Some(&len) = errors.shape().last().filter(|_| !values.is_empty()) else {
        return Err(PyValueError::new_err("errors must have an axis, and values along it"));
    };
    let spare =
        Some(spare_len(len)).filter(|&len| len > 0).map(|len| empty(py, len)).transpose()?;
    let mut spare = spare.map(|array| array.readwrite());
    let spare = spare.as_mut().map_or(Ok(&mut [][..]), |array| array.as_slice_mut())?;
    let mut found = vec![0.0; values.len() / len];
    detached(py, threads, None, |runtime| norms(values, &mut found, spare, runtime))?;
    Ok(match errors.ndim() {
        1 => found[0].into_pyobject(py)?.into_any(),
        _ => PyArray1::from_vec(py, found).into_any(),
    })
}

/// A one-input FIR filter's output, or `None` unless both arrays are plain, finite float64 of
/// the right shapes. On a short input, validation in Python would take longer than the filter.
#[pyfunction]
fn filter_if_clean<'py>(
    params: &Bound<'py, PyAny>,
    u: &Bound<'py, PyAny>,
    taps: usize,
    delay: usize,
    most_outputs: usize,
    threads: Option<usize>,
) -> PyResult<Option<Bound<'py, PyArrayDyn<f64>>>> {
    let py = u.py();
    let plain =
        |array: &Bound<'py, PyAny>| array.cast_exact::<PyArrayDyn<f64>>().ok()?.try_readonly().ok();
    let (Some(params), Some(u)) = (plain(params), plain(u)) else { return Ok(None) };
    let (Ok(rows), Ok(input)) = (elements(&params), elements(&u)) else { return Ok(None) };
    let fits =
        |candidates: usize| (1..=most_outputs).contains(&candidates.saturating_mul(input.len()));
    if u.ndim() != 1 || rows.is_empty() || !all_finite(rows) {
        return Ok(None);
    }
    let outputs = match *params.shape() {
        [count] if count == taps && fits(1) => empty(py, input.len())?,
        [candidates, count] if count == taps && fits(candidates) => {
            empty(py, (candidates, input.len()))?
        }
        _ => return Ok(None),
    };
    let taps: Vec<_> = (delay..delay + taps).map(|lag| Tap { signal: 0, lag }).collect();
    let mut writer = outputs.readwrite();
    let values = writer.as_slice_mut()?;
    let finite = detached(py, threads, None, |runtime| {
        match fir::evaluate(&taps, rows, input, values, runtime) {
            Err(Error::Invalid(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    })?;
    Ok(finite.then_some(outputs))
}

/// The instruction set that the kernels use, such as "avx2".
#[pyfunction]
fn instruction_set() -> &'static str {
    steadfit::simd::level_name()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(wilcoxon_norm, module)?)?;
    module.add_function(wrap_pyfunction!(filter_if_clean, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)
}
