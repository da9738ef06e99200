//! Differential evolution. The strategies choose parents and survivors; `pool` makes the trials.

mod adaptive;
mod classic;
mod history;
mod pool;

pub use adaptive::AdaptiveDe;
pub use classic::{Classic, ClassicDe, Crossover, Mutant};
pub(crate) use history::SuccessHistory;
pub(crate) use pool::{Member, Pool, Probability, Quad, Trial};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DeSettings {
    pub strategy: Strategy,
    /// The adaptive strategy starts with this many and shrinks, unless `generations` is given.
    pub population: Option<usize>,
    pub generations: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    #[default]
    Adaptive,
    Classic(Classic),
}
