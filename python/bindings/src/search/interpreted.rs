//! A Python callable as an objective.

use std::time::Instant;

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use steadfit::Result;
use steadfit::search::{Batch, Objective, check_deadline};

use super::candidates::{Arrays, Decoder};
use super::function::{Form, Function};
use super::unraisable;
use crate::boundary::{elements, from_python};

pub struct Interpreted<'a, 'py, D: Decoder> {
    function: &'a Function,
    callable: &'a Bound<'py, PyAny>,
    decoder: &'a D,
    arrays: Arrays<'py, D>,
    deadline: Option<Instant>,
    /// Whether an exception that compiled code swallows during a call fails that call.
    catches: bool,
}

impl<'a, 'py, D: Decoder> Interpreted<'a, 'py, D> {
    pub fn new(
        py: Python<'py>,
        function: &'a Function,
        decoder: &'a D,
        deadline: Option<Instant>,
    ) -> Self {
        let callable = function.callable.bind(py);
        Self { function, callable, decoder, arrays: Arrays::new(py), deadline, catches: false }
    }

    /// A constraint is always called through Python, so it is there that a compiled one fails.
    pub fn constraint(py: Python<'py>, function: &'a Function, decoder: &'a D) -> Self {
        Self { catches: true, ..Self::new(py, function, decoder, None) }
    }

    fn call(&mut self, genes: &[D::Gene], shape: &[usize]) -> Result<Bound<'py, PyAny>> {
        let candidates = self.arrays.filled(self.decoder, genes, shape).map_err(from_python)?;
        let call = || self.callable.call1((candidates,)).map_err(from_python);
        if !self.catches {
            return call();
        }
        unraisable::catching(|caught| {
            let returned = call();
            caught.check().and(returned)
        })
    }

    fn number(&self, returned: &Bound<PyAny>) -> Result<f64> {
        if let Ok(float) = returned.cast::<PyFloat>() {
            return Ok(float.value());
        }
        if let Ok(integer) = returned.extract::<i64>() {
            return Ok(integer as f64);
        }
        let mut value = [0.0];
        self.numbers(returned, &mut value)?;
        Ok(value[0])
    }

    fn numbers(&self, returned: &Bound<PyAny>, values: &mut [f64]) -> Result<()> {
        if copy(returned, values, |value: f64| value) || copy(returned, values, |n: i64| n as f64) {
            return Ok(());
        }
        let clean = self.function.read.bind(returned.py()).call1((returned, values.len()));
        let is_read = copy(&clean.map_err(from_python)?, values, |value: f64| value);
        steadfit::ensure!(is_read, "the objective's values could not be read");
        Ok(())
    }
}

/// Copies a plain array of `T` with one element a value. Anything else is left to Python.
fn copy<T: Element + Copy>(
    returned: &Bound<PyAny>,
    values: &mut [f64],
    to_float: impl Fn(T) -> f64,
) -> bool {
    let array =
        returned.cast_exact::<PyArray1<T>>().ok().and_then(|array| array.try_readonly().ok());
    let Some(found) = array.as_ref().and_then(|array| elements(array).ok()) else { return false };
    if found.len() == values.len() {
        values.iter_mut().zip(found).for_each(|(value, &found)| *value = to_float(found));
    }
    found.len() == values.len()
}

impl<D: Decoder> Objective<D::Gene> for Interpreted<'_, '_, D> {
    fn score(&mut self, batch: Batch<D::Gene>, scores: &mut [f64]) -> Result<()> {
        let shape = [scores.len(), self.decoder.items()];
        if let Form::Scalar = self.function.form {
            for (genes, score) in batch.genes.chunks_exact(batch.width).zip(scores) {
                let returned = self.call(genes, &shape[1..])?;
                *score = self.number(&returned)?;
                // A function that is not written in Python does not hear Ctrl-C by itself.
                returned.py().check_signals().map_err(from_python)?;
                check_deadline(self.deadline)?;
            }
            return Ok(());
        }
        let returned = self.call(batch.genes, &shape)?;
        if let Form::Vectorized = self.function.form {
            return self.numbers(&returned, scores);
        }
        let miscount = || {
            let message =
                "workers, called as workers(f, candidates), must give one value a candidate";
            from_python(PyValueError::new_err(message))
        };
        let mut results = returned.try_iter().map_err(|_| miscount())?;
        for score in scores {
            *score = self.number(&results.next().ok_or_else(miscount)?.map_err(from_python)?)?;
            check_deadline(self.deadline)?;
        }
        results.next().map_or(Ok(()), |_| Err(miscount()))
    }
}
