//! Where the substrings of a packed bit string lie, and what they decode to.

use fearless_simd::{mask8x64, prelude::*, u8x64};

use crate::search::limits::MAX_GENES;
use crate::search::random::Random;
use crate::search::space::between;
use crate::{Result, ensure, require_memory, vectorized};

const WORD: usize = u64::BITS as usize;
/// The crossover points that one random word has digits enough for.
const CUTS_PER_WORD: usize = 4;

/// Substrings packed into words, low bits first. Unused bits are zero.
///
/// A substring that would straddle two words starts a new word, so a short one is read by one
/// shift, and one of more than 64 bits is a slice of words.
#[derive(Clone, Debug)]
pub struct Layout {
    substrings: Vec<Substring>,
    /// The bits of each word that are in use.
    used: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Substring {
    start: usize,
    len: usize,
}

/// A word whose lowest `count` bits are set, for any `count` from one up.
fn low_bits(count: usize) -> u64 {
    u64::MAX >> WORD.saturating_sub(count)
}

#[inline(always)]
fn spread<S: Simd>(simd: S, word: u64, flags: &mut [bool; WORD]) {
    let bytes =
        mask8x64::from_bitmask(simd, word).select(u8x64::splat(simd, 1), u8x64::splat(simd, 0));
    for (flag, byte) in flags.iter_mut().zip(bytes.as_slice()) {
        *flag = byte & 1 == 1;
    }
}

impl Layout {
    /// `widths` has the number of bits of each substring.
    pub fn new(widths: &[usize]) -> Result<Self> {
        ensure!(!widths.is_empty() && !widths.contains(&0), "a substring needs at least one bit");
        require_memory(2 * widths.len())?;
        let mut end = 0usize;
        let mut substrings = Vec::with_capacity(widths.len());
        for &len in widths {
            ensure!(len / WORD < MAX_GENES - end / WORD, "the bit string is too long");
            let start = if end % WORD + len > WORD { end.next_multiple_of(WORD) } else { end };
            substrings.push(Substring { start, len });
            end = start + len;
        }
        require_memory(end / WORD)?;
        let mut used = vec![0; end.div_ceil(WORD)];
        for &Substring { start, len } in &substrings {
            for (index, word) in used[start / WORD..][..len.div_ceil(WORD)].iter_mut().enumerate() {
                *word |= low_bits(len - index * WORD) << (start % WORD);
            }
        }
        Ok(Self { substrings, used })
    }

    /// A copy, if there is memory for one.
    pub fn try_clone(&self) -> Result<Self> {
        require_memory(2 * self.substrings() + self.words()).map(|()| self.clone())
    }

    /// The words of one string: the width of a batch.
    pub fn words(&self) -> usize {
        self.used.len()
    }

    pub fn substrings(&self) -> usize {
        self.substrings.len()
    }

    pub fn bits(&self) -> usize {
        self.substrings.iter().map(|substring| substring.len).sum()
    }

    /// Bits `64 * index..` of a substring, the first of them lowest, with zeros past its end.
    #[inline]
    pub fn word(&self, string: &[u64], substring: usize, index: usize) -> u64 {
        let Substring { start, len } = self.substrings[substring];
        (string[start / WORD + index] >> (start % WORD)) & low_bits(len - index * WORD)
    }

    /// Writes what [`Self::word`] reads.
    pub fn set_word(&self, string: &mut [u64], substring: usize, index: usize, bits: u64) {
        let Substring { start, len } = self.substrings[substring];
        let mask = low_bits(len - index * WORD) << (start % WORD);
        let word = &mut string[start / WORD + index];
        *word = (*word & !mask) | ((bits << (start % WORD)) & mask);
    }

    /// The highest number that a substring of at most 64 bits can hold.
    #[inline]
    pub fn highest(&self, substring: usize) -> u64 {
        low_bits(self.substrings[substring].len)
    }

    /// A substring of at most 53 bits as a binary number, mapped evenly onto `[low, high]`.
    #[inline]
    pub fn real(&self, string: &[u64], substring: usize, low: f64, high: f64) -> f64 {
        let code = self.word(string, substring, 0) as i64;
        between(low, high, code as f64 / self.highest(substring) as i64 as f64)
    }

    /// Writes the bits of whole strings in order, one flag a bit.
    pub fn unpack(&self, strings: &[u64], flags: &mut [bool]) {
        vectorized!(simd => self.unpack_with(simd, strings, flags))
    }

