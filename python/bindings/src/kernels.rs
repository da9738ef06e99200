//! The calls that race a single NumPy call, where every tenth of a microsecond shows.

use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use steadfit::cost::rows::{norms, spare_len};
use steadfit::fit::fir;
use steadfit::model::chain::Tap;
use steadfit::simd::all_finite;
use steadfit::{Error, Runtime};

use crate::boundary::{detached, to_python};

/// A job of fewer operations is over before another Python thread could use the GIL.
const BRIEF: usize = 1 << 12;

/// The values and shape of an array that is aligned, C-ordered float64, and not empty.
#[allow(unsafe_code)]
fn plain<'a>(array: &'a Bound<PyAny>) -> Option<(&'a [f64], &'a [usize])> {
    let array = array.cast_exact::<PyArrayDyn<f64>>().ok()?;
    if !array.is_c_contiguous() || array.is_empty() {
        return None;
    }
    // SAFETY: this module writes only to arrays that it has just made. The table of borrows,
    // which is skipped for its cost, could not stop a write from Python either.
    Some((unsafe { array.as_slice() }.ok()?, array.shape()))
}

/// A new array after `fill` has written it, and what `fill` returned.
///
/// NumPy asks for huge pages, which are quicker to touch, and raises MemoryError if it must.
#[allow(unsafe_code)]
fn filled<'py, T>(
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

fn run<T: Send>(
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

/// A one-input FIR filter's output, or `None` unless both arrays are plain, finite and of the
/// right shapes. On a short input, validation in Python would take longer than the filter.
#[pyfunction]
fn filter_if_clean<'py>(
    params: &Bound<'py, PyAny>,
    u: &Bound<'py, PyAny>,
    taps: usize,
    delay: usize,
    most_outputs: usize,
    threads: Option<usize>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = u.py();
    let (Some((params, shape)), Some((input, &[len]))) = (plain(params), plain(u)) else {
        return Ok(None);
    };
    let fits = matches!(*shape, [count] | [_, count] if count == taps);
    if !fits || (params.len() / taps).saturating_mul(len) > most_outputs || !all_finite(params) {
        return Ok(None);
    }
    let taps: Vec<_> = (delay..delay + taps).map(|lag| Tap { signal: 0, lag }).collect();
    let fill = |outputs: &mut [f64]| {
        run(py, params.len() * len, threads, |runtime| {
            match fir::evaluate(&taps, params, input, outputs, runtime) {
                Err(Error::Invalid(_)) => Ok(false),
                outcome => outcome.map(|()| true),
            }
        })
    };
    let (outputs, finite) = match *shape {
        [candidates, _] => filled(py, (candidates, len), fill)?,
        _ => filled(py, len, fill)?,
    };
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
