//! What every binding needs: arrays, errors, and a run without the GIL.

use numpy::ndarray::Dimension;
use numpy::{Element, IntoPyArray, PyArrayMethods, PyReadonlyArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadfit::solve::Uncertainty;
use steadfit::{Error, Runtime};

use crate::shutdown::parked_at_exit;

/// The elements in row-major order. `as_slice` alone would accept, and so scramble, Fortran order.
pub fn elements<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<T, D>,
) -> PyResult<&'a [T]> {
    let slice = array.is_c_contiguous().then(|| array.as_slice().ok()).flatten();
    slice.ok_or_else(|| PyValueError::new_err("the array must be aligned and C-contiguous"))
}

/// Adds `stderr` and `covariance` to the fields of a result.
pub fn set_uncertainty(fields: &Bound<PyDict>, uncertainty: Uncertainty) -> PyResult<()> {
    let (py, count) = (fields.py(), uncertainty.stderr.len());
    fields.set_item("stderr", uncertainty.stderr.into_pyarray(py))?;
    fields.set_item("covariance", uncertainty.covariance.into_pyarray(py).reshape([count, count])?)
}

/// Carries a Python exception through the core, traceback and all.
pub fn from_python(error: PyErr) -> Error {
    Error::Caller(Box::new(error))
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::Caller(inner) => match inner.downcast::<PyErr>() {
            Ok(exception) => *exception,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Runs `work` with the GIL released, listening for Ctrl-C and calling `progress(share)`.
pub fn detached<T: Send>(
    py: Python,
    threads: Option<usize>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Runtime) -> steadfit::Result<T> + Send,
) -> PyResult<T> {
    let watcher = |share: f64| {
        let listen = |py: Python| {
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| progress.call1(py, (share,)).map(drop))
        };
        // Once the interpreter is shutting down, there is nothing to hear and nobody to tell.
        Python::try_attach(listen).unwrap_or(Ok(())).map_err(from_python)
    };
    let runtime = Runtime::new(threads).watched_by(&watcher);
    parked_at_exit(|| py.detach(|| work(&runtime))).map_err(to_python)
}

/// Runs `work` with the GIL, from inside [`detached`]. `Python::attach` would panic at shutdown.
pub fn attached<T>(work: impl FnOnce(Python) -> steadfit::Result<T>) -> steadfit::Result<T> {
    Python::try_attach(work)
        .unwrap_or_else(|| Err(Error::Caller("the interpreter is shutting down".into())))
}
