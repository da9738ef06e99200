//! What residuals say of the noise: its scale, its colour in time, and which are outliers.

mod colour;
pub mod outliers;
mod scale;

pub use colour::{autoregression, has_pattern};
pub use scale::{THRESHOLD, active_scale, location_and_scale, m_scale, scale};

#[cfg(test)]
mod tests;
