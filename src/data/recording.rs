//! One unbroken run of a plant.

use std::borrow::Cow;
use std::ops::Range;

/// Each of its two parts holds one whole signal after another.
#[derive(Clone, Debug)]
pub struct Recording<'a> {
    pub inputs: Cow<'a, [f64]>,
    /// NaN marks a value that was not measured.
    pub outputs: Cow<'a, [f64]>,
    /// The samples of each signal. There is at least one.
    pub len: usize,
}

impl Recording<'_> {
    pub fn measured(&self) -> usize {
        self.outputs.iter().filter(|y| !y.is_nan()).count()
    }

    pub fn each_input(&self) -> std::slice::ChunksExact<'_, f64> {
        self.inputs.chunks_exact(self.len)
    }

    pub fn part(&self, span: Range<usize>) -> Recording<'static> {
        let cut =
            |all: &[f64]| all.chunks(self.len).flat_map(|s| &s[span.clone()]).copied().collect();
        Recording { inputs: cut(&self.inputs), outputs: cut(&self.outputs), len: span.len() }
    }

    /// One whole output after another, each through all `recordings`.
    pub fn joined_outputs(recordings: &[Self]) -> Vec<f64> {
        let outputs = 0..recordings[0].outputs.len() / recordings[0].len;
        let pieces =
            |k| recordings.iter().map(move |each| &each.outputs[k * each.len..][..each.len]);
        Vec::from_iter(outputs.flat_map(pieces)).concat()
    }
}
