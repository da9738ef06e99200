//! Objectives and whole fits: the only place where models, costs and searches meet.

pub mod curve;
pub mod evaluate;
pub mod fir;
pub mod identify;
pub mod interval;
pub mod loss;
pub mod normal;
pub mod objective;
pub mod rank;
pub mod refine;
pub mod robust;
