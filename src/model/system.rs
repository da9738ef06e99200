//! What can be simulated: `x' = f(x, u, p)` and `y = g(x, u, p)`, with any number of outputs.

use std::ops::Range;

use crate::{Result, Runtime};

/// The most samples that a system advances at a time, so that its signals stay in cache.
pub const CHUNK: usize = 256;
/// The samples times parameters between looks at the clock, for Ctrl-C.
const WORK_PER_CHECK: usize = 1 << 17;

/// What a column of derivatives is by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Param(usize),
    /// An entry of the initial state.
    State(usize),
    /// Left for the caller to fill.
    Spare,
}

/// It holds nothing that changes. A run lives in a `State`, which its caller owns, and may clone,
/// keep, and advance by any number of samples at a time.
pub trait System: Sync {
    /// The parameters, all that the system remembers, and the outputs of the latest chunk.
    type State: Clone;
    /// The derivatives of a state, by some columns.
    type Sensitivity;

    fn n_inputs(&self) -> usize;
    fn n_outputs(&self) -> usize;
    fn n_params(&self) -> usize;
    /// The entries of an initial state.
    fn n_states(&self) -> usize;

    /// The first samples, which depend on inputs from before the record, whatever the state.
    fn lead_in(&self) -> usize {
        0
    }

    /// Moves parameters to where the system is defined.
    fn repair(&self, _params: &mut [f64]) {}

    /// Room for a run, which [`Self::reset`] has yet to start.
    fn state(&self) -> Self::State;

    /// Starts a run from an `initial` state, or else from rest.
    fn reset(&self, state: &mut Self::State, params: &[f64], initial: Option<&[f64]>);

    /// Runs on through at most [`CHUNK`] samples of `inputs`, which holds one input after another.
    fn advance(&self, state: &mut Self::State, inputs: &[f64], samples: Range<usize>);

    /// One output over the latest chunk.
    fn output<'s>(&self, state: &'s Self::State, output: usize) -> &'s [f64];

    fn sensitivity(&self, columns: Vec<Column>) -> Self::Sensitivity;

    /// Carries the derivatives through the latest chunk. They must have seen all since the reset.
    fn differentiate(&self, state: &Self::State, sensitivity: &mut Self::Sensitivity);

    /// One output's columns over the latest chunk, and the stride between them. Each has room for
    /// [`CHUNK`] values, and is finite up to a whole vector.
    fn jacobian<'s>(
        &self,
        sensitivity: &'s mut Self::Sensitivity,
        output: usize,
    ) -> (&'s mut [f64], usize);

    /// Advances through the first `len` samples of `inputs`, and shows `visit` each chunk.
    fn run(
        &self,
        state: &mut Self::State,
        inputs: &[f64],
        len: usize,
        runtime: &Runtime,
        mut visit: impl FnMut(&Self::State, Range<usize>),
    ) -> Result<()> {
        let every = (WORK_PER_CHECK / (CHUNK * (self.n_params() + 1))).max(1);
        for (index, start) in (0..len).step_by(CHUNK).enumerate() {
            let chunk = start..len.min(start + CHUNK);
            self.advance(state, inputs, chunk.clone());
            visit(state, chunk);
            if (index + 1) % every == 0 {
                runtime.check()?;
            }
        }
        Ok(())
    }
}
