//! A lighter boundary, for calls that race a single NumPy call, where tenths of a microsecond show.

use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use steadfit::Runtime;

use crate::boundary::{detached, to_python};

/// A job of fewer operations is over before another Python thread could use the GIL.
const BRIEF: usize = 1 << 12;

/// The values and shape of an array that is aligned, C-ordered float64, and not empty.
#[allow(unsafe_code)]
pub fn plain<'a>(array: &'a Bound<PyAny>) -> Option<(&'a [f64], &'a [usize])> {
    let array = array.cast_exact::<PyArrayDyn<f64>>().ok()?;
    if !array.is_c_contiguous() || array.is_empty() {
        return None;
    }
    // SAFETY: the callers write only to arrays that they have just made. The table of borrows,
    // which is skipped for its cost, could not stop a write from Python either.
    Some((unsafe { array.as_slice() }.ok()?, array.shape()))
}

/// A new array after `fill` has written it, and what `fill` returned.
///
/// NumPy asks for huge pages, which are quicker to touch, and raises MemoryError if it must.
#[allow(unsafe_code)]
pub fn filled<'py, T>(
    py: Python<'py>,
    shape: impl IntoPyObject<'py>,
    fill: impl FnOnce(&mut [f64]) -> PyResult<T>,
) -> PyResult<(Bound<'py, PyAny>, T)> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let array = EMPTY.import(py, "numpy", "empty")?.call1((shape,))?;
    // SAFETY: nothing else has seen this array yet.
    let outcome = fill(unsafe { array.cast::<PyArrayDyn<f64>>()?.as_slice_mut() }?)?;
    Ok((array, outcome))
}

pub fn run<T: Send>(
    py: Python,
    operations: usize,
    threads: Option<usize>,
    work: impl FnOnce(&Runtime) -> steadfit::Result<T> + Send,
) -> PyResult<T> {
    if operations < BRIEF {
        return work(&Runtime::new(Some(1))).map_err(to_python);
    }
    detached(py, threads, None, work)
}
