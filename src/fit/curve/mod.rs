//! Robust fits of a formula that the caller evaluates.
