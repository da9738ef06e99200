//! Models, `identify` and the simulation of a fit.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use steadfit::Error;
use steadfit::fit::evaluate::evaluate;
use steadfit::fit::identify::{self, Experience, Fit, Recording, Settings};
use steadfit::model::mlp::Mlp;
use steadfit::model::{self, Block, Lags, Shape};
use steadfit::simd::all_finite;

use crate::boundary::{detached, elements, to_python};
use crate::quick::{filled, plain, run};
use crate::search::settings::method;

/// A static function's name, its size, and a network's two activations.
type ShapeSpec = (String, usize, String, String);
/// A block's `(count, delay)` of each input, its feedback order, and its function, if any.
type BlockSpec = (Vec<(usize, usize)>, usize, Option<ShapeSpec>);
/// Models, each with its held-out error.
type Ranking = Vec<(Vec<BlockSpec>, f64)>;
/// The inputs, one a row, and the output.
type RecordingSpec<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>);
/// The cost, the search, the bounds, whether to reject outliers, and the seed.
type SettingsSpec<'py> =
    (String, Option<Bound<'py, PyAny>>, Option<PyReadonlyArray2<'py, f64>>, bool, u64);

fn shape_from((name, size, activation, output): ShapeSpec) -> steadfit::Result<Shape> {
    Ok(match name.as_str() {
        "Tanh" => Shape::Tanh,
        "Polynomial" => Shape::Polynomial { degree: size },
        "PiecewiseLinear" => Shape::Piecewise { knots: size },
        _ => Shape::Mlp(Mlp {
            hidden: size,
            activation: activation.parse()?,
            output: output.parse()?,
        }),
    })
}

fn block_from((lags, feedback, shape): BlockSpec) -> steadfit::Result<Block> {
    let lags: Vec<Lags> = lags.into_iter().map(|(count, delay)| Lags { count, delay }).collect();
    Ok(match shape.map(shape_from).transpose()? {
        None => Block::Filter { lags, poles: feedback },
        Some(shape) if lags.is_empty() => Block::Static(shape),
        Some(shape) => Block::Narx { lags, feedback, shape },
    })
}

fn spec_of(block: &Block) -> BlockSpec {
    let pairs = |lags: &[Lags]| lags.iter().map(|lags| (lags.count, lags.delay)).collect();
    let name = |activation| format!("{activation:?}").to_lowercase();
    let describe = |shape: &Shape| {
        let plain = |kind: &str, size| (kind.to_owned(), size, String::new(), String::new());
        Some(match *shape {
            Shape::Tanh => plain("Tanh", 0),
            Shape::Polynomial { degree } => plain("Polynomial", degree),
            Shape::Piecewise { knots } => plain("PiecewiseLinear", knots),
            Shape::Mlp(mlp) => {
                ("MLP".to_owned(), mlp.hidden, name(mlp.activation), name(mlp.output))
            }
        })
    };
    match block {
        Block::Filter { lags, poles } => (pairs(lags), *poles, None),
        Block::Static(shape) => (Vec::new(), 0, describe(shape)),
        Block::Narx { lags, feedback, shape } => (pairs(lags), *feedback, describe(shape)),
    }
}

fn recordings_from<'a>(specs: &'a [RecordingSpec], inputs: usize) -> PyResult<Vec<Recording<'a>>> {
    let borrow = |(u, y): &'a RecordingSpec| {
        if y.is_empty() || u.shape() != [inputs, y.len()] {
            return Err(PyValueError::new_err("the shapes of u and y do not match"));
        }
        Ok(Recording { inputs: elements(u)?.into(), output: elements(y)?.into() })
    };
    specs.iter().map(borrow).collect()
}

fn settings_from(
    (cost, search, bounds, reject_outliers, seed): SettingsSpec,
) -> PyResult<Settings> {
    let pairs = |bounds: PyReadonlyArray2<f64>| -> PyResult<_> {
        Ok(elements(&bounds)?.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect())
    };
    Ok(Settings {
        cost: cost.parse().map_err(to_python)?,
        search: search.as_ref().map(method).transpose()?,
        bounds: bounds.map(pairs).transpose()?,
        reject_outliers,
        seed,
    })
}

fn fields_of(py: Python, fit: Fit) -> PyResult<Bound<PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("params", fit.params.into_pyarray(py))?;
    fields.set_item("offset", fit.offset)?;
    fields.set_item("input_offset", fit.input_offsets.into_pyarray(py))?;
    fields.set_item("cost", fit.cost)?;
    fields.set_item("history", fit.history.into_pyarray(py))?;
    fields.set_item("residuals", fit.residuals.into_pyarray(py))?;
    fields.set_item("outliers", fit.outliers.into_pyarray(py))?;
    fields.set_item("stderr", fit.stderr.into_pyarray(py))?;
    fields.set_item("experience", fit.experience.map(|known| (known.noise, known.ranges)))?;
    fields.set_item("is_excited", fit.is_excited)?;
    Ok(fields)
}

/// A chain of blocks, wired for a number of inputs.
#[pyclass(frozen, module = "steadfit._core.identify")]
struct Model(model::Model);

