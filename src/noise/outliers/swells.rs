//! Errors of the model swell out of the regular residuals, while outliers jump out of them.

/// A stretch in which the running median stays beyond this many scales may be a swell.
const SWOLLEN: f64 = 2.0;
/// The fewest residuals that can show a rise and a fall.
const MIN_LENGTH: usize = 4;
/// No step of a swell is more than this share of its height, unless noise could make it.
const GENTLE: f64 = 0.6;
const NOISE: f64 = 3.0;

/// The median of five neighbours at each place, and of fewer at the ends. It drops spikes of one
/// or two samples, and keeps slopes and steps as they are.
pub fn running_median(values: &[f64]) -> Vec<f64> {
    let of_three = |a: f64, b: f64, c: f64| a.min(b).max(a.max(b).min(c));
    let of_five = |v: &[f64]| {
        let (low, high) = (v[0].min(v[1]).max(v[2].min(v[3])), v[0].max(v[1]).min(v[2].max(v[3])));
        of_three(low, high, v[4])
    };
    let [a, b, c, .., x, y, z] = *values else { return values.to_vec() };
    let (first, last) = (of_three(a, b, c), of_three(x, y, z));
    [first; 2].into_iter().chain(values.windows(5).map(of_five)).chain([last; 2]).collect()
}

/// Clears the marks of the residuals that belong to a swell. They are in order, and in scales.
pub fn spare_swells(residuals: &[f64], outliers: &mut [bool]) {
    let (smooth, count) = (running_median(residuals), residuals.len());
    let mut end = 0;
    for run in smooth.chunk_by(|a, b| (a.abs() > SWOLLEN) == (b.abs() > SWOLLEN)) {
        let start = end;
        end += run.len();
        if run.len() < MIN_LENGTH || run[0].abs() <= SWOLLEN {
            continue;
        }
        let around =
            |start: usize, end: usize| &smooth[start.saturating_sub(1)..count.min(end + 1)];
        let steepest = |values: &[f64]| {
            values.windows(2).map(|pair| (pair[1].abs() - pair[0].abs()).abs()).fold(0.0, f64::max)
        };
        let height = run.iter().fold(0.0, |height, value| value.abs().max(height));
        let gap = |t: usize| (residuals[t] - smooth[t]).abs();
        // Outliers that happen to be neighbours lie far from their own median.
        let close = (start..end).filter(|&t| gap(t) <= NOISE + 0.1 * smooth[t].abs()).count();
        if steepest(around(start, end)) <= (GENTLE * height).max(NOISE)
            && 3 * close >= 2 * run.len()
        {
            for t in start..end {
                // The median cuts off a top, by up to about two of the steps beside it.
                let slope = steepest(around(t.saturating_sub(2), t + 3));
                outliers[t] &= gap(t) > NOISE + 1.0 + 2.0 * slope;
            }
        }
    }
}
