//! Bands around data: the envelope of Hu (2014), and one with a stated coverage.