impl Model {
    fn inputs<'a>(&self, u: &'a PyReadonlyArray2<f64>) -> PyResult<&'a [f64]> {
        if u.is_empty() || u.shape()[0] != self.0.inputs {
            return Err(PyValueError::new_err("u does not have the model's number of inputs"));
        }
        elements(u)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(blocks: Vec<BlockSpec>, inputs: usize) -> PyResult<Self> {
        let blocks = blocks.into_iter().map(block_from).collect::<steadfit::Result<_>>();
        blocks.and_then(|blocks| model::Model::new(blocks, inputs)).map(Self).map_err(to_python)
    }

    #[getter]
    fn n_params(&self) -> usize {
        self.0.n_params()
    }

    #[getter]
    fn n_signals(&self) -> usize {
        self.0.n_signals()
    }

    /// For each block, the first signal that it reads and how many it reads.
    #[getter]
    fn sources(&self) -> Vec<(usize, usize)> {
        (0..self.0.blocks.len())
            .map(|block| self.0.block_sources(block))
            .map(|s| (s.start, s.len()))
            .collect()
    }

    fn check(&self, params: PyReadonlyArray1<f64>) -> PyResult<()> {
        self.0.check(elements(&params)?).map_err(to_python)
    }

    fn evaluate<'py>(
        &self,
        params: PyReadonlyArray2<'py, f64>,
        u: PyReadonlyArray2<'py, f64>,
        outputs: Bound<'py, PyArray2<f64>>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (py, inputs, rows) = (u.py(), self.inputs(&u)?, elements(&params)?);
        if params.shape() != [outputs.shape()[0], self.0.n_params()]
            || outputs.shape()[1] != u.shape()[1]
        {
            return Err(PyValueError::new_err("params or outputs has the wrong shape"));
        }
        let mut outputs = outputs.try_readwrite()?;
        let outputs = outputs.as_slice_mut()?;
        detached(py, threads, None, |runtime| evaluate(&self.0, rows, inputs, outputs, runtime))
    }

    /// The output for one input, or `None` unless both arrays are plain, valid and of the right
    /// shapes. On a short input, validation in Python would take longer than the simulation.
    fn evaluate_if_clean<'py>(
        &self,
        params: &Bound<'py, PyAny>,
        u: &Bound<'py, PyAny>,
        most_outputs: usize,
        threads: Option<usize>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, model, count) = (u.py(), &self.0, self.0.n_params());
        let (Some((params, shape)), Some((input, &[len]))) = (plain(params), plain(u)) else {
            return Ok(None);
        };
        let fits = model.inputs == 1 && matches!(*shape, [last] | [_, last] if last == count);
        if !fits || (params.len() / count).saturating_mul(len) > most_outputs || !all_finite(params)
        {
            return Ok(None);
        }
        let fill = |outputs: &mut [f64]| {
            run(py, params.len() * len, threads, |runtime| {
                match evaluate(model, params, input, outputs, runtime) {
                    Err(Error::Invalid(_)) => Ok(false),
                    outcome => outcome.map(|()| true),
                }
            })
        };
        let (outputs, is_valid) = match *shape {
            [candidates, _] => filled(py, (candidates, len), fill)?,
            _ => filled(py, len, fill)?,
        };
        Ok(is_valid.then_some(outputs))
    }

    fn identify<'py>(
        &self,
        py: Python<'py>,
        recordings: Vec<RecordingSpec<'py>>,
        settings: SettingsSpec<'py>,
        refine: bool,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (data, settings) =
            (recordings_from(&recordings, self.0.inputs)?, settings_from(settings)?);
        let fit = if refine { identify::identify } else { identify::search_only };
        fields_of(
            py,
            detached(py, threads, progress.as_ref(), |runtime| {
                fit(&self.0, &data, &settings, runtime)
            })?,
        )
    }

    /// `fixed` holds the parameters and the offset.
    fn simulate<'py>(
        &self,
        fixed: Vec<f64>,
        u: PyReadonlyArray2<'py, f64>,
        first: PyReadonlyArray1<'py, f64>,
        experience: (f64, Vec<(f64, f64)>),
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (inputs, first) = (self.inputs(&u)?, elements(&first)?);
        let experience = Experience { noise: experience.0, ranges: experience.1 };
        let response = detached(u.py(), Some(1), None, |runtime| {
            identify::simulate(&self.0, &fixed, inputs, first, &experience, runtime)
        })?;
        Ok(response.into_pyarray(u.py()))
    }

    /// The noise and the signals' ranges, for a fit that did not gather them.
    fn experience(
        &self,
        py: Python,
        params: Vec<f64>,
        recordings: Vec<RecordingSpec>,
    ) -> PyResult<(f64, Vec<(f64, f64)>)> {
        let data = recordings_from(&recordings, self.0.inputs)?;
        let known = detached(py, Some(1), None, |runtime| {
            Experience::from_rest(&self.0, &params, &data, runtime)
        })?;
        Ok((known.noise, known.ranges))
    }
}

/// The fit of the best model, and every model tried with its held-out score, the best first.
#[pyfunction]
fn choose<'py>(
    py: Python<'py>,
    recordings: Vec<RecordingSpec<'py>>,
    inputs: usize,
    settings: SettingsSpec<'py>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Bound<'py, PyDict>, Ranking)> {
    let (data, settings) = (recordings_from(&recordings, inputs)?, settings_from(settings)?);
    let (fit, ranking) = detached(py, threads, progress.as_ref(), |runtime| {
        identify::choose(&data, &settings, runtime)
    })?;
    let ranking =
        ranking.iter().map(|entry| (entry.blocks.iter().map(spec_of).collect(), entry.score));
    Ok((fields_of(py, fit)?, ranking.collect()))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Model>()?;
    module.add_function(wrap_pyfunction!(choose, module)?)
}
