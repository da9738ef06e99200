//! Rank-based linear regression.
