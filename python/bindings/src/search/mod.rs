//! The searches on a Python user's own objective.

mod candidates;
mod compiled;
mod objective;
mod run;
pub mod settings;

use pyo3::prelude::*;

/// Refuses a population that is too large, for callers that would allocate it first.
#[pyfunction]
fn check_size(population: usize, width: usize) -> PyResult<()> {
    steadfit::search::check_size(population, 1, width).map_err(crate::boundary::to_python)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_size, module)?)?;
    module.add_class::<settings::PyMethod>()?;
    module.add_class::<objective::Function>()?;
    module.add_class::<run::State>()
}
