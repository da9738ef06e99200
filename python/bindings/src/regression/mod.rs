//! Rank regression and curve fitting.

mod curve;
mod rank;

use pyo3::prelude::*;
use strum::VariantNames;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("SCORES", steadfit::cost::Scores::VARIANTS)?;
    module.add_function(wrap_pyfunction!(curve::fit_curve, module)?)?;
    module.add_class::<rank::RankFit>()?;
    module.add_function(wrap_pyfunction!(rank::fit_rank, module)?)
}
