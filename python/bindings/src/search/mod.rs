//! The searches on a Python user's own objective.

pub mod settings;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<settings::PyMethod>()
}
