//! The GA on reals: one substring a variable, in Gray code, so that neighbours differ by one bit.

use super::binary::{Ga, GaSettings, MIN_POPULATION};
use super::layout::Layout;
use crate::search::algorithm::{Convergence, Search, Tolerance};
use crate::search::limits::{check_size, footprint};
use crate::search::objective::Batch;
use crate::search::score::Score;
use crate::search::space::{Space, between};
use crate::{Result, ensure, require_memory};

/// About six digits of each range.
const DEFAULT_BITS: usize = 20;
/// The numbers of a longer substring would not all be floats.
const MAX_BITS: usize = f64::MANTISSA_DIGITS as usize;
/// The batch as reals, which doubles as it grows, and the starts with their strings.
const COPIES: usize = 4;

#[derive(Clone)]
pub struct RealGa {
    pub(crate) ga: Ga,
    pub(crate) space: Space,
    /// The caller's starts, each with its string, which then decodes to exactly that start.
    pub(crate) starts: Vec<(Vec<u64>, Vec<f64>)>,
    pub(crate) reals: Vec<f64>,
}

impl RealGa {
    pub fn new(settings: &GaSettings, space: Space, starts: &[f64], seed: u64) -> Result<Self> {
        check_size(settings.population, MIN_POPULATION, space.width())?;
        require_memory(footprint(settings.population, COPIES, space.width()))?;
        let widths = (0..space.width()).map(|index| bits_for(&space, index, settings.precision));
        let layout = Layout::new(&widths.collect::<Result<Vec<_>>>()?)?;
        let starts: Vec<_> = (starts.chunks_exact(space.width()).take(settings.population))
            .map(|start| encode(&layout, &space, start))
            .collect();
        let strings: Vec<u64> = starts.iter().flat_map(|(string, _)| string).copied().collect();
        let ga = Ga::new(settings, layout, &strings, seed)?;
        let mut search = Self { ga, space, starts, reals: Vec::new() };
        search.reals = search.decode(search.ga.batch().genes, Vec::new());
        Ok(search)
    }

    fn decode(&self, strings: &[u64], mut reals: Vec<f64>) -> Vec<f64> {
        let layout = self.ga.layout();
        reals.clear();
        for string in strings.chunks_exact(layout.words()) {
            if let Some((_, start)) = self.starts.iter().find(|(coded, _)| coded == string) {
                reals.extend_from_slice(start);
                continue;
            }
            reals.extend(self.space.bounds.iter().enumerate().map(|(index, &(low, high))| {
                let gray = layout.word(string, index, 0);
                let code =
                    [1, 2, 4, 8, 16, 32].iter().fold(gray, |code, shift| code ^ (code >> shift));
                between(low, high, code as i64 as f64 / layout.highest(index) as i64 as f64)
            }));
        }
        self.space.round(&mut reals);
        reals
    }
}

/// The fewest bits whose steps are no wider than `precision`, or than one for an integer.
fn bits_for(space: &Space, index: usize, precision: Option<f64>) -> Result<usize> {
    let (low, high) = space.bounds[index];
    let is_integer = space.is_integer(index);
    let Some(step) = (if is_integer || low == high { Some(1.0) } else { precision }) else {
        return Ok(DEFAULT_BITS);
    };
    let bits = (1..=MAX_BITS).find(|&bits| high - low <= step * ((1u64 << bits) - 1) as f64);
    ensure!(
        bits.is_some(),
        "steps of {step:e} over bounds[{index}] = ({low:e}, {high:e}) need more than {MAX_BITS} \
         bits: use a coarser precision or narrower bounds"
    );
    Ok(bits.unwrap_or(MAX_BITS))
}

/// The string that is nearest to `start`, and `start` within its bounds.
fn encode(layout: &Layout, space: &Space, start: &[f64]) -> (Vec<u64>, Vec<f64>) {
    let mut string = vec![0; layout.words()];
    let mut point = start.to_vec();
    for (index, (value, &(low, high))) in point.iter_mut().zip(&space.bounds).enumerate() {
        *value = value.max(low).min(high);
        let share = (*value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
        let code = (share * layout.highest(index) as f64).round() as u64;
        layout.set_word(&mut string, index, 0, code ^ (code >> 1));
    }
    (string, point)
}

impl Search for RealGa {
    type Gene = f64;

    fn batch(&self) -> Batch<'_, f64> {
        Batch { genes: &self.reals, width: self.space.width(), cutoffs: self.ga.batch().cutoffs }
    }

    fn tell(&mut self, scores: &[Score]) -> bool {
        self.ga.tell(scores)
    }

    fn breed(&mut self) {
        self.ga.breed();
        let spare = std::mem::take(&mut self.reals);
        self.reals = self.decode(self.ga.batch().genes, spare);
    }

    fn population(&self) -> (Vec<f64>, Vec<Score>) {
        let (strings, scores) = self.ga.population();
        (self.decode(&strings, Vec::new()), scores)
    }

    fn convergence(&self, test: &Tolerance) -> Convergence {
        self.ga.convergence(test)
    }

    fn is_consistent(&self, is_waiting: bool) -> bool {
        let (layout, width) = (self.ga.layout(), self.space.width());
        self.ga.is_consistent(is_waiting)
            && layout.substrings() == width
            && layout.spans().all(|(_, bits)| bits <= MAX_BITS)
            && self.starts.iter().all(|(_, start)| start.len() == width)
            && self.reals.len() == self.ga.cutoffs.len() * width
    }

    fn footprint(&self) -> usize {
        self.ga.footprint() + footprint(self.ga.scores.len(), COPIES, self.space.width())
    }
}
