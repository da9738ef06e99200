//! The step of quicksort: values below a threshold go left and the rest right, in place.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Doubles;
use crate::simd::LANES;

/// The vectors read between two choices of the end to read from.
const BLOCK: usize = 8;

#[repr(align(64))]
struct Shuffles([[u8; 8 * LANES]; 1 << LANES]);

/// For each set of lanes, the byte shuffle that moves those lanes to the front.
static TO_FRONT: Shuffles = {
    let mut table = [[0; 8 * LANES]; 1 << LANES];
    let mut set = 0;
    while set < table.len() {
        let (mut filled, mut step) = (0, 0);
        while step < 2 * 8 * LANES {
            let byte = step % (8 * LANES);
            if (set >> (byte / 8) & 1 == 1) == (step < 8 * LANES) {
                table[set][filled] = byte as u8;
                filled += 1;
            }
            step += 1;
        }
        set += 1;
    }
    Shuffles(table)
};

/// `values[..left]` and `values[right..]` are placed.
struct Ends<'a> {
    values: &'a mut [f64],
    left: usize,
    right: usize,
}

impl Ends<'_> {
    /// Writes a whole vector at both ends, and keeps the part of each that belongs there.
    ///
    /// # Safety
    /// `left + V::LEN <= right <= values.len()`.
    #[inline(always)]
    #[allow(unsafe_code)] // Checked, these two stores slow the whole sort.
    unsafe fn place<S: Simd, V: Doubles<S>>(&mut self, vector: V, threshold: V) {
        let below = vector.simd_lt(threshold).to_bitmask() as usize % (1 << V::LEN);
        let shuffle = V::Bytes::from_slice(vector.token(), &TO_FRONT.0[below][..8 * V::LEN]);
        let parted = vector.swizzle_dyn(shuffle);
        debug_assert!(self.left + V::LEN <= self.right && self.right <= self.values.len());
        // SAFETY: both ranges lie within `left..right`.
        unsafe {
            parted.store_slice(self.values.get_unchecked_mut(self.left..self.left + V::LEN));
            parted.store_slice(self.values.get_unchecked_mut(self.right - V::LEN..self.right));
        }
        let count = below.count_ones() as usize;
        self.left += count;
        self.right = self.right + count - V::LEN;
    }
}

/// Returns the number of values below `threshold`. Needs at least 16 vectors of values.
#[simd]
#[allow(unsafe_code)]
pub fn partition<S: Simd, V: Doubles<S>>(simd: S, values: &mut [f64], threshold: f64) -> usize {
    let (len, block) = (values.len(), BLOCK * V::LEN);
    let limit = V::splat(simd, threshold);
    // Setting both ends aside makes room to write, and leaves whole blocks to read.
    let mut aside = [0.0; 3 * BLOCK * LANES];
    aside[..block].copy_from_slice(&values[len - block..]);
    aside[block..3 * block].copy_from_slice(&values[..2 * block]);
    let aside = &aside[..2 * block + len % block];
    let mut unread = block + len % block..len - block;
    let mut ends = Ends { values, left: 0, right: len };

    while !unread.is_empty() {
        let start = if unread.start - ends.left < block {
            unread.start += block;
            unread.start - block
        } else {
            unread.end -= block;
            unread.end
        };
        let source = &ends.values[start..start + block];
        let mut vectors = [limit; BLOCK];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = V::from_slice(simd, &source[index * V::LEN..][..V::LEN]);
        }
        for &vector in &vectors {
            // SAFETY: `right - left` counts the values not yet placed, and these are among them.
            unsafe { ends.place(vector, limit) };
        }
    }

    // Odd values go first, so that the last two stores coincide instead of overlapping.
    let (odd, whole) = aside.split_at(len % V::LEN);
    for &value in odd {
        (ends.values[ends.left], ends.values[ends.right - 1]) = (value, value);
        let below = usize::from(value < threshold);
        ends.left += below;
        ends.right -= 1 - below;
    }
    for vector in whole.chunks_exact(V::LEN) {
        // SAFETY: as above.
        unsafe { ends.place(V::from_slice(simd, vector), limit) };
    }
    ends.left
}
