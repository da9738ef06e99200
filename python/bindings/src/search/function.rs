//! A user's function, and how to call it.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use super::compiled::Pointer;

#[pyclass(frozen, module = "steadfit._core.search")]
pub struct Function {
    pub callable: Py<PyAny>,
    pub form: Form,
    /// `read(returned, count)` gives `count` floats, or says what is wrong with the return value.
    pub read: Py<PyAny>,
}

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Form {
    /// A number for a candidate.
    Scalar,
    /// An array for a matrix of candidates.
    Vectorized,
    /// An iterable of numbers for a matrix of candidates.
    Mapped,
    #[strum(disabled)]
    Compiled { pointer: Pointer, stack_bytes: usize },
}

#[pymethods]
impl Function {
    #[new]
    fn new(callable: Py<PyAny>, form: &str, read: Py<PyAny>) -> PyResult<Self> {
        let form = form.parse().map_err(|_| PyValueError::new_err("there is no such form"))?;
        Ok(Self { callable, form, read })
    }

    /// `callable` is a `scipy.LowLevelCallable`, whose first item is its capsule.
    #[staticmethod]
    fn compiled(callable: Bound<PyTuple>, stack_bytes: usize) -> PyResult<Self> {
        let pointer = Pointer::new(callable.get_item(0)?.cast::<PyCapsule>()?)?;
        let (form, read) = (Form::Compiled { pointer, stack_bytes }, callable.py().None());
        Ok(Self { callable: callable.into_any().unbind(), form, read })
    }
}
