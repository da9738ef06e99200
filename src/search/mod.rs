//! Evolutionary searches. They see only a batch objective, and always minimise it.

mod algorithm;
pub(crate) mod de;
mod driver;
pub(crate) mod ga;
mod limits;
mod method;
mod objective;
mod problem;
pub(crate) mod random;
pub(crate) mod run;
mod score;
mod space;
mod stop;
#[cfg(test)]
mod tests;

pub use algorithm::{Convergence, Search, Tolerance};
pub use de::{Classic, Crossover, DeSettings, Mutant, Strategy};
pub use driver::{Outcome, Pause, SharedRun};
pub use ga::{Ga, GaSettings, Layout};
pub use limits::{MAX_GENES, MAX_POPULATION, check_size};
pub use method::{AnyRun, Method, RealSearch, minimize, minimize_bits};
pub use objective::{Batch, Objective, one_by_one};
pub use problem::{Problem, check_deadline};
pub use run::Run;
pub use score::Score;
pub use space::Space;
pub use stop::{Reason, Stop};
