//! Data as fits hold it: observations and their weights, units, ties and subsamples.

mod bins;
mod features;
mod matrix;
mod observations;
mod order;
mod recording;
mod replicates;
mod subsample;
mod ties;
mod units;
mod warp;
mod weights;

pub use bins::{Binned, Cells, Cuts, MAX_BINS};
pub use features::{Feature, Features, Reading, candidates};
pub use matrix::{ByColumn, Entries, Matrix};
pub use observations::{Observations, either, is_mask, kept, repeated, spread, without};
pub use order::{
    MEDIAN_MAGNITUDE, at_rank, central_range, median_magnitude, mode, quantile, range, sorted,
};
pub use recording::Recording;
pub use replicates::Groups;
pub use subsample::{SAMPLE, excerpt, picked, representatives, sample_of, stratified, thinned};
pub use ties::{INNER_PILE, Pile, Ties};
pub use units::{Affine, Extent, FARTHEST};
pub use warp::{Warp, to_grid};
pub use weights::Weights;
