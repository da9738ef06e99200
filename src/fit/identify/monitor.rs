//! A fit beside a live plant, a sample at a time.

use serde::{Deserialize, Serialize};

use crate::model::{Model, Signals, System};
use crate::noise::{Arma, THRESHOLD, Tracker};
use crate::{Result, ensure};

/// Page's test: surprises add up beyond this many scales each, to an alarm at the second figure. By
/// chance that takes about a million samples.
const CUSUM: [f64; 2] = [0.5, 12.0];
/// An outlier adds as much as a surprise of this many scales, and only after so many in a row.
const OUTLIER_WORTH: f64 = 4.0;
const SPIKES_IN_A_ROW: usize = 4;

/// All that a monitor knows, but for its plant's signals.
#[derive(Clone, Serialize, Deserialize)]
pub struct Watch {
    params: Vec<f64>,
    offset: f64,
    input_offsets: Vec<f64>,
    scale: f64,
    tracker: Tracker,
    /// The samples for which the first input is taken to have been held before the start.
    settling: usize,
    /// The latest inputs, about their offsets. They are held through a gap.
    inputs: Vec<f64>,
    sums: [f64; 2],
    outliers_in_a_row: usize,
}

pub struct Monitor {
    pub model: Model,
    pub signals: Signals,
    pub watch: Watch,
}

impl Watch {
    /// `fixed` holds the parameters and the offset.
    pub fn new(
        fixed: &[f64],
        input_offsets: Vec<f64>,
        arma: &Arma,
        scale: f64,
        settling: usize,
    ) -> Self {
        let (&offset, params) = fixed.split_last().unwrap_or((&0.0, &[]));
        let (inputs, tracker) = (vec![0.0; input_offsets.len()], arma.tracker());
        Self {
            params: params.to_vec(),
            offset,
            input_offsets,
            scale,
            tracker,
            settling,
            inputs,
            sums: [0.0; 2],
            outliers_in_a_row: 0,
        }
    }
}

impl Monitor {
    /// From rest, or from the `past` of its signals.
    pub fn new(model: Model, watch: Watch, past: &[f64]) -> Result<Self> {
        model.check(&watch.params)?;
        ensure!(watch.inputs.len() == model.inputs, "the monitor does not match its model");
        let mut signals = model.state();
        model.reset(&mut signals, &watch.params, None);
        signals.set_past(past);
        Ok(Self { model, signals, watch })
    }

    /// The output that was expected, whether `y` is an outlier, and whether the plant has changed.
    pub fn update(&mut self, u: &[f64], y: f64) -> Result<(f64, bool, bool)> {
        let Self { model, signals, watch } = self;
        ensure!(
            u.len() == model.inputs,
            "u has {} values, but the fit has {} inputs",
            u.len(),
            model.inputs
        );
        for ((input, u), offset) in watch.inputs.iter_mut().zip(u).zip(&watch.input_offsets) {
            *input = if u.is_finite() { u - offset } else { *input };
        }
        for _ in 0..=std::mem::take(&mut watch.settling) {
            model.advance(signals, &watch.inputs, 0..1);
        }
        let (simulated, (drift, variance)) =
            (model.output(signals, 0)[0] + watch.offset, watch.tracker.predict());
        let surprise = (y - simulated - drift) / (watch.scale * variance.sqrt());
        let is_outlier = !y.is_nan() && (surprise.abs() > THRESHOLD || surprise.is_nan());
        watch.tracker.step((!is_outlier && !y.is_nan()).then_some(y - simulated));
        if y.is_nan() {
            return Ok((simulated + drift, false, watch.sums.iter().any(|&sum| sum > CUSUM[1])));
        }
        watch.outliers_in_a_row = if is_outlier { watch.outliers_in_a_row + 1 } else { 0 };
        if !is_outlier || watch.outliers_in_a_row > SPIKES_IN_A_ROW {
            let surprise = surprise.abs().min(OUTLIER_WORTH).copysign(surprise);
            for (sum, side) in watch.sums.iter_mut().zip([-1.0, 1.0]) {
                // The cap lets an alarm end soon after its cause.
                *sum = (*sum + side * surprise - CUSUM[0]).clamp(0.0, 2.0 * CUSUM[1]);
            }
        }
        Ok((simulated + drift, is_outlier, watch.sums.iter().any(|&sum| sum > CUSUM[1])))
    }
}
