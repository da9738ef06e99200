//! A histogram in ordered bins, which is also the first half of a distribution sort.

use fearless_simd::{f32x16, f64x2, i32x16, prelude::*, u16x16};
use fearless_simd_macros::simd;

use super::network::sort_window;
use super::quick::{self, draw_sample};
use crate::simd::{LANES, load};

const SAMPLE: usize = 64;
/// Any scale is right, so short records, which tend to be alike, take turns with one.
const SHORT: usize = 1024;
const USES_OF_A_SCALE: usize = 16;
const MOST_BINS: usize = 4096;
/// Values are labelled this many at a time, and counted while they are in the nearest cache.
const CHUNK: usize = 512;
/// Addresses are found this many at a time: on some machines a load waits until every earlier
/// store knows its address.
const GROUP: usize = 8;
const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// A rising map from values to bins. It reads the leading bits of `1 + |value - centre| * gain`,
/// so bins are even near the centre and double in width with every octave beyond.
#[derive(Clone, Copy, Default)]
struct Scale {
    centre: f64,
    gain: f64,
    shift: u32,
    per_side: usize,
}

impl Scale {
    /// `None` if ties would crowd a few bins: quicksort is quick on those.
    #[inline(always)]
    fn of(sorted: &[f64; SAMPLE], bins: usize) -> Option<Self> {
        let centre = sorted[SAMPLE / 2];
        let gain = 1.0 / (sorted[SAMPLE * 11 / 16] - sorted[SAMPLE * 5 / 16]);
        let ties = sorted.windows(2).filter(|pair| pair[0] == pair[1]).count();
        if !gain.is_normal() || ties > SAMPLE / 2 {
            return None;
        }
        let reach = (sorted[SAMPLE - 1] - centre).max(centre - sorted[0]) * gain;
        let span = (2.0 + 2.0 * reach as f32).min(65536.0).to_bits() - 1f32.to_bits();
        let shift = (2 * span as usize / bins).next_power_of_two().ilog2().min(MANTISSA_BITS);
        Some(Self { centre, gain, shift, per_side: ((span >> shift) as usize).min(bins / 2) })
    }

    /// The bins of 16 values. Whatever is out of range or not a number joins an end bin.
    #[inline(always)]
    fn labels<S: Simd>(self, simd: S, values: &[f64]) -> i32x16<S> {
        let low = (load(simd, values, 0) - self.centre) * self.gain;
        let high = (load(simd, values, LANES) - self.centre) * self.gain;
        let scaled: f32x16<S> = low.narrow(high);
        let size = (scaled.abs() + 1.0).bitcast::<i32x16<S>>() - 1f32.to_bits() as i32;
        let step = (size >> self.shift).min(self.per_side as i32 - 1);
        (step ^ (scaled.bitcast::<i32x16<S>>() >> 31)) + self.per_side as i32
    }
}

/// What fell in one bin.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Tally {
    /// Of the values less a centre that all bins share. No bin holds both signs.
    pub sum: f64,
    pub count: f64,
}

/// Counts values into bins, and can then sort them. Keep one to reuse its memory.
#[derive(Default)]
pub struct Bins {
    tallies: Vec<Tally>,
    labels: Vec<u16>,
    ends: Vec<u32>,
    scale: Option<Scale>,
    /// The counts that have used `scale`.
    uses: usize,
}

impl Bins {
    /// The tallies, lowest bin first, or `None` if bins do not suit `values`.
    #[inline(always)]
    pub fn count<S: Simd>(&mut self, simd: S, values: &[f64]) -> Option<&[Tally]> {
        count(simd, self, values).then_some(&self.tallies)
    }

    /// The bin of each value last counted, and then some padding.
    pub fn labels(&self) -> &[u16] {
        &self.labels
    }

    /// Writes the values last counted to `sorted`, in order. They must hold no NaN.
    #[inline(always)]
    pub fn sort_into<S: Simd>(&mut self, simd: S, values: &[f64], sorted: &mut [f64]) {
        scatter(simd, self, values, sorted);
        sort_bins(simd, &self.ends, sorted);
    }
}

