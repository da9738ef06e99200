//! Exceptions in compiled callbacks.
//!
//! Numba, ctypes, cffi and Cython cannot raise through C. They hand the exception, Ctrl-C included,
//! to `sys.unraisablehook`, and return a number that means nothing.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::prelude::*;
use pyo3::types::PyString;
use steadfit::Result;

use crate::boundary::from_python;

/// The calls, on any thread, that need the hook. The GIL orders the changes.
static USERS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static CAUGHT: Caught = Caught::default());

/// The first exception that a callback on this thread has swallowed.
#[derive(Default)]
pub struct Caught {
    is_catching: Cell<bool>,
    exception: RefCell<Option<PyErr>>,
}

impl Caught {
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.exception.borrow().is_none() {
            return Ok(());
        }
        self.exception.take().map_or(Ok(()), |exception| Err(from_python(exception)))
    }
}

/// Runs `work`, which must check after each callback. It catches only inside [`with_hook`].
pub fn catching<T>(work: impl FnOnce(&Caught) -> T) -> T {
    CAUGHT.with(|caught| {
        let was_catching = caught.is_catching.replace(true);
        let outcome = work(caught);
        caught.is_catching.set(was_catching);
        outcome
    })
}

/// Runs `work` with our hook ahead of the user's.
pub fn with_hook<T>(py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    const NAME: &str = "unraisablehook";
    let sys = py.import("sys")?;
    let current = sys.getattr(NAME)?;
    if !current.is_instance_of::<Hook>() {
        sys.setattr(NAME, Hook { previous: current.unbind() })?;
    }
    USERS.fetch_add(1, Ordering::Relaxed);
    let outcome = work();
    if USERS.fetch_sub(1, Ordering::Relaxed) == 1
        && let Ok(hook) = sys.getattr(NAME)?.cast::<Hook>()
    {
        sys.setattr(NAME, &hook.get().previous)?;
    }
    outcome
}

/// Written in Python, it could itself be interrupted, and lose the exception.
#[pyclass(frozen, name = "UnraisableHook", module = "steadfit._core.search")]
struct Hook {
    previous: Py<PyAny>,
}

#[pymethods]
impl Hook {
    fn __call__(&self, report: &Bound<PyAny>) -> PyResult<()> {
        if !CAUGHT.with(|caught| caught.is_catching.get()) || !is_from_callback(report)? {
            return self.previous.call1(report.py(), (report,)).map(drop);
        }
        let exception = PyErr::from_value(report.getattr("exc_value")?);
        CAUGHT.with(|caught| {
            let first = caught.exception.take().unwrap_or(exception);
            caught.exception.replace(Some(first));
        });
        Ok(())
    }
}

/// Finalisers report to the same hook, and their errors spoil no value.
fn is_from_callback(report: &Bound<PyAny>) -> PyResult<bool> {
    // Numba and Cython give the function's name in place of an object.
    if let Ok(name) = report.getattr("object")?.cast::<PyString>() {
        return Ok(!name.to_cow()?.contains("__dealloc__"));
    }
    let message = report.getattr("err_msg")?.to_string();
    Ok(message.contains("ctypes callback") || message.contains("cffi callback"))
}
