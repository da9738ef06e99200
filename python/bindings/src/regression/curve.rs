use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use steadfit::fit::curve::{self, Settings, Start};

use crate::boundary::{detached, elements, from_python, to_python};

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// The parameters, their covariance, the residuals, the outliers and the cost.
type Fit<'py> = (Array<'py, f64>, Array<'py, f64>, Array<'py, f64>, Array<'py, bool>, f64);

/// One curve fit: a search, perhaps on a part of the data, and then a finish on all of it.
#[pyclass(name = "CurveTask", module = "steadfit._core.regression")]
pub struct Task {
    settings: Settings,
    start: Option<Start>,
}

#[pymethods]
impl Task {
    #[new]
    fn new(
        samples: usize,
        bounds: Vec<[f64; 2]>,
        guess: Option<Vec<f64>>,
        cost: &str,
        reject_outliers: bool,
        seed: u64,
    ) -> PyResult<Self> {
        let bounds = bounds.into_iter().map(Into::into).collect();
        let cost = cost.parse().map_err(to_python)?;
        let settings = Settings { bounds, guess, cost, reject_outliers, seed };
        settings.check(samples).map_err(to_python)?;
        Ok(Self { settings, start: None })
    }

    fn search(
        &mut self,
        py: Python,
        function: Py<PyAny>,
        y: PyReadonlyArray1<f64>,
        x: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Vec<f64>> {
        let (y, x) = (elements(&y)?, x.as_ref().map(elements).transpose()?);
        let start = detached(py, Some(1), None, |runtime| {
            curve::search(&mut calling(&function), y, x, &self.settings, runtime)
        })?;
        Ok(self.start.insert(start).params.clone())
    }

    fn finish<'py>(
        &self,
        py: Python<'py>,
        function: Py<PyAny>,
        y: PyReadonlyArray1<f64>,
        x: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Fit<'py>> {
        let start = self.start.as_ref().ok_or_else(|| PyValueError::new_err("search first"))?;
        let (y, x) = (elements(&y)?, x.as_ref().map(elements).transpose()?);
        let fit = detached(py, Some(1), None, |runtime| {
            curve::finish(&mut calling(&function), y, x, start, &self.settings, runtime)
        })?;
        let [params, covariance, residuals] =
            [fit.params, fit.covariance, fit.residuals].map(|values| values.into_pyarray(py));
        Ok((params, covariance, residuals, fit.outliers.into_pyarray(py), fit.cost))
    }
}

fn calling(function: &Py<PyAny>) -> impl FnMut(&[f64], &mut [f64]) -> steadfit::Result<()> {
    |params, output| {
        Python::attach(|py| {
            let values: PyReadonlyArray1<f64> =
                function.call1(py, (PyArray1::from_slice(py, params),))?.extract(py)?;
            let values = elements(&values)?;
            if values.len() != output.len() {
                return Err(PyValueError::new_err("f must return one value for each entry of y"));
            }
            output.copy_from_slice(values);
            Ok(())
        })
        .map_err(from_python)
    }
}
