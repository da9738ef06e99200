//! Chooses a structure, its orders and its delays.
use super::*;
pub struct Ranked {
    pub blocks: Vec<crate::model::Block>,
    pub score: f64,
}
pub fn choose(
    _data: &[Recording],
    _settings: &Settings,
    _runtime: &Runtime,
) -> Result<(Fit, Vec<Ranked>)> {
    Err(crate::Error::Invalid("give a model".into()))
}
