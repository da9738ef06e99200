//! Compiled objectives, which run on several threads without the interpreter.

use std::ffi::{c_int, c_void};
use std::time::Instant;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use steadfit::search::{Batch, Objective};
use steadfit::{Result, Runtime};

use super::candidates::Decoder;
use super::objective::in_time;

/// The work that a thread takes at a time: enough to hide the queue, and little enough to share.
const CHUNK_NANOS: f64 = 20_000.0;

type Plain = unsafe extern "C" fn(c_int, *mut f64) -> f64;
type WithData = unsafe extern "C" fn(c_int, *mut f64, *mut c_void) -> f64;

/// The function in the capsule of a `scipy.LowLevelCallable`.
#[derive(Clone, Copy)]
pub enum Pointer {
    Plain(Plain),
    /// With the address of the user's data.
    WithData(WithData, usize),
}

#[allow(unsafe_code)]
impl Pointer {
    pub fn new(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        if let Ok(address) = capsule.pointer_checked(Some(c"double (int, double *)")) {
            // SAFETY: SciPy names a capsule by the signature of its function.
            return Ok(Self::Plain(unsafe {
                std::mem::transmute::<*mut c_void, Plain>(address.as_ptr())
            }));
        }
        let address =
            capsule.pointer_checked(Some(c"double (int, double *, void *)")).map_err(|_| {
                PyTypeError::new_err(
                    "a compiled objective must have the signature double (int, double *) \
                 or double (int, double *, void *), with a C int (numba.types.intc)",
                )
            })?;
        // SAFETY: as above.
        let function = unsafe { std::mem::transmute::<*mut c_void, WithData>(address.as_ptr()) };
        Ok(Self::WithData(function, capsule.context()?.expose_provenance()))
    }

    fn call(self, x: &mut [f64]) -> f64 {
        let (count, x) = (x.len() as c_int, x.as_mut_ptr());
        // SAFETY: the caller keeps the function alive, and it is given its own `count` numbers.
        unsafe {
            match self {
                Self::Plain(function) => function(count, x),
                Self::WithData(function, data) => {
                    function(count, x, std::ptr::with_exposed_provenance_mut(data))
                }
            }
        }
    }
}

pub struct Compiled<'a, D: Decoder> {
    pub pointer: Pointer,
    pub decoder: &'a D,
    pub runtime: &'a Runtime<'a>,
    pub deadline: Option<Instant>,
    /// The time of one call, as last measured. It decides only how the work is shared.
    pub nanos: &'a mut Option<f64>,
}

impl<D: Decoder> Objective<D::Gene> for Compiled<'_, D> {
    fn score(&mut self, batch: Batch<D::Gene>, scores: &mut [f64]) -> Result<()> {
        let Self { pointer, decoder, runtime, deadline, .. } = *self;
        // Until it is timed, the function is taken to be slow.
        let nanos = self.nanos.unwrap_or(CHUNK_NANOS);
        let rows = ((CHUNK_NANOS / nanos) as usize).clamp(1, scores.len());
        let (count, items) = (scores.len() as f64, decoder.items());
        let chunks = batch.genes.chunks(rows * batch.width).zip(scores.chunks_mut(rows));
        let mut threads = Vec::new();
        let scratch = || (vec![D::Item::default(); items], vec![0.0; items], 0.0);
        runtime.for_each_with(
            nanos * count,
            chunks,
            &mut threads,
            scratch,
            |(items, x, busy), chunk| {
                runtime.check()?;
                let started = Instant::now();
                for (genes, score) in chunk.0.chunks_exact(batch.width).zip(chunk.1) {
                    decoder.decode(genes, items);
                    x.iter_mut().zip(&*items).for_each(|(x, &item)| *x = item.into());
                    *score = pointer.call(x);
                }
                *busy += started.elapsed().as_nanos() as f64;
                in_time(deadline)
            },
        )?;
        *self.nanos = Some(threads.iter().map(|(.., busy)| busy).sum::<f64>() / count);
        Ok(())
    }
}
