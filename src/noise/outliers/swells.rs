//! Errors of the model swell out of the regular residuals, while outliers jump out of them.

/// A stretch in which the running median stays beyond this many scales may be a swell.
const SWOLLEN: f64 = 2.0;
/// The fewest residuals that can show a rise and a fall.
const MIN_LENGTH: usize = 4;
/// No step of a swell is more than this share of its height, unless noise could make it. The second
/// holds at the end of a table, for a run that is not long.
const GENTLE: [f64; 2] = [0.6, 0.35];
const LONG_RUN: usize = 12;
/// At the end of a table, its first step is no more than this share.
const ENTRY: f64 = 0.12;
const NOISE: f64 = 3.0;
/// The least share of the rows in a second regime, and the most scales by which it lies apart.
const REGIME_SHARE: f64 = 0.15;
const REGIME_REACH: f64 = 10.0;
/// Where more of the marks than this share follow another, they are an unbroken burst.
const UNBROKEN: f64 = 0.85;
/// What chance hardly gives: in standard errors for pairs of marks, and as Kolmogorov's statistic.
const PAIRS_BY_CHANCE: f64 = 3.0;
const DRIFT_BY_CHANCE: f64 = 2.0;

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
/// In a table, bad predictors make a ramp at the ends too, so there the rise must be gentler.
pub fn spare_swells(residuals: &[f64], outliers: &mut [bool], is_table: bool) {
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
        let (is_at_end, entry) = (
            is_table && (start == 0 || end == count),
            run[if start == 0 { run.len() - 1 } else { 0 }],
        );
        let is_gentle = steepest(around(start, end))
            <= (GENTLE[usize::from(is_at_end && run.len() < LONG_RUN)] * height).max(NOISE)
            && !(is_at_end && entry.abs() > (SWOLLEN + NOISE).max(ENTRY * height));
        if is_gentle && 3 * close >= 2 * run.len() {
            for (t, is_outlier) in (start..).zip(&mut outliers[start..end]) {
                // The median cuts off a top, by up to about two of the steps beside it.
                let slope = steepest(around(t.saturating_sub(2), t + 3));
                *is_outlier &= gap(t) > NOISE + 1.0 + 2.0 * slope;
            }
        }
    }
}

/// The number of marks, and of those that follow another.
fn count_pairs(marks: &[bool]) -> [f64; 2] {
    let pairs = marks.windows(2).filter(|pair| pair[0] & pair[1]).count();
    [marks.iter().filter(|&&mark| mark).count() as f64, pairs as f64]
}

/// How far the share of marks drifts along their order. Chance hardly takes it to 1.
fn drift(marks: &[bool], count: f64) -> f64 {
    let (share, mut sum, mut most) = (count / marks.len() as f64, 0.0, 0.0);
    for &mark in marks {
        sum += f64::from(mark) - share;
        most = f64::max(most, sum.abs());
    }
    most / (DRIFT_BY_CHANCE * (count * (1.0 - share)).max(1.0).sqrt())
}

/// How much some marks in order keep together. Chance hardly takes it to 1.
pub fn gathering(marks: &[bool]) -> f64 {
    let [count, pairs] = count_pairs(marks);
    let expected = count * count / marks.len().max(1) as f64;
    let excess = (pairs - expected) / (PAIRS_BY_CHANCE * expected.sqrt()).max(1.0);
    excess.max(drift(marks, count))
}

/// Clears the marks of a second regime: many rows not far out, mixed with the regular ones in a
/// part of the order alone. Dirt takes no notice of the predictors, or comes in unbroken bursts.
pub fn spare_regime(residuals: &[f64], outliers: &mut [bool]) {
    let near = Vec::from_iter(
        residuals.iter().zip(&*outliers).map(|(z, &mark)| mark && z.abs() < REGIME_REACH),
    );
    let ([count, pairs], [all, _]) = (count_pairs(&near), count_pairs(outliers));
    if count >= (REGIME_SHARE * near.len() as f64).max(all / 1.5)
        && pairs < UNBROKEN * count
        && drift(&near, count) > 1.0
    {
        outliers.iter_mut().zip(near).for_each(|(mark, is_near)| *mark &= !is_near);
    }
}