    #[inline(always)]
    fn unpack_with<S: Simd>(&self, simd: S, strings: &[u64], flags: &mut [bool]) {
        let mut at = 0;
        for string in strings.chunks_exact(self.words()) {
            for &Substring { start, len } in &self.substrings {
                let (words, whole) = (&string[start / WORD..], len / WORD);
                let (chunks, _) = flags[at..].as_chunks_mut();
                for (flags, &word) in chunks.iter_mut().zip(&words[..whole]) {
                    spread(simd, word, flags);
                }
                if !len.is_multiple_of(WORD) {
                    let (word, rest) =
                        (words[whole] >> (start % WORD), &mut flags[at + whole * WORD..]);
                    // What runs past the substring's end is overwritten by the next one.
                    match rest.first_chunk_mut() {
                        Some(flags) => spread(simd, word, flags),
                        None => (0..rest.len()).for_each(|bit| rest[bit] = word >> bit & 1 == 1),
                    }
                }
                at += len;
            }
        }
    }

    /// The strings that [`Self::unpack`] turns into `flags`.
    pub fn pack(&self, flags: &[bool]) -> Vec<u64> {
        let rows = flags.chunks_exact(self.bits());
        let mut strings = vec![0; rows.len() * self.words()];
        for (string, row) in strings.chunks_exact_mut(self.words()).zip(rows) {
            let places = self.substrings.iter().flat_map(|part| part.start..part.start + part.len);
            for (place, &flag) in places.zip(row) {
                string[place / WORD] |= u64::from(flag) << (place % WORD);
            }
        }
        strings
    }

    /// The first bit and the length of each substring.
    pub(crate) fn spans(&self) -> impl Iterator<Item = (usize, usize)> {
        self.substrings.iter().map(|substring| (substring.start, substring.len))
    }

    pub(crate) fn used(&self) -> &[u64] {
        &self.used
    }

    /// Draws one point inside each substring, and sets in `mask` the bits that lie below it.
    #[inline(always)]
    pub(super) fn cut(&self, random: &mut Random, mask: &mut [u64]) {
        mask.fill(0);
        for group in self.substrings.chunks(CUTS_PER_WORD) {
            let mut digits = random.digits();
            for &Substring { start, len } in group {
                let mut below = 1 + digits.below(len - 1);
                let mut word = start / WORD;
                if len > WORD {
                    let whole = (below - 1) / WORD;
                    mask[word..word + whole].fill(u64::MAX);
                    (word, below) = (word + whole, below - whole * WORD);
                }
                mask[word] |= u64::MAX >> (WORD - below) << (start % WORD);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bits_of(layout: &Layout, string: &[u64], substring: usize, len: usize) -> Vec<bool> {
        (0..len)
            .map(|bit| layout.word(string, substring, bit / 64) >> (bit % 64) & 1 == 1)
            .collect()
    }

    proptest! {
        #[test]
        fn unpacking_reads_what_was_packed(
            widths in prop::collection::vec(prop_oneof![1..20usize, 60..200usize], 1..6),
            seed: u64,
        ) {
            let (layout, mut random) = (Layout::new(&widths).unwrap(), Random::new(seed));
            let flags: Vec<bool> = (0..2 * layout.bits()).map(|_| random.unit() < 0.5).collect();
            let strings = layout.pack(&flags);
            let plain = widths.iter().enumerate().flat_map(|(i, &n)| bits_of(&layout, &strings, i, n));
            prop_assert_eq!(plain.collect::<Vec<_>>(), &flags[..layout.bits()]);
            let mut unpacked = vec![true; flags.len()];
            layout.unpack(&strings, &mut unpacked);
            prop_assert_eq!(unpacked, flags);
        }

        #[test]
        fn a_cut_falls_inside_every_substring(
            widths in prop::collection::vec(prop_oneof![2..20usize, 60..200usize], 1..12),
            seed: u64,
        ) {
            let layout = Layout::new(&widths).unwrap();
            let mut mask = vec![0; layout.words()];
            layout.cut(&mut Random::new(seed), &mut mask);
            for (substring, &len) in widths.iter().enumerate() {
                let bits = bits_of(&layout, &mask, substring, len);
                prop_assert!(bits[0] && !bits[len - 1] && bits.is_sorted_by(|a, b| a >= b));
            }
            let used: u32 = layout.used().iter().map(|word| word.count_ones()).sum();
            prop_assert_eq!(used as usize, widths.iter().sum::<usize>());
        }
    }

    #[test]
    fn substrings_decode_to_their_whole_range() {
        let layout = Layout::new(&[14; 6]).unwrap();
        let mut string = vec![0; layout.words()];
        layout.set_word(&mut string, 4, 0, u64::MAX);
        layout.set_word(&mut string, 5, 0, 1);
        let reals = [3, 4, 5].map(|substring| layout.real(&string, substring, -5.0, 5.0));
        assert_eq!(reals[..2], [-5.0, 5.0]);
        assert!((reals[2] - (-5.0 + 10.0 / 16383.0)).abs() < 1e-14);
    }
}
