//! Measured values with their weights. A weight of 2 is a repeated sample, and 0 a missing one.

/// Repeating samples by their weights lengthens them at most this many times.
const MAX_REPEATS: f64 = 16.0;

/// What a fit has to explain.
#[derive(Clone, Debug)]
pub struct Observations {
    /// One whole output after another. NaN where nothing was measured.
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
    pub outputs: usize,
    /// Residuals this small are rounding, not noise. It is positive.
    pub resolution: f64,
    /// The step that the values are recorded in, or zero.
    pub step: f64,
}

impl Observations {
    /// Each value that was measured has the weight 1.
    pub fn new(values: Vec<f64>, outputs: usize, resolution: f64) -> Self {
        let weights = values.iter().map(|value| f64::from(!value.is_nan())).collect();
        Self { values, weights, outputs, resolution, step: 0.0 }
    }

    /// The samples of each output.
    pub fn samples(&self) -> usize {
        self.values.len() / self.outputs
    }

    pub fn is_present(&self, index: usize) -> bool {
        self.weights[index] > 0.0
    }

    pub fn present(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.weights.len()).filter(|&index| self.is_present(index))
    }
}

/// `weights`, with zeros where `flags` are set.
pub fn without(weights: &[f64], flags: &[bool]) -> Vec<f64> {
    weights.iter().zip(flags).map(|(weight, &flag)| weight * f64::from(!flag)).collect()
}

pub fn either(first: &[bool], second: &[bool]) -> Vec<bool> {
    first.iter().zip(second).map(|(a, b)| a | b).collect()
}

/// Whether every weight is 0 or 1.
pub fn is_mask(weights: &[f64]) -> bool {
    weights.iter().fold(true, |all, &weight| all & ((weight == 0.0) | (weight == 1.0)))
}

/// The values whose weight is not zero.
pub fn kept(values: &[f64], weights: &[f64]) -> Vec<f64> {
    if !weights.contains(&0.0) {
        return values.to_vec();
    }
    let mut kept = vec![0.0; values.len() + 1];
    let mut count = 0;
    // Branch-free, as outliers fall at random.
    for (&value, &weight) in values.iter().zip(weights) {
        kept[count] = value;
        count += usize::from(weight > 0.0);
    }
    kept.truncate(count);
    kept
}

/// Undoes [`kept`], with zeros in the gaps.
pub fn spread(values: Vec<f64>, weights: &[f64]) -> Vec<f64> {
    if values.len() == weights.len() {
        return values;
    }
    let mut next = 0;
    let place = |&weight: &f64| {
        let value = values.get(next).map_or(0, |value| value.to_bits());
        next += usize::from(weight > 0.0);
        f64::from_bits(value & u64::from(weight == 0.0).wrapping_sub(1))
    };
    weights.iter().map(place).collect()
}

/// The values, each as often as its weight says: exactly for small whole weights, and otherwise
/// in proportion, by systematic resampling.
pub fn repeated(values: &[f64], weights: &[f64]) -> Vec<f64> {
    if is_mask(weights) {
        return kept(values, weights);
    }
    let present = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
    let total: f64 = weights.iter().sum();
    let gain = total.clamp(present, MAX_REPEATS * present) / total;
    let (mut copies, mut due) = (Vec::new(), 0.5);
    for (&value, weight) in values.iter().zip(weights) {
        due += gain * weight;
        copies.resize(due as usize, value);
    }
    copies
}
