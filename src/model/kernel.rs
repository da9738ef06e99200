//! What the parts of a block have to provide: a [`Map`], and what a fit must know of it.

use std::fmt::Debug;
use std::ops::Range;

use super::map::Vectorized;
use crate::Result;
use crate::data::{Affine, Extent};

pub const MAX_PARAMS: usize = 4096;

pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;

/// A variable of a kernel: a signal, some samples ago.
#[derive(Clone, Copy, Debug)]
pub struct Tap {
    pub signal: usize,
    pub lag: usize,
}

/// What may not change about a signal, because a kernel downstream could not undo it.
#[derive(Clone, Copy, Default)]
pub struct Pinned {
    pub gain: bool,
    pub shift: bool,
}

/// The defaults suit a nonlinear map whose parameters are unconstrained.
pub trait Kernel: Vectorized + Debug + Send + Sync {
    /// Whether it is linear in its variables.
    fn is_linear(&self) -> bool {
        false
    }

    /// A rough time for one sample, beyond that of reading the parameters, to decide on threads.
    fn nanos(&self) -> f64 {
        0.2
    }

    // Rescaling.

    /// The parameters in which the output is linear, of `count` in all, apart from any constant.
    /// There are none if the output's scale is not the kernel's to choose.
    fn output_weights(&self, count: usize) -> Range<usize>;

    /// Rewrites `params` for a variable that now arrives changed. A linear kernel passes on
    /// what it cannot undo.
    fn substitute(&self, params: &mut [f64], variable: usize, change: Affine);

    /// Rewrites the constant terms for an output that changes, once the weights have their gain.
    fn change_constants(&self, _params: &mut [f64], _change: Affine) {}

    /// What it cannot undo about its feeds, if this much of its `output` is pinned.
    fn pins(&self, _output: Pinned) -> Pinned {
        Pinned::default()
    }

    /// The size of the term that an output weight multiplies, given those of the variables.
    fn term_size(&self, _weight: usize, _sizes: &[f64]) -> f64 {
        1.0
    }

    // Repair.

    /// Moves `params` to where the kernel is defined and stable.
    fn repair(&self, _params: &mut [f64]) {}

    /// Fails unless it can be simulated with `params`.
    fn check(&self, _params: &[f64]) -> Result<()> {
        Ok(())
    }

    /// Its knots, if some of its parameters are places along its variable.
    fn knots(&self) -> Option<&dyn Knots> {
        None
    }

    // Start.

    /// The range of each gene of a search that has no bounds, and how they become parameters.
    fn gene_range(&self) -> (f64, f64) {
        (-2.0, 2.0)
    }

    fn decode_genes(&self, _genes: &mut [f64]) {}

    /// Turns coordinates in [-1, 1] into plausible parameters for standard variables, on records
    /// of up to `longest` samples.
    fn decode_start(&self, _coordinates: &mut [f64], _longest: usize) {}

    /// Moves a nonlinear kernel from standard variables to those that have these `extents`.
    fn adapt(&self, params: &mut [f64], extents: &[Extent]) {
        for (variable, extent) in extents.iter().enumerate() {
            self.substitute(params, variable, Affine::about(extent.mean, extent.deviation));
        }
    }

    /// If it has no parameters to adapt, the size that its variable should be given at the start.
    fn wanted_size(&self) -> Option<f64> {
        None
    }

    /// Sets a nonlinear kernel to what is nearest to a linear one, where its variables lie.
    fn imitate(&self, _params: &mut [f64], _sum: &WeightedSum, _rng: &mut Generator) {}

    /// Whether another start by [`Self::imitate`] may lead to another optimum.
    fn has_random_start(&self) -> bool {
        false
    }
}

/// A linear kernel at work, for a nonlinear one to start from.
pub struct WeightedSum<'a> {
    pub weights: &'a [f64],
    pub variables: &'a [Extent],
    pub output: Extent,
    pub is_fed_back: bool,
}

/// Parameters that are places. Far from the data, nothing holds them. `visited` is the range that
/// the variable keeps to.
pub trait Knots {
    /// Slides knots into the range.
    fn confine(&self, params: &mut [f64], visited: [f64; 2]);

    /// The parameters that a step should leave alone, given the `pull` on each.
    fn held(&self, params: &[f64], pull: &[f64], visited: [f64; 2]) -> Vec<usize>;

    /// Moves redundant parameters to their standard places, which changes nothing, and lists them.
    fn standardise(&self, params: &mut [f64], extent: &Extent) -> Vec<usize>;
}
