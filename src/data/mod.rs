//! Data as fits hold it: observations and their weights, units, ties and subsamples.

mod features;
mod observations;
mod order;
mod recording;
mod subsample;
mod ties;
mod units;

pub use features::{Feature, Features, Rows, SAMPLE, to_grid};
pub use observations::{Observations, either, is_mask, kept, repeated, spread, without};
pub use order::{
    MEDIAN_MAGNITUDE, at_rank, central_range, median_magnitude, mode, quantile, range, sorted,
};
pub use recording::Recording;
pub use subsample::{excerpt, picked, representatives, sample_of, stratified, thinned};
pub use ties::{Pile, Ties};
pub use units::{Affine, Extent, FARTHEST};
