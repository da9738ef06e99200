//! Rank regression and curve fitting.

mod curve;
mod rank;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_ROWS", steadfit::fit::rank::MAX_ROWS)?;
    module.add_class::<curve::Task>()?;
    module.add_class::<rank::RankFit>()?;
    module.add_function(wrap_pyfunction!(rank::fit_rank, module)?)
}
