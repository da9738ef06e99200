//! What residuals say of the noise: its scale and how that varies, its ties, its colour in time,
//! and which are outliers.

mod arma;
mod colour;
mod disturbance;
mod evidence;
mod judge;
mod likelihood;
mod model;
pub mod outliers;
mod rounds;
mod scale;
mod selection;
mod variation;

pub use arma::{Arma, MAX_ARMA_ORDER, State, Tracker};
pub use colour::{autocovariances, autoregression, coloured, has_pattern};
pub use disturbance::{Disturbance, Event, Whitening};
pub use evidence::{Evidence, Residuals, Source, beyond_rounding};
pub use judge::COARSE;
pub use model::{Description, Noise};
pub use scale::{THRESHOLD, active_scale, local_scales, location_and_scale, m_scale, scale};
pub use variation::{Law, Variation};

#[cfg(test)]
mod tests;