#[simd]
fn count<S: Simd>(simd: S, bins: &mut Bins, values: &[f64]) -> bool {
    if !(SAMPLE..u32::MAX as usize).contains(&values.len()) {
        return false;
    }
    if bins.uses.is_multiple_of(USES_OF_A_SCALE) || values.len() > SHORT {
        let mut sample = [0.0; SAMPLE];
        draw_sample(values, &mut sample);
        sort_window::<S, S::f64s>(simd, &mut sample);
        bins.scale = Scale::of(&sample, (values.len() / 8).clamp(48, MOST_BINS));
    }
    bins.uses += 1;
    let Some(scale) = bins.scale else { return false };
    bins.tallies.clear();
    bins.tallies.resize(2 * scale.per_side, Tally::default());
    bins.labels.resize(values.len().next_multiple_of(2 * LANES), 0);

    let tallies = &mut bins.tallies[..];
    for (values, labels) in values.chunks(CHUNK).zip(bins.labels.chunks_mut(CHUNK)) {
        let (whole, rest) = values.as_chunks::<{ 2 * LANES }>();
        let mut last = [0.0; 2 * LANES];
        if !rest.is_empty() {
            last[..rest.len()].copy_from_slice(rest);
        }
        for (index, labels) in labels.chunks_exact_mut(2 * LANES).enumerate() {
            let (low, high) = scale.labels(simd, whole.get(index).unwrap_or(&last)).split();
            let narrow = low.saturating_narrow(high);
            narrow.bitcast::<u16x16<S>>().store_slice(labels);
        }
        let mut add = |label: u16, value: f64| {
            let tally = &mut tallies[usize::from(label)];
            let pair = f64x2::load_array(simd, [tally.sum, tally.count]);
            let added = f64x2::load_array(simd, [value - scale.centre, 1.0]);
            [tally.sum, tally.count] = (pair + added).to_array();
        };
        let (groups, rest) = values.as_chunks::<GROUP>();
        for (values, &labels) in groups.iter().zip(labels.as_chunks::<GROUP>().0) {
            for i in 0..GROUP {
                add(labels[i], values[i]);
            }
        }
        for (&value, &label) in rest.iter().zip(&labels[groups.len() * GROUP..]) {
            add(label, value);
        }
    }
    true
}

#[simd]
fn scatter<S: Simd>(_simd: S, bins: &mut Bins, values: &[f64], binned: &mut [f64]) {
    let mut start = 0;
    bins.ends.clear();
    bins.ends.extend(bins.tallies.iter().map(|tally| {
        let next = start + tally.count as u32;
        std::mem::replace(&mut start, next)
    }));
    let ends = &mut bins.ends[..];
    let mut claim = |label: u16| {
        let end = &mut ends[usize::from(label)];
        std::mem::replace(end, *end + 1) as usize
    };
    let (groups, rest) = values.as_chunks::<GROUP>();
    for (values, &labels) in groups.iter().zip(bins.labels.as_chunks::<GROUP>().0) {
        let mut places = [0; GROUP];
        for i in 0..GROUP {
            places[i] = claim(labels[i]);
        }
        for i in 0..GROUP {
            binned[places[i]] = values[i];
        }
    }
    for (&value, &label) in rest.iter().zip(&bins.labels[groups.len() * GROUP..]) {
        binned[claim(label)] = value;
    }
}

/// Sorts small bins several at a time. Taking in part of one more bin does that bin no harm.
#[simd]
fn sort_bins<S: Simd>(simd: S, ends: &[u32], binned: &mut [f64]) {
    let reach = 16 * S::f64s::LEN;
    let (mut start, mut bin) = (0, 0);
    while start < binned.len() {
        let first_end = ends[bin] as usize;
        let size = (first_end - start).next_power_of_two().max(reach);
        if size > 4 * reach {
            quick::sort_part::<S, S::f64s>(simd, binned, start..first_end);
            (start, bin) = (first_end, bin + 1);
            continue;
        }
        let stop = binned.len().min(start + size);
        let window = &mut binned[stop.saturating_sub(size)..stop];
        if !super::is_sorted(simd, window) {
            sort_window::<S, S::f64s>(simd, window);
        }
        while ends.get(bin).is_some_and(|&end| end as usize <= stop) {
            (start, bin) = (ends[bin] as usize, bin + 1);
        }
    }
}
