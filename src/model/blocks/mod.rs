//! The blocks that users chain. Each has one file, and is listed below.
//!
//! A block's fields are those of its Python dataclass, and serde carries them across.

mod wiring;

use serde::{Deserialize, Serialize};
pub use wiring::{Blueprint, Dynamics, Excitation, Lags, PerInput};

macro_rules! blocks {
    ($($module:ident::$block:ident = $name:literal,)*) => {
        $(pub use $module::$block;)*

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "block")]
        pub enum Block {
            $(#[serde(rename = $name)] $block($block),)*
        }

        impl std::ops::Deref for Block {
            type Target = dyn Blueprint;

            fn deref(&self) -> &Self::Target {
                match self { $(Self::$block(block) => block,)* }
            }
        }
    };
}

pub mod fir;
pub mod mlp;
pub mod narx;
pub mod oe;
pub mod piecewise;
pub mod polynomial;
pub mod tanh;

blocks! {
    fir::Fir = "FIR",
    mlp::Mlp = "MLP",
    narx::Narx = "NARX",
    oe::Oe = "OE",
    piecewise::Piecewise = "PiecewiseLinear",
    polynomial::Polynomial = "Polynomial",
    tanh::Tanh = "Tanh",
}
