//! A function of its own last outputs and of the inputs' lags.

use serde::{Deserialize, Serialize};

use super::Block;
use super::wiring::{AddNode, Blueprint, Dynamics, Excitation, Lags};
use crate::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Narx {
    pub na: usize,
    #[serde(flatten)]
    pub lags: Lags,
    pub f: Box<Block>,
}

impl Blueprint for Narx {
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
        let taps = self.lags.taps(sources)?;
        Ok(vec![add(self.f.joint_kernel(self.na + taps.len(), self.na)?, self.na, taps)?])
    }

    fn dynamics(&self) -> Dynamics {
        Dynamics::Nonlinear(self.lags.clone(), self.na)
    }

    fn excitation(&self, _inputs: usize) -> Excitation {
        Excitation::Lags(self.lags.nb.clone(), self.na)
    }
}
