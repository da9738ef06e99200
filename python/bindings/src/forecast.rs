//! A fit at work: its disturbance along a log, and its monitor.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pythonize::{depythonize, pythonize};
use steadfit::fit::identify::{self, Watch};
use steadfit::model::Model;
use steadfit::noise::{Arma, Disturbance};

use crate::boundary::{detached, elements, to_python};

fn arma_from(noise: &Bound<PyAny>) -> PyResult<Arma> {
    let arma: Arma = depythonize(noise)?;
    arma.check().map(|()| arma).map_err(to_python)
}

type Pair<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>);

/// Each of some residuals as foretold from `horizon` samples before, and the variance of each as
/// foretold from all before it, in those of an innovation.
#[pyfunction]
fn foretell<'py>(
    noise: &Bound<'py, PyAny>,
    scale: f64,
    residuals: PyReadonlyArray1<f64>,
    horizon: usize,
) -> PyResult<Pair<'py>> {
    let (py, arma, residuals) = (noise.py(), arma_from(noise)?, elements(&residuals)?);
    let (foretold, variances) = detached(py, Some(1), None, |_| {
        let weights =
            Vec::from_iter(residuals.iter().map(|residual| f64::from(residual.is_finite())));
        let disturbance = Disturbance::screen(arma, scale, &[residuals.len()], residuals, &weights);
        let mut variances = Vec::new();
        disturbance
            .follow(|t| Some(residuals[t]), |_, (_, variance), _, _| variances.push(variance));
        Ok((disturbance.foretell(residuals, horizon.max(1)), variances))
    })?;
    Ok((foretold.into_pyarray(py), variances.into_pyarray(py)))
}

/// What a monitor makes of one sample.
#[pyclass(frozen, get_all, module = "steadfit._core.identify")]
struct Reading {
    /// The output that the samples before foretold.
    expected: f64,
    /// Whether the measured one is far from that.
    outlier: bool,
    /// Whether it has kept to one side for longer than chance would have it.
    alarm: bool,
}

#[pymethods]
impl Reading {
    fn __repr__(&self) -> String {
        let [outlier, alarm] =
            [self.outlier, self.alarm].map(|flag| if flag { "True" } else { "False" });
        format!("Reading(expected={}, outlier={outlier}, alarm={alarm})", self.expected)
    }
}

#[derive(FromPyObject)]
enum Inputs {
    One(f64),
    Several(Vec<f64>),
}

/// A fit beside a live plant. `Fit.monitor` makes one.
#[pyclass(module = "steadfit._core.identify")]
struct Monitor(identify::Monitor);

#[pymethods]
impl Monitor {
    #[new]
    fn new(
        blocks: &Bound<PyAny>,
        inputs: usize,
        watch: &Bound<PyAny>,
        past: Vec<f64>,
    ) -> PyResult<Self> {
        let model = Model::new(depythonize(blocks)?, inputs).map_err(to_python)?;
        identify::Monitor::new(model, depythonize(watch)?, &past).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn start(
        blocks: &Bound<PyAny>,
        fixed: Vec<f64>,
        input_offsets: Vec<f64>,
        noise: &Bound<PyAny>,
        scale: f64,
        settling: usize,
    ) -> PyResult<Self> {
        let model = Model::new(depythonize(blocks)?, input_offsets.len()).map_err(to_python)?;
        let watch = Watch::new(&fixed, input_offsets, &arma_from(noise)?, scale, settling);
        identify::Monitor::new(model, watch, &[]).map(Self).map_err(to_python)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let identify::Monitor { model, signals, watch } = &self.0;
        (pythonize(py, &model.blocks)?, model.inputs, pythonize(py, watch)?, signals.past())
            .into_pyobject(py)
    }

    /// Takes the present input, or one for each, and the present output. NaN marks a missing one.
    fn update(&mut self, u: Inputs, y: f64) -> PyResult<Reading> {
        let outcome = match u {
            Inputs::One(u) => self.0.update(&[u], y),
            Inputs::Several(u) => self.0.update(&u, y),
        };
        outcome
            .map(|(expected, outlier, alarm)| Reading { expected, outlier, alarm })
            .map_err(to_python)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Monitor>()?;
    module.add_class::<Reading>()?;
    module.add_function(wrap_pyfunction!(foretell, module)?)
}
