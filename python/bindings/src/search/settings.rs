//! The Rust side of `steadfit.DE` and `steadfit.GA`.

use std::collections::BTreeMap;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use steadfit::search::{Classic, Crossover, DeSettings, GaSettings, Method, Mutant, Strategy};
use strum::VariantArray;

/// Each classic strategy, under SciPy's name for it.
fn classic_kinds() -> impl Iterator<Item = (String, Mutant, Crossover)> {
    Mutant::VARIANTS.iter().flat_map(|&mutant| {
        Crossover::VARIANTS.iter().map(move |&cross| (format!("{mutant}{cross}"), mutant, cross))
    })
}

/// The fewest members for each classic strategy.
#[pyfunction]
pub fn classic_strategies() -> BTreeMap<String, usize> {
    classic_kinds().map(|(name, mutant, _)| (name, mutant.min_population())).collect()
}

/// Settings that Python has checked, converted once so that each fit only copies them.
#[pyclass(frozen, name = "Method", module = "steadfit._core.search")]
pub struct PyMethod(pub Method);

#[pymethods]
impl PyMethod {
    #[staticmethod]
    fn adaptive(population: Option<usize>, generations: Option<usize>) -> Self {
        Self(Method::De(DeSettings { strategy: Strategy::Adaptive, population, generations }))
    }

    #[staticmethod]
    fn classic(
        population: Option<usize>,
        generations: Option<usize>,
        strategy: &str,
        mutation: (f64, f64),
        recombination: f64,
        immediate: bool,
    ) -> PyResult<Self> {
        let (_, mutant, crossover) = (classic_kinds().find(|(name, ..)| name == strategy))
            .ok_or_else(|| PyValueError::new_err(format!("there is no strategy {strategy:?}")))?;
        let rule = Classic { mutant, crossover, mutation, recombination, immediate };
        Ok(Self(Method::De(DeSettings {
            strategy: Strategy::Classic(rule),
            population,
            generations,
        })))
    }

    #[staticmethod]
    fn genetic(
        population: usize,
        generations: Option<usize>,
        crossover: f64,
        mutation: Option<f64>,
        elites: usize,
        precision: Option<f64>,
    ) -> Self {
        Self(Method::Ga(GaSettings {
            population,
            generations,
            crossover,
            mutation,
            elites,
            precision,
        }))
    }
}

/// The settings of a `steadfit.DE` or a `steadfit.GA`.
pub fn method(search: &Bound<PyAny>) -> PyResult<Method> {
    let converted = search.getattr_opt(intern!(search.py(), "_method"))?;
    match converted.as_ref().and_then(|converted| converted.cast::<PyMethod>().ok()) {
        Some(converted) => Ok(converted.get().0),
        None => Err(PyTypeError::new_err(format!(
            "search must be a steadfit.DE(...) or a steadfit.GA(...); got {search:?}"
        ))),
    }
}

/// The settings of a `steadfit.GA`.
pub fn ga_settings(search: &Bound<PyAny>) -> PyResult<GaSettings> {
    match method(search) {
        Ok(Method::Ga(settings)) => Ok(settings),
        _ => {
            Err(PyTypeError::new_err(format!("search must be a steadfit.GA(...); got {search:?}")))
        }
    }
}
