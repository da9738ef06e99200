//! The searches on a Python user's own objective.

mod candidates;
mod compiled;
mod drive;
mod function;
mod interpreted;
mod run;
pub mod settings;
mod unraisable;

use pyo3::prelude::*;

/// Refuses a population that is too large, for callers that would allocate it first.
#[pyfunction]
fn check_size(population: usize, width: usize) -> PyResult<()> {
    steadfit::search::check_size(population, 1, width).map_err(crate::boundary::to_python)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_size, module)?)?;
    module.add_function(wrap_pyfunction!(settings::classic_strategies, module)?)?;
    module.add_class::<settings::PyMethod>()?;
    module.add_class::<function::Function>()?;
    module.add_class::<run::State>()
}
