//! Rank regression and curve fitting.

mod curve;
mod noise;
mod rank;

use std::str::FromStr;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use strum::VariantNames;

fn named<T: FromStr>(name: &str) -> PyResult<T> {
    name.parse().map_err(|_| PyValueError::new_err(format!("there is nothing called '{name}'")))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("SCORES", steadfit::cost::Scores::VARIANTS)?;
    module.add_function(wrap_pyfunction!(curve::fit_curve, module)?)?;
    module.add("NOISES", steadfit::noise::Law::VARIANTS)?;
    module.add_function(wrap_pyfunction!(noise::relative_scales, module)?)?;
    module.add_function(wrap_pyfunction!(rank::dispersion, module)?)?;
    module.add_function(wrap_pyfunction!(rank::fit_rank, module)?)
}
