//! Compiled objectives, which run on several threads without the interpreter.

use std::ffi::{c_int, c_long, c_void};
use std::mem::transmute;
use std::ptr::with_exposed_provenance_mut;
use std::time::Instant;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use steadfit::search::{Batch, Objective, check_deadline};
use steadfit::{Result, Runtime, require_memory};

use super::candidates::Decoder;
use super::unraisable;
use crate::shutdown::parked_at_exit;

/// The work that a thread takes at a time: enough to hide the queue, and little enough to share.
const CHUNK_NANOS: f64 = 20_000.0;

/// The function in the capsule of a `scipy.LowLevelCallable`, which names it by its signature.
#[derive(Clone, Copy)]
pub struct Pointer {
    address: usize,
    /// On Windows, ctypes calls an `int` a `long`.
    takes_long: bool,
    /// The address of the user's data, if the function takes it.
    data: Option<usize>,
}

impl Pointer {
    pub fn new(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        let signatures = [
            (c"double (int, double *)", false, false),
            (c"double (int, double *, void *)", false, true),
            (c"double (long, double *)", true, false),
            (c"double (long, double *, void *)", true, true),
        ];
        for (name, takes_long, takes_data) in signatures {
            if let Ok(function) = capsule.pointer_checked(Some(name)) {
                let data = takes_data.then_some(capsule.context()?.expose_provenance());
                return Ok(Self {
                    address: function.as_ptr().expose_provenance(),
                    takes_long,
                    data,
                });
            }
        }
        Err(PyTypeError::new_err(
            "a compiled objective must have the signature double (int, double *) \
             or double (int, double *, void *), with a C int (numba.types.intc) or long",
        ))
    }

    fn call(self, x: &mut [f64]) -> f64 {
        if self.takes_long {
            self.call_with(x.len() as c_long, x)
        } else {
            self.call_with(x.len() as c_int, x)
        }
    }

    #[allow(unsafe_code)]
    fn call_with<Count>(self, count: Count, x: &mut [f64]) -> f64 {
        type Plain<Count> = unsafe extern "C" fn(Count, *mut f64) -> f64;
        type WithData<Count> = unsafe extern "C" fn(Count, *mut f64, *mut c_void) -> f64;
        let (function, x) = (with_exposed_provenance_mut(self.address), x.as_mut_ptr());
        // SAFETY: the capsule names this signature, the caller keeps the function alive, and it is
        // given its own `count` numbers.
        unsafe {
            match self.data.map(with_exposed_provenance_mut) {
                None => transmute::<*mut c_void, Plain<Count>>(function)(count, x),
                Some(data) => transmute::<*mut c_void, WithData<Count>>(function)(count, x, data),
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
        // A candidate as it decodes, the same as floats, and the time spent.
        let scratch = || (Vec::new(), Vec::new(), 0.0);
        let work = |(decoded, x, busy): &mut (Vec<_>, Vec<_>, f64), chunk: (&[_], &mut [f64])| {
            runtime.check()?;
            if x.is_empty() {
                require_memory(2 * items)?;
                (*decoded, *x) = (vec![D::Item::default(); items], vec![0.0; items]);
            }
            let started = Instant::now();
            unraisable::catching(|caught| {
                for (genes, score) in chunk.0.chunks_exact(batch.width).zip(chunk.1) {
                    decoder.decode(genes, decoded);
                    x.iter_mut().zip(&*decoded).for_each(|(x, &item)| *x = item.into());
                    let value = pointer.call(x);
                    caught.check()?;
                    *score = value;
                }
                *busy += started.elapsed().as_nanos() as f64;
                check_deadline(deadline)
            })
        };
        runtime.for_each_with(nanos * count, chunks, &mut threads, scratch, |scratch, chunk| {
            // A ctypes callback runs Python on whichever thread calls it.
            parked_at_exit(|| work(scratch, chunk))
        })?;
        // Threads that stop at the deadline report nothing, though they leave candidates unscored.
        check_deadline(deadline)?;
        *self.nanos = Some(threads.iter().map(|(.., busy)| busy).sum::<f64>() / count);
        Ok(())
    }
}
