//! A sort of very many values, which uses every thread and hears Ctrl-C.

use std::sync::Mutex;

use fearless_simd::prelude::*;

use super::{Bins, quick};
use crate::{Result, Runtime, vectorized};

/// A piece of this length and a copy of it fit in a core's own cache.
pub const PIECE: usize = 1 << 15;

/// [`super::sort`], shared out: pieces are split in rounds, and sorted once they are short.
pub fn sort_on(values: &mut [f64], runtime: &Runtime) -> Result<()> {
    if values.len() <= 2 * PIECE {
        vectorized!(simd => super::quicksort(simd, values));
        return Ok(());
    }
    let mut scratch = Vec::new();
    let patience = quick::patience(values.len());
    let mut pieces = vec![values];
    for round in 0..=patience {
        let halves = Mutex::new(Vec::new());
        runtime.for_each_with(
            pieces.iter().map(|piece| piece.len() as f64).sum(),
            pieces.into_iter(),
            &mut scratch,
            || (Bins::default(), vec![0.0; PIECE]),
            |(bins, copy), piece| {
                if piece.len() <= PIECE || round == patience {
                    vectorized!(simd => finish(simd, bins, copy, piece));
                } else if let Some(placed) = vectorized!(simd => halve(simd, piece)) {
                    let (low, high) = piece.split_at_mut(placed.end);
                    halves
                        .lock()
                        .expect("no holder panics")
                        .extend([&mut low[..placed.start], high]);
                }
                Ok(())
            },
        )?;
        pieces = halves.into_inner().expect("no holder panics");
    }
    Ok(())
}

#[inline(always)]
fn halve<S: Simd>(simd: S, piece: &mut [f64]) -> Option<std::ops::Range<usize>> {
    if super::is_sorted(simd, piece) {
        return None;
    }
    Some(quick::split::<S, S::f64s>(simd, piece, piece.len() / 2))
}

#[inline(always)]
fn finish<S: Simd>(simd: S, bins: &mut Bins, copy: &mut [f64], piece: &mut [f64]) {
    match copy.get_mut(..piece.len()) {
        Some(copy) if !super::is_sorted(simd, piece) && bins.count(simd, piece).is_some() => {
            copy.copy_from_slice(piece);
            bins.sort_into(simd, copy, piece);
        }
        _ => super::quicksort(simd, piece),
    }
}
